// Package stored reads and writes the state that lives in annotations, where a move or a restore keeps it.
//
// Each value is a JSON object. Later releases may add keys, and must go on reading the ones here.
package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type value interface {
	Progress | LastBoot | Order | Borrowed | Failures | HookJob | Replacing | Remediations | Detection | Probe | Pass |
		HostState | Rollout | ProfileJob | ProfileMarks
}

// read returns the zero value if the annotation is absent, and with the error if it is damaged.
func read[T value](annotations map[string]string, key string) (T, error) {
	var zero T
	text, ok := annotations[key]
	if !ok {
		return zero, nil
	}
	var v T
	err := json.Unmarshal([]byte(text), &v)
	// Go reads some zone offsets that it refuses to write. Our own times are all in UTC.
	if err == nil && hasZoneOffset(text) {
		_, err = json.Marshal(v)
	}
	if err != nil {
		return zero, fmt.Errorf("annotation %s is damaged: %w", key, err)
	}
	return v, nil
}

// hasZoneOffset reports whether a string in a text ends as +01:00 does. It may err towards yes.
func hasZoneOffset(text string) bool {
	for part := range strings.SplitSeq(text, `"`) {
		if n := len(part); n >= len("+01:00") && part[n-3] == ':' && (part[n-6] == '+' || part[n-6] == '-') {
			return true
		}
	}
	return false
}

func write[T value](meta *metav1.ObjectMeta, key string, v T) {
	text, err := json.Marshal(v)
	if err != nil {
		// Only an absurd time fails, and read lets none in.
		panic(err)
	}
	metav1.SetMetaDataAnnotation(meta, key, string(text))
}

// writeUnless removes the annotation in place of storing an empty value.
func writeUnless[T value](empty bool, meta *metav1.ObjectMeta, key string, v T) {
	if empty {
		delete(meta.Annotations, key)
	} else {
		write(meta, key, v)
	}
}

// asAnnotations is write for an object that has yet to be made.
func asAnnotations[T value](key string, v T) map[string]string {
	var object metav1.ObjectMeta
	write(&object, key, v)
	return object.Annotations
}

// Digest stands for some texts in a name or a stored value, and so must not change.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	return hex.EncodeToString(sum[:5])
}

// Jitter returns a part of a span that differs between Machines and rounds, but not between two looks or managers.
func Jitter(span time.Duration, machine string, round time.Time) time.Duration {
	sum := sha256.Sum256([]byte(machine + round.UTC().Format(time.RFC3339Nano)))
	return span / 256 * time.Duration(sum[0])
}
