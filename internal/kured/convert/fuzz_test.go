package convert_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured/convert"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// FuzzArguments takes kured's arguments, and its variables as NAME=VALUE, one to a line.
func FuzzArguments(f *testing.F) {
	f.Add("--reboot-days=mon,tue\n--start-time=10pm\n--end-time\n4:00\n--time-zone=Europe/Berlin", "KURED_CONCURRENCY=02")
	f.Add("--blocking-pod-selector=a in (b,c)\n--drain-pod-selector=!a\n--drain-timeout=1h\n--force-reboot", "KURED_PERIOD=$(A)\nA=$$1m")
	f.Add("--reboot-sentinel-command=sh -c 'needs-restarting -r'\n--reboot-command=/bin/systemctl \"kexec\"\n--reboot-method=signal", "")
	f.Add("--prometheus-url=http://prometheus.example.invalid\n--alert-filter-regexp=^(A|B[12])$\n--alert-filter-match-only", "")
	f.Add("-x\nstray\n--\n--period", prosetest.Hostile(50))
	f.Fuzz(func(t *testing.T, args, variables string) {
		g := NewWithT(t)
		// The token is not among the inputs, so it can show only by way of its flag.
		token := fmt.Sprintf("%x", sha256.Sum256([]byte(args+variables)))
		c := corev1.Container{Image: "kured:1.23.0", Args: append([]string{"--notify-url=slack://" + token + "@chat"}, strings.Split(args, "\n")...)}
		for line := range strings.SplitSeq(variables, "\n") {
			name, value, _ := strings.Cut(line, "=")
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		}
		ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kured"}}
		ds.Spec.Template.Spec.Containers = []corev1.Container{c}

		result, err := convert.DaemonSet(ds, convert.Options{Secret: "chat", Now: now})
		g.Expect(fmt.Sprintf("%+v %v", result, err)).NotTo(ContainSubstring(token))
		if err != nil {
			g.Expect(result).To(BeZero())
			return
		}
		_, problems := rules.Compile(&rebootv1.RebootPolicy{Spec: result.Spec})
		g.Expect(problems).To(BeEmpty())
		g.Expect(convert.DaemonSet(ds, convert.Options{Secret: "chat", Now: now})).To(Equal(result))
	})
}
