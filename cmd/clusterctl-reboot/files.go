package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

// readFiles reads the values of -f, in order.
func readFiles(paths []string, stdin io.Reader) ([]manifest.File, error) {
	var files []manifest.File
	for _, path := range paths {
		if path == "-" {
			data, err := io.ReadAll(stdin)
			if err != nil {
				return nil, fmt.Errorf("reading standard input: %w", err)
			}
			files = append(files, manifest.File{Name: "stdin", Data: data})
			continue
		}
		names, err := expand(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			files = append(files, manifest.File{Name: name, Data: data})
		}
	}
	return files, nil
}

// expand returns a file's own path, or the YAML and JSON files directly in a directory.
func expand(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("directory %s has no .yaml, .yml or .json file", path)
	}
	return names, nil
}
