#!/usr/bin/env bash
# Runs each fuzz target in the given packages for a time: hack/fuzz.sh 10s ./...
# An input that fails is left in the package's testdata/fuzz, where it is a seed of every later test run.
#
# "go test -fuzz" would compile all of Kubernetes anew with coverage counters. This asks for them in our own packages only.
set -euo pipefail

duration=$1
shift
cache=$(go env GOCACHE)/fuzz
binary=$(mktemp)
trap 'rm -f "$binary"' EXIT

failed=0
while read -r package dir; do
	grep -qs '^func Fuzz' "$dir"/*_test.go || continue
	go test -c -vet=off -gcflags='./internal/...=-d=libfuzzer' -ldflags='-s -w' -o "$binary" "$package"
	for target in $(cd "$dir" && "$binary" -test.list='^Fuzz'); do
		echo "${dir#"$PWD"/}: $target"
		if output=$(cd "$dir" && "$binary" -test.run='^$' -test.fuzz="^$target\$" -test.fuzztime="$duration" \
			-test.fuzzminimizetime=100x -test.fuzzcachedir="$cache/$package" 2>&1 </dev/null); then
			grep '^fuzz: ' <<<"$output" | tail -n 1
		else
			echo "$output"
			failed=1
		fi
	done
done < <(go list -f '{{.ImportPath}} {{.Dir}}' "$@")
exit "$failed"
