package manifest

import (
	"fmt"
	"io"
)

// maxFileMiB is some 50,000 pods. Decoding takes many times a file's size in memory.
const maxFileMiB = 512

// ReadFile takes in one input, which may be a pipe or a device that never ends.
func ReadFile(name string, from io.Reader) (File, error) {
	return readUpTo(name, from, maxFileMiB)
}

func readUpTo(name string, from io.Reader, mib int64) (File, error) {
	data, err := io.ReadAll(io.LimitReader(from, mib<<20+1))
	switch {
	case err != nil:
		return File{}, fmt.Errorf("reading %s: %w", name, err)
	case int64(len(data)) > mib<<20:
		return File{}, fmt.Errorf("%s is larger than %d MiB: export fewer kinds or namespaces, or split it and repeat -f", name, mib)
	}
	return File{Name: name, Data: data}, nil
}
