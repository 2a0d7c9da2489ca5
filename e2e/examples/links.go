package examples

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]*)`)
	heading     = regexp.MustCompile(`^#{1,6} +(.*)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// Links returns the targets of the page's relative links and pictures, as paths in the repository with any anchor.
func (p Page) Links() (targets []string) {
	for _, line := range p.Prose {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			switch target := found[1]; {
			case strings.Contains(target, ":"):
			case strings.HasPrefix(target, "#"):
				targets = append(targets, p.Path+target)
			default:
				targets = append(targets, path.Join(path.Dir(p.Path), target))
			}
		}
	}
	return targets
}

// anchors returns those that GitHub gives the headings.
func (p Page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, line := range p.Prose {
		found := heading.FindStringSubmatch(line)
		if found == nil {
			continue
		}
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// Resolve fails unless the target's file is there, with its anchor if it has one.
func Resolve(repository fs.FS, target string) error {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(repository, name)
		return err
	}
	page, err := ReadPage(repository, name)
	if err == nil && !slices.Contains(page.anchors(), anchor) {
		return fmt.Errorf("%s has no heading for #%s", name, anchor)
	}
	return err
}
