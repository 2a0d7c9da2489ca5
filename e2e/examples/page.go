// Package examples reads the README, the docs and the samples, so that tests can hold them to what they show.
package examples

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Page is a Markdown file.
type Page struct {
	// Path is relative to the repository.
	Path string
	// Prose holds the lines outside code blocks.
	Prose  []string
	Blocks []Block
}

// Block is fenced code.
type Block struct {
	// Origin is the page and line.
	Origin   string
	Language string
	Text     string
	// Above is the last line before it that is not blank.
	Above string
}

// Pages reads README.md and all pages under docs.
func Pages(repository fs.FS) ([]Page, error) {
	paths, err := filesUnder(repository, "docs", ".md")
	if err != nil {
		return nil, err
	}
	var pages []Page
	for _, name := range append(paths, "README.md") {
		page, err := ReadPage(repository, name)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
	}
	return pages, nil
}

var fence = regexp.MustCompile("^( *)(`{3,}|~{3,}) *(\\w*)")

// ReadPage splits a page into prose and code.
func ReadPage(repository fs.FS, name string) (Page, error) {
	data, err := fs.ReadFile(repository, name)
	if err != nil {
		return Page{}, err
	}
	page := Page{Path: name}
	var open *Block
	var indent, closing, above string
	for i, line := range strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n") {
		switch start := fence.FindStringSubmatch(line); {
		case open != nil && strings.TrimSpace(line) == closing:
			page.Blocks, open, above = append(page.Blocks, *open), nil, ""
		case open != nil:
			open.Text += strings.TrimPrefix(line, indent) + "\n"
		case start != nil:
			indent, closing = start[1], start[2]
			open = &Block{Origin: fmt.Sprintf("%s:%d", name, i+1), Language: strings.ToLower(start[3]), Above: above}
		case strings.TrimSpace(line) != "":
			page.Prose, above = append(page.Prose, line), strings.TrimSpace(line)
		}
	}
	if open != nil {
		return Page{}, fmt.Errorf("%s: the code block is never closed", open.Origin)
	}
	return page, nil
}

func filesUnder(repository fs.FS, dir string, extensions ...string) (paths []string, err error) {
	err = fs.WalkDir(repository, dir, func(name string, _ fs.DirEntry, err error) error {
		if slices.Contains(extensions, path.Ext(name)) {
			paths = append(paths, name)
		}
		return err
	})
	return paths, err
}
