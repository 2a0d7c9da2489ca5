package examples_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/examples"
)

func TestExamples(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Docs")
}

const root = "../.."

var repository = os.DirFS(root)

func pageAt(name string) examples.Page {
	GinkgoHelper()
	page, err := examples.ReadPage(repository, name)
	Expect(err).NotTo(HaveOccurred())
	return page
}

func brokenLinks(repository fs.FS) (broken []string) {
	GinkgoHelper()
	pages, err := examples.Pages(repository)
	Expect(err).NotTo(HaveOccurred())
	for _, page := range pages {
		for _, target := range page.Links() {
			if err := examples.Resolve(repository, target); err != nil {
				broken = append(broken, fmt.Sprintf("%s: %v", page.Path, err))
			}
		}
	}
	return broken
}

// withReadme is a repository that has that README, one page and one sample.
func withReadme(lines ...string) fs.FS {
	return fstest.MapFS{
		"README.md":                 {Data: []byte(strings.Join(lines, "\n"))},
		"docs/a.md":                 {Data: []byte("# A\n## `plan -f`, and [more](a.md)\n```\n# Code\n```\n## A\n[up](../README.md)")},
		"config/samples/jobs/a.yml": {Data: []byte("# example: dump\n{apiVersion: v1, kind: Node}")},
	}
}

// conditionWords returns the API's conditions and reasons, with the phases, which serve as reasons too.
func conditionWords() (words []string) {
	GinkgoHelper()
	sources, err := filepath.Glob(root + "/api/v1alpha1/*.go")
	Expect(err).NotTo(HaveOccurred())
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		Expect(err).NotTo(HaveOccurred())
		for node := range ast.Preorder(file) {
			constant, ok := node.(*ast.ValueSpec)
			if !ok || len(constant.Values) != 1 {
				continue
			}
			name := fmt.Sprint(constant.Names[0], " ", constant.Type)
			if value, ok := constant.Values[0].(*ast.BasicLit); ok &&
				(strings.Contains(name, "Reason ") || strings.Contains(name, "Condition ") || strings.HasSuffix(name, "Phase")) {
				words = append(words, strings.Trim(value.Value, `"`))
			}
		}
	}
	return words
}

var _ = Describe("The docs", func() {
	It("have no broken link", func() {
		Expect(brokenLinks(repository)).To(BeEmpty())
	})

	It("list every page in the README, and every sample in its page", func() {
		for index, patterns := range map[string][]string{"README.md": {"docs/*.md"}, "docs/samples.md": {"config/samples/*.yaml", "config/samples/*/*.yaml"}} {
			for _, pattern := range patterns {
				Expect(fs.Glob(repository, pattern)).To(HaveEach(BeElementOf(pageAt(index).Links())), index)
			}
		}
	})

	It("explain every condition and reason", func() {
		words := conditionWords()
		Expect(words).To(ContainElements(rebootv1.WaitReasons()))
		Expect(words).To(ContainElements(rebootv1.StalledCondition, rebootv1.NotMarkedReason, string(rebootv1.RollingRunning)))

		// A mention in passing is not enough: each has a heading, or begins a row of a table.
		var entries []string
		for _, line := range pageAt("docs/troubleshooting.md").Prose {
			if row, isRow := strings.CutPrefix(line, "| "); isRow {
				first, _, _ := strings.Cut(row, " |")
				entries = append(entries, strings.Split(strings.ReplaceAll(first, "`", ""), ", ")...)
			} else if title, isHeading := strings.CutPrefix(line, "### "); isHeading {
				entries = append(entries, title)
			}
		}
		Expect(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(entries, word) })).To(BeEmpty(), "missing from docs/troubleshooting.md")
	})
})

var _ = Describe("Reading the docs", func() {
	It("finds the links that are broken, and no others", func() {
		Expect(brokenLinks(withReadme("# Top",
			"[1](docs/a.md#plan--f-and-more) [2](docs/a.md#a-1) [3](#top) [4](config/samples/) [5](https://example.org/x) `[6](code)`",
			"[7](docs/b.md) ![8](docs/run.svg) [9](docs/a.md#code) [10](#bottom)",
		))).To(HaveExactElements(ContainSubstring("b.md"), ContainSubstring("run.svg"), ContainSubstring("#code"), ContainSubstring("#bottom")))
	})

	It("finds each example, with its marker", func() {
		Expect(examples.All(withReadme(
			"1. In a list:", "   ~~~YAML", "   spec: {paused: true}", "   ~~~",
			"<!-- example: part of Cluster -->", "", "```yml", "metadata: {}", "```",
			"<!-- example: not applied: for Tilt -->", "```yaml", "- a", "```",
			"```yaml", "{apiVersion: v1, kind: Secret}", "---", "# none", "---", "{apiVersion: v1, kind: Pod}", "```",
		))).To(HaveExactElements(
			And(HaveField("Origin", "README.md:2"), HaveField("Objects", ConsistOf(HaveField("GetKind()", "RebootPolicy")))),
			HaveField("PartOf", "Cluster"),
			HaveField("NotApplied", true),
			And(HaveField("NotApplied", false), HaveField("Objects", HaveLen(2))),
			HaveField("Dump", true),
		))
	})

	DescribeTable("lets no example go untested",
		func(cause string, lines ...string) {
			_, err := examples.All(withReadme(lines...))
			Expect(err).To(MatchError(And(ContainSubstring("README.md:"), ContainSubstring(cause))))
		},
		EntryDescription("%[1]s"),
		Entry(nil, "neither a whole object", "```yaml", "gates: {}", "```"),
		Entry(nil, "a yaml block of its own", "```sh", "kubectl apply -f - <<END", "apiVersion: v1", "END", "```"),
		Entry(nil, "is none of", "<!-- example: skip -->", "```yaml", "a: b", "```"),
		Entry(nil, "already set", "<!-- example: not applied: for Tilt -->", "```yaml", "a: b", "a: c", "```"),
		Entry(nil, "neither a whole object nor", "<!-- example: not applied: too hard -->", "```yaml", "metadata: {}", "spec: {}", "```"),
		Entry(nil, "never closed", "```yaml", "spec: {}"),
	)
})
