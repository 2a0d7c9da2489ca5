package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// switchVariable names the mutant that a test binary plays. All are compiled in at once, each behind a look at this,
// since to link the tests for each would take many minutes.
const switchVariable = "MUTANT"

const switchSource = `package %s

import "os"

var mutant = os.Getenv("` + switchVariable + `")

func mutatedTo(name string, value, otherwise bool) bool {
	if mutant == name {
		return value
	}
	return otherwise
}
`

// insertion is text to put into a file before a byte.
type insertion struct {
	offset int
	text   string
}

// mutate returns the content of the files to lay over the tree, by their paths.
func mutate(root string, mutants []mutant) (map[string]string, error) {
	files, insertions := map[string]string{}, map[string][]insertion{}
	for _, m := range mutants {
		dir := filepath.Join(root, "internal", m.in)
		path, found, err := m.locate(dir)
		if err != nil {
			return nil, fmt.Errorf("the anchor of %q is gone: %w", m.name, err)
		}
		insertions[path] = append(insertions[path], found...)
		files[filepath.Join(dir, "mutant_switch.go")] = fmt.Sprintf(switchSource, filepath.Base(dir))
	}
	for path, all := range insertions {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(all, func(a, b insertion) int { return cmp.Compare(b.offset, a.offset) })
		for _, i := range all {
			source = slices.Insert(source, i.offset, []byte(i.text)...)
		}
		files[path] = string(source)
	}
	return files, nil
}

// locate finds the mutant's function among a package's files.
func (m mutant) locate(dir string) (string, []insertion, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return "", nil, err
	}
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return "", nil, err
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && nameOf(function) == m.function {
				found, err := m.insertInto(function.Body, positions.File(file.Pos()))
				return path, found, err
			}
		}
	}
	return "", nil, fmt.Errorf("package %s has no function %s", m.in, m.function)
}

func nameOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	return strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*") + "." + function.Name.Name
}

// insertInto adds no line, so that errors and failures point at the right ones.
func (m mutant) insertInto(body *ast.BlockStmt, file *token.File) ([]insertion, error) {
	if m.condition == "" {
		return []insertion{{file.Offset(body.Lbrace) + 1, fmt.Sprintf("if mutant == %q { return %s };", m.name, m.gives)}}, nil
	}
	var found []ast.Expr
	for node := range ast.Preorder(body) {
		if expression, ok := node.(ast.Expr); ok && types.ExprString(expression) == m.condition {
			found = append(found, expression)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%s has the expression %s %d times, not once", m.function, m.condition, len(found))
	}
	return []insertion{
		{file.Offset(found[0].Pos()), fmt.Sprintf("mutatedTo(%q, %s, ", m.name, m.gives)},
		{file.Offset(found[0].End()), ")"},
	}, nil
}

// writeOverlay puts the files into a scratch directory, and returns the path for go's -overlay.
func writeOverlay(scratch string, files map[string]string) (string, error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for i, path := range slices.Sorted(maps.Keys(files)) {
		overlay.Replace[path] = filepath.Join(scratch, fmt.Sprint(i, "-", filepath.Base(path)))
		if err := os.WriteFile(overlay.Replace[path], []byte(files[path]), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}
