package lab

import (
	"context"
	"errors"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/kube"
)

// Load writes whole objects, with their status, UIDs and ages, straight into etcd, which is many times faster than
// creating them. Nothing checks them. Cluster API's kinds go to the management cluster; Nodes and pods to this one.
func (c *Cluster) Load(ctx context.Context, objects ...client.Object) error {
	var writers sync.WaitGroup
	errs := make([]error, kube.StoreWriters)
	for writer := range errs {
		writers.Go(func() {
			for i := writer; i < len(objects) && errs[writer] == nil; i += len(errs) {
				errs[writer] = c.load(ctx, objects[i])
			}
		})
	}
	writers.Wait()
	return errors.Join(errs...)
}

func (c *Cluster) load(ctx context.Context, object client.Object) error {
	kind, err := c.management.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	mapping, err := c.management.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	resource := mapping.Resource.Resource
	if resource == "nodes" {
		resource = "minions" // their name in etcd
	}
	plane, encoder := c.plane, runtime.Encoder(protobuf.NewSerializer(Scheme, Scheme))
	if kind.Group == clusterv1.GroupVersion.Group {
		plane, encoder = c.lab.management, json.NewSerializerWithOptions(json.DefaultMetaFactory, Scheme, Scheme, json.SerializerOptions{})
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	object.SetResourceVersion("")
	value, err := runtime.Encode(encoder, object)
	if err != nil {
		return err
	}
	return plane.Store(ctx, path.Join(kind.Group, resource, object.GetNamespace(), object.GetName()), value)
}
