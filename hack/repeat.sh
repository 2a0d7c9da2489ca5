#!/usr/bin/env bash
# Runs a test binary RUNS times, for `go test -exec`. Ginkgo refuses -count, and a loop around `go test` would link
# every binary again.
set -euo pipefail

# Only the binary itself needs cgo. What it builds is static, as in any other run.
export CGO_ENABLED=0
for ((run = 1; run <= RUNS; run++)); do
	"$@" || { echo "Run $run of $RUNS failed." >&2; exit 1; }
done
