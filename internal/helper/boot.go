package helper

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// ReadBootID gives the kernel's ID of the present boot, which is never empty.
func ReadBootID(h interface{ BootID() (string, error) }) (string, error) {
	bootID, err := h.BootID()
	if err != nil {
		return "", fmt.Errorf("cannot read the boot ID: %w", err)
	}
	if bootID = strings.TrimSpace(bootID); bootID == "" {
		return "", errors.New("the kernel reports an empty boot ID")
	}
	return bootID, nil
}

// CheckBoot fails if an order is for another boot than the present one.
func CheckBoot(present, ordered string) error {
	if !strings.EqualFold(present, ordered) {
		return fmt.Errorf("the node is in boot %s, not %s", present, ordered)
	}
	return nil
}

// CheckDeadline fails from an order's deadline on.
func CheckDeadline(now, deadline time.Time) error {
	if !now.Before(deadline) {
		return fmt.Errorf("the deadline %s has passed by the node's clock", prose.Time(deadline))
	}
	return nil
}
