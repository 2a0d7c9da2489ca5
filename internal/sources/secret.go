package sources

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// PolicySecret reads a Secret that a policy names. The error is worded for a message, and calls it by the
// given word, such as "its".
func PolicySecret(ctx context.Context, live client.Reader, name client.ObjectKey, article string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	switch err := live.Get(ctx, name, secret); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s Secret %s does not exist in the policy's namespace", article, name.Name)
	case err != nil:
		return nil, fmt.Errorf("%s Secret %s cannot be read: %s", article, name.Name, prose.Failure(err))
	}
	return secret, nil
}
