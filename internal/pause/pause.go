// Package pause sleeps in a way that can be interrupted.
package pause

import (
	"context"
	"time"
)

// For waits so long, or returns the error of ctx if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
