package gates

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
)

// credentials are what a Secret holds for one URL. The zero value is none.
type credentials struct {
	authorization string
	// private are the texts that no message may show.
	private []string
	tls     *tls.Config
}

func (c *Checker) readCredentials(ctx context.Context, name client.ObjectKey, address *url.URL) (credentials, error) {
	secret, err := sources.PolicySecret(ctx, c.Secrets, name, "its")
	if err != nil {
		return credentials{}, err
	}
	found, err := credentialsOf(secret, address)
	if err != nil {
		return credentials{}, fmt.Errorf("its Secret %s %w", name.Name, err)
	}
	return found, nil
}

func credentialsOf(secret *corev1.Secret, address *url.URL) (credentials, error) {
	if secret.Type == clusterv1.ClusterSecretType {
		return credentials{}, errors.New("is one of Cluster API's own, which are never used: make one for Prometheus")
	}
	if meant, err := ParseURL(secret.Annotations[rebootv1.PrometheusURLAnnotation]); err != nil || *meant != *address {
		return credentials{}, fmt.Errorf("is not meant for this url: if it should be, annotate it with %s=%s", rebootv1.PrometheusURLAnnotation, address)
	}
	found, err := authorizationOf(secret.Data)
	if err != nil {
		return credentials{}, err
	}
	switch found.tls, err = tlsOf(secret.Data); {
	case err != nil:
		return credentials{}, err
	case found.authorization == "" && found.tls == nil:
		return credentials{}, errors.New("has none of the keys token, username and password, ca.crt, and tls.crt and tls.key")
	case found.tls != nil && len(found.tls.Certificates) > 0 && address.Scheme != "https":
		return credentials{}, errors.New("has a client certificate, which needs a url that starts with https://")
	}
	return found, nil
}

func authorizationOf(data map[string][]byte) (credentials, error) {
	token := strings.TrimSpace(string(data[corev1.ServiceAccountTokenKey]))
	if scheme, rest, found := strings.Cut(token, " "); found && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(rest)
	}
	username := strings.TrimSpace(string(data[corev1.BasicAuthUsernameKey]))
	// A password may end in a space, but not in the line break that echo and editors leave.
	password := strings.TrimRight(string(data[corev1.BasicAuthPasswordKey]), "\r\n")
	switch {
	case token != "" && username+password != "":
		return credentials{}, errors.New("has both a token and a username or password: keep one or the other")
	case strings.ContainsFunc(token, unicode.IsControl):
		return credentials{}, errors.New("has a token of more than one line: write it on one")
	case token != "":
		return credentials{authorization: "Bearer " + token, private: []string{token}}, nil
	case (username == "") != (password == ""):
		return credentials{}, errors.New("has only one of username and password: give both")
	case username != "":
		encoded := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
		return credentials{authorization: "Basic " + encoded, private: []string{encoded, password}}, nil
	}
	return credentials{}, nil
}

func tlsOf(data map[string][]byte) (*tls.Config, error) {
	authority, certificate, key := data[corev1.ServiceAccountRootCAKey], data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	if len(authority)+len(certificate)+len(key) == 0 {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(authority) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, errors.New("has a ca.crt with no certificate in it: give PEM, encoded only once")
		}
	}
	if len(certificate)+len(key) > 0 {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, errors.New("has a tls.crt and tls.key that are not a pair: give a certificate and its key, in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// transport keeps no connection, so none outlives the credentials that opened it.
func (c credentials) transport() http.RoundTripper {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.tls, DisableKeepAlives: true}
}

// conceal takes the credentials out of what a server wrote.
func (c credentials) conceal(text string) string {
	for _, private := range c.private {
		text = strings.ReplaceAll(text, private, "***")
	}
	return text
}
