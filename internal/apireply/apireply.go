// Package apireply reads what an API server says to a write.
package apireply

import apierrors "k8s.io/apimachinery/pkg/api/errors"

// Refused tells an answer after which the object surely was not stored from a timeout or an outage.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}
