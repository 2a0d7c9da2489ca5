package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

// filesFlag is the values of -f.
type filesFlag []string

func (f *filesFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP((*[]string)(f), "filename", "f", nil, "a YAML or JSON file, a directory of them, or - for standard input; may be repeated")
}

// read returns the files in the order given.
func (f *filesFlag) read(stdin io.Reader) ([]manifest.File, error) {
	var files []manifest.File
	for _, path := range *f {
		if path == "-" {
			file, err := manifest.ReadFile("stdin", stdin)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
			continue
		}
		names, err := expand(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := readFile(name)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

func readFile(name string) (manifest.File, error) {
	opened, err := os.Open(name)
	if err != nil {
		return manifest.File{}, err
	}
	defer func() { _ = opened.Close() }()
	return manifest.ReadFile(name, opened)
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
