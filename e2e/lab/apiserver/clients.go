package apiserver

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Stranger returns a client for a user who may do nothing.
func (s *Server) Stranger() (client.Client, error) {
	user, err := s.Environment.AddUser(envtest.User{Name: "stranger"}, nil)
	if err != nil {
		return nil, err
	}
	return client.New(user.Config(), client.Options{})
}

// NewNamespace creates one with a name of its own, and returns that.
func NewNamespace(ctx context.Context, c client.Writer) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	err := c.Create(ctx, namespace)
	return namespace.Name, err
}
