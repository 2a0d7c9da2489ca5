package kubelet

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Flags are a kubelet's, by name. Of one that is given twice the last counts, as it does for the kubelet.
type Flags map[string]string

const featureGates = "feature-gates"

// ParseFlags reads --name=value, --name value and --name. The kubelet takes no other arguments, and _ for -.
func ParseFlags(args []string) Flags {
	flags := Flags{}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "--") {
			continue
		}
		name, value, hasValue := strings.Cut(arg[2:], "=")
		if !hasValue {
			if value = "true"; i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
				value = args[i+1]
			}
		}
		if name = strings.ReplaceAll(name, "_", "-"); name == featureGates {
			value = flags[name] + "," + value
		}
		flags[name] = value
	}
	return flags
}

// lists are the flags whose values the kubelet joins if one is given twice.
var lists = []string{"allowed-unsafe-sysctls", "cluster-dns", "enforce-node-allocatable", "tls-cipher-suites"}

// Joined names a flag among these that would add to the node's own and not override it, if there is one.
func (f Flags) Joined(own Flags) string {
	for _, name := range lists {
		if value, given := f[name]; given && own[name] != "" && own[name] != value {
			return name
		}
	}
	return ""
}

// fields has the flags whose field is not their own name without the dashes.
var fields = map[string]string{
	"anonymous-auth":                               "authentication.anonymous.enabled",
	"authentication-token-webhook":                 "authentication.webhook.enabled",
	"authentication-token-webhook-cache-ttl":       "authentication.webhook.cacheTTL",
	"authorization-mode":                           "authorization.mode",
	"authorization-webhook-cache-authorized-ttl":   "authorization.webhook.cacheAuthorizedTTL",
	"authorization-webhook-cache-unauthorized-ttl": "authorization.webhook.cacheUnauthorizedTTL",
	"client-ca-file":                               "authentication.x509.clientCAFile",
	"event-qps":                                    "eventRecordQPS",
	"image-gc-high-threshold":                      "imageGCHighThresholdPercent",
	"image-gc-low-threshold":                       "imageGCLowThresholdPercent",
	"log-flush-frequency":                          "logging.flushFrequency",
	"logging-format":                               "logging.format",
	"manifest-url":                                 "staticPodURL",
	"manifest-url-header":                          "staticPodURLHeader",
	"minimum-image-ttl-duration":                   "imageMinimumGCAge",
	"pod-manifest-path":                            "staticPodPath",
	"pod-max-pids":                                 "podPidsLimit",
	"registry-qps":                                 "registryPullQPS",
	"reserved-cpus":                                "reservedSystemCPUs",
	"rotate-server-certificates":                   "serverTLSBootstrap",
	"v":                                            "logging.verbosity",
}

// Overrides names the field of a fragment that a flag would give another value, or gives "".
func (f Flags) Overrides(flag string, fragment Config) string {
	if flag == featureGates {
		return f.overriddenGate(fragment)
	}
	field := fields[flag]
	for pair := range slices.Chunk(fragment.root().Content, 2) {
		if strings.EqualFold(pair[0].Value, strings.ReplaceAll(flag, "-", "")) {
			field = pair[0].Value
		}
	}
	node := fragment.root()
	for key := range strings.SplitSeq(field, ".") {
		node = get(node, key)
	}
	if node == nil || (node.Kind == yaml.ScalarNode && node.Value == f[flag]) {
		return ""
	}
	return field
}

// overriddenGate goes gate by gate, which is how the kubelet merges these.
func (f Flags) overriddenGate(fragment Config) string {
	for setting := range strings.SplitSeq(f[featureGates], ",") {
		gate, value, _ := strings.Cut(strings.ReplaceAll(setting, " ", ""), "=")
		if ours := get(get(fragment.root(), "featureGates"), gate); ours != nil && !strings.EqualFold(ours.Value, value) {
			return "featureGates." + gate
		}
	}
	return ""
}

// Healthz gives the HOST:PORT of the health endpoint, or "" if it is off. Later files override earlier ones.
func (f Flags) Healthz(files []Config) string {
	setting := func(flag, field string) string {
		value := ""
		for _, file := range files {
			if node := get(file.root(), field); valueOf(node) != nil {
				value = node.Value
			}
		}
		return cmp.Or(f[flag], value)
	}
	host := cmp.Or(setting("healthz-bind-address", "healthzBindAddress"), "127.0.0.1")
	port := cmp.Or(setting("healthz-port", "healthzPort"), "10248")
	if port == "0" {
		return ""
	}
	// The kubelet then listens on every address of both families.
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
