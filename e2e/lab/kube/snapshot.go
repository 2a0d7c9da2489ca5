package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Snapshot is all that an API server has stored, by the keys of Store.
type Snapshot map[string][]byte

// Snapshot reads the data of a running API server. It waits for the namespaces that the server makes by itself, which
// readiness does not.
func (c *ControlPlane) Snapshot(ctx context.Context) (snapshot Snapshot, err error) {
	err = c.apiServer.WaitReady(ctx, func(ctx context.Context) error {
		if snapshot, err = c.stored(ctx); err != nil {
			return err
		}
		for _, name := range []string{metav1.NamespaceDefault, metav1.NamespacePublic, metav1.NamespaceSystem, corev1.NamespaceNodeLease} {
			if snapshot["namespaces/"+name] == nil {
				return fmt.Errorf("the namespace %s is missing", name)
			}
		}
		return nil
	})
	return snapshot, err
}

// Restore takes the data back to a snapshot, with no regard for finalizers or admission. The API server runs on, and
// sees the changes as it would another replica's.
func (c *ControlPlane) Restore(ctx context.Context, snapshot Snapshot) error {
	present, err := c.stored(ctx)
	if err != nil {
		return err
	}
	for key := range present {
		if snapshot[key] == nil {
			err = errors.Join(err, c.spec.Etcd.call(ctx, "deleterange", keyValue{Key: c.etcdKey(key)}, &struct{}{}))
		}
	}
	for key, value := range snapshot {
		if !bytes.Equal(present[key], value) {
			err = errors.Join(err, c.Store(ctx, key, value))
		}
	}
	return err
}

func (c *ControlPlane) stored(ctx context.Context) (Snapshot, error) {
	var answer struct {
		Pairs []keyValue `json:"kvs"`
	}
	// "0" is the byte after "/".
	err := c.spec.Etcd.call(ctx, "range", keyValue{Key: []byte(c.prefix + "/"), RangeEnd: []byte(c.prefix + "0")}, &answer)
	found := Snapshot{}
	for _, pair := range answer.Pairs {
		found[strings.TrimPrefix(string(pair.Key), c.prefix+"/")] = pair.Value
	}
	return found, err
}
