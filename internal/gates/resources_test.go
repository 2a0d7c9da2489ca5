package gates_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

var _ = Describe("A resources gate", func() {
	const maps, healthy = "apiVersion: v1, kind: ConfigMap", `object.data.health == "OK"`
	judge := func(fields, expression string) string {
		return check(fmt.Sprintf("resources: [{name: g, namespace: %s, %s, expression: %q}]", namespace, fields, expression))
	}

	DescribeTable("judges the objects of a real API server", func(fields, expression, cause string) {
		for name, health := range (keys{"a": "OK", "b": "WARN", "c": "ERR"}) {
			Expect(admin.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: keys{"pool": name}},
				Data:       keys{"health": health, "long": strings.Repeat("x", 2000)},
			})).To(Succeed())
		}
		Expect(strings.ReplaceAll(judge(fields, expression), namespace, "ns")).To(closedBy(cause))
	},
		EntryDescription("%[1]s: %[2]s"),
		Entry(nil, maps, healthy, "its expression is false for ConfigMap ns/b, ns/c"),
		Entry(nil, maps+", objectName: a", healthy, ""),
		Entry(nil, maps+", selector: {matchLabels: {pool: a}}", healthy, ""),
		Entry(nil, `apiVersion: " V1", kind: "configmaps ", objectName: a`, healthy, ""),
		Entry(nil, "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, objectName: 'system:discovery'", "size(object.rules) > 0", ""),
		Entry(nil, maps+", objectName: d", "true", "no ConfigMap that the gate selects"),
		Entry(nil, maps, "object.status.ready == true", "gives no answer for ConfigMap ns/a: no such key: status"),
		Entry(nil, maps, "object.?status.ready.orValue(true) == true", ""),
		Entry(nil, maps, "object.data.health", "true or false"),
		// Each search is priced by the product of the lengths, so the cost runs out long before the time can.
		Entry(nil, maps, `object.data.long.split("").all(a, object.data.long.contains(object.data.long))`, "costs more than the limit"),
		Entry(nil, "apiVersion: ceph.rook.io/v1, kind: CephCluster", "true", "no kind CephCluster in ceph.rook.io/v1"),
		Entry(nil, "apiVersion: v1, kind: Secret", "true", "may not read Secrets"),
		Entry(nil, "apiVersion: core/v1, kind: ſecrets", "true", "may not read Secrets"),
	)

	const discovery = `{"kind": "APIResourceList", "apiVersion": "v1", "resources": [{"name": "configmaps", "kind": "ConfigMap"}]}`
	listOf := func(count int, metadata string) string {
		return `{"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {` + metadata + `}, "items": [{}` + strings.Repeat(", {}", count-1) + `]}`
	}
	DescribeTable("weighs a reply that is", func(body, cause string) {
		checker.Workloads = reachedBy{&rest.Config{Host: serve(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.URL.Path == "/api/v1" {
				_, _ = io.WriteString(w, discovery)
			} else {
				_, _ = io.WriteString(w, body)
			}
		})}}
		Expect(judge(maps, "true")).To(closedBy(cause))
	},
		Entry("as long as it may be", listOf(1000, ""), ""),
		Entry("one object longer", listOf(1001, ""), "more than 1000 objects"),
		Entry("only a first page", listOf(1, `"continue": "next"`), "more than 1000 objects"),
		Entry("empty", "", "no answer"),
		Entry("malformed", "<html>", "malformed"),
		Entry("too large", listOf(1, "")+strings.Repeat(" ", 16<<20), "larger than 16 MiB"),
	)

	It("is closed by a cluster that hangs up, refuses or is slow", func() {
		reply := func(handler http.HandlerFunc) string {
			checker.Workloads = reachedBy{&rest.Config{Host: serve(handler)}}
			return judge(maps, "true")
		}
		Expect(reply(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })).To(closedBy("the workload cluster is unreachable"))
		Expect(reply(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })).To(closedBy("HTTP 403"))

		hurried, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer func(before context.Context) { ctx = before; cancel() }(ctx)
		ctx = hurried
		Expect(reply(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })).To(closedBy("the workload cluster gave no answer in time"))
	})
})
