# Run `make help` for the targets.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# Several targets start whole clusters, and Go already uses every core.
.NOTPARALLEL:

# Every program is static, and one setting for all targets means one build cache.
export CGO_ENABLED := 0

IMG ?= cluster-api-addon-provider-reboot:dev
# The release's version, and its platforms, such as linux/amd64. hack/release has the defaults.
VERSION ?=
PLATFORMS ?=
# Further flags for the end-to-end specs, such as GINKGO_ARGS='--focus=window'.
GINKGO_ARGS ?=
# Which specs run, by label: on the guest, and everywhere else. CI leaves out those that are labelled slow as well.
E2E_SPECS ?= !measure
VM_SPECS ?= !kexec
# Flags for the benchmark, such as BENCH_ARGS=--short. `go run ./e2e/bench --help` lists them.
BENCH_ARGS ?=
# Which worlds `make soak` simulates. The package tests run the first 2,000.
SEEDS ?= 100000
FIRST_SEED ?= 1
LINT_PACKAGES ?= ./...
# How long each fuzz target runs, and where they are looked for.
FUZZTIME ?= 10s
FUZZ_PACKAGES ?= ./...
# How many times in a row test-race runs each test.
RUNS ?= 5

CONTROLLER_GEN := bin/controller-gen
CRD_REF_DOCS := bin/crd-ref-docs
GOLANGCI_LINT := bin/golangci-lint
MODULES := . hack/tools hack/tools/etcd hack/tools/golangci-lint

API_GENERATORS := object crd paths=./api/...
RBAC_GENERATOR := rbac:roleName=system-manager paths=. paths=./controllers/... paths=./webhooks/... paths=./internal/metal3 paths=./internal/snapshot paths=./internal/workload
API_REFERENCE := --source-path=api/v1alpha1 --config=hack/apidoc/config.yaml --templates-dir=hack/apidoc/templates --renderer=markdown --log-level=error

# Many packages mostly wait for their servers, so more run at once than there are cores.
PACKAGE_TESTS = -p 4 $$(go list ./... | grep -Ev '/e2e$$|/e2e/vm(/|$$)') -ginkgo.label-filter='$(E2E_SPECS)'
AND_E2E_SPECS = $(if $(E2E_SPECS), && ($(E2E_SPECS)))
E2E_TESTS = --procs=4 --label-filter='!chaos$(AND_E2E_SPECS)' $(GINKGO_ARGS) ./e2e

COLD := The first run downloads and compiles Kubernetes libraries, which takes some minutes.

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^##@/ {printf "\n%s\n", substr($$0, 5)} /^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

##@ Try it

.PHONY: demo
demo: ## Roll a reboot over a local lab cluster, then tear it down.
	@echo "Building the lab. $(COLD)"
	@go run ./e2e/lab/cmd/lab demo

.PHONY: lab-up
lab-up: ## Start the lab and leave it running; its kubeconfigs are in .lab/.
	@echo "Building the lab. $(COLD)"
	@go run ./e2e/lab/cmd/lab up

.PHONY: lab-down
lab-down: ## Stop the lab.
	@go run ./e2e/lab/cmd/lab down

##@ Build

.PHONY: build
build: ## Build the manager, the host helper and the command into bin/.
	@echo "Building into bin/. $(COLD)"
	go build -o bin/manager .
	go build -o bin/ ./cmd/host-helper ./cmd/clusterctl-reboot
	ln -sf clusterctl-reboot bin/kubectl-reboot
	ln -sf clusterctl-reboot bin/kubectl_complete-reboot

.PHONY: image
image: ## Build the image IMG into out/image.tar, with no Docker engine.
	@echo "Building $(IMG). $(COLD)"
	@mkdir -p out
	go run ./hack/image --tag $(IMG) --output out/image.tar

# IMG's default names no registry, which clusterctl refuses, so the release has a default of its own.
.PHONY: release
release: ## Write the manifests, the command and the image IMG into out/release, as a clusterctl repository.
	@echo "Building the release. Each platform takes some minutes the first time."
	GOFLAGS=-trimpath go run ./hack/release --version '$(VERSION)' --platforms '$(PLATFORMS)' --output out/release \
		$(if $(filter file,$(origin IMG)),,--image '$(IMG)')

.PHONY: generate
generate: generate-api generate-rbac generate-docs ## Regenerate deep-copy code, CRDs, the manager's role, the API reference and the PrometheusRule.
	hack/prometheusrule.sh

.PHONY: generate-api
generate-api: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) $(API_GENERATORS) output:crd:dir=config/crd/bases

.PHONY: generate-rbac
generate-rbac: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) $(RBAC_GENERATOR) output:rbac:dir=config/rbac

.PHONY: generate-docs
generate-docs: $(CRD_REF_DOCS)
	$(CRD_REF_DOCS) $(API_REFERENCE) --output-path=docs/api.md

##@ Check

CHECKS := lint vet verify-generated test soak mutants demo chaos bench test-vm

.PHONY: presubmit list-checks
presubmit: $(CHECKS) ## Run everything that CI runs, in full.
list-checks:
	@echo $(CHECKS)

.PHONY: test
test: test-unit test-e2e ## Run the package tests and the end-to-end specs.

.PHONY: test-unit
test-unit: ## Run the package tests; some start a real API server, or a lab for clusterctl or Tilt.
	@echo "Running the package tests. $(COLD)"
	@go test -timeout 30m $(PACKAGE_TESTS)

.PHONY: test-e2e
test-e2e: ## Run the end-to-end specs against the lab.
	@echo "Running the end-to-end specs. $(COLD)"
	go tool ginkgo --timeout=60m $(E2E_TESTS)

.PHONY: test-race
test-race: test-race-unit test-race-e2e ## Run both RUNS times with the race detector on, also in the manager. It needs a C compiler.

# The detector needs cgo, and would sleep for a second at each exit. vet would go over every dependency again.
RACE := CGO_ENABLED=1 GORACE=atexit_sleep_ms=0

.PHONY: test-race-unit
test-race-unit:
	@echo "Running the package tests $(RUNS) times with the race detector. $(COLD)"
	@$(RACE) RUNS=$(RUNS) go test -race -vet=off -count=1 -failfast -timeout $(RUNS)h -exec "'$(CURDIR)/hack/repeat.sh'" $(PACKAGE_TESTS) -ginkgo.fail-fast

.PHONY: test-race-e2e
test-race-e2e:
	@echo "Running the end-to-end specs $(RUNS) times with the race detector. $(COLD)"
	$(RACE) go tool ginkgo --race --vet=off --repeat=$$(($(RUNS) - 1)) --fail-fast --timeout=$$(($(RUNS) * 3))h $(E2E_TESTS)

.PHONY: soak
soak: ## Simulate SEEDS random worlds full of faults, from FIRST_SEED on, on all cores.
	@go -C internal/simulation test -timeout 0 -ginkgo.timeout=24h -ginkgo.focus='keep every promise' \
		-simulation.seeds=$(SEEDS) -simulation.first-seed=$(FIRST_SEED)

.PHONY: mutants
mutants: ## Take out each safety check in turn, and show which tests notice.
	@go run ./hack/mutants

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZTIME.
	@echo "Fuzzing. $(COLD)"
	@hack/fuzz.sh '$(FUZZTIME)' $(FUZZ_PACKAGES)

.PHONY: chaos
chaos: ## Reboot over 500 nodes of the lab under faults. E2E_SPECS='!slow' is the short form.
	@echo "Running the chaos specs. $(COLD)"
	go tool ginkgo --timeout=60m --procs=3 --label-filter='chaos$(AND_E2E_SPECS)' $(GINKGO_ARGS) ./e2e

.PHONY: measure
measure: ## Count the evictions of a pass over 20 nodes, with earlyTaint and without.
	@echo "Running two passes on the lab. $(COLD)"
	go tool ginkgo -v --label-filter=evictions $(GINKGO_ARGS) ./e2e

.PHONY: bench
bench: ## Measure speed, writes and memory at fleet scale; the last line is JSON.
	@echo "Building the benchmark. $(COLD)" >&2
	@go run ./e2e/bench $(BENCH_ARGS)

.PHONY: test-vm
test-vm: ## Reboot a real Debian guest under QEMU.
	@echo "Running the test on a real node. $(COLD)"
	go test ./e2e/vm/... -timeout 60m -v -ginkgo.label-filter='$(VM_SPECS)'

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run the linters.
	@echo "Linting. $(COLD)"
	$(GOLANGCI_LINT) run $(LINT_PACKAGES)

.PHONY: vet
vet: ## Run go vet.
	go vet ./...

# It generates into a scratch directory, so it needs no clean tree and changes nothing.
.PHONY: verify-generated
verify-generated: $(CONTROLLER_GEN) $(CRD_REF_DOCS) ## Fail if a generated file or a go.mod is out of date.
	@fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(CONTROLLER_GEN) $(API_GENERATORS) output:object:dir="$$fresh/api" output:crd:dir="$$fresh/crd"; \
	$(CONTROLLER_GEN) $(RBAC_GENERATOR) output:rbac:dir="$$fresh/rbac"; \
	$(CRD_REF_DOCS) $(API_REFERENCE) --output-path="$$fresh/api.md"; \
	diff -u docs/api.md "$$fresh/api.md" && \
	diff -u api/v1alpha1/zz_generated.deepcopy.go "$$fresh/api" && \
	diff -ru config/crd/bases "$$fresh/crd" && \
	diff -u config/rbac/role.yaml "$$fresh/rbac" || \
	{ echo "Generated files are out of date: run 'make generate', and delete any CRD whose kind is gone." >&2; exit 1; }
	@for module in $(MODULES); do \
		go -C $$module mod tidy -diff || { echo "$$module/go.mod is not tidy: run 'go -C $$module mod tidy'." >&2; exit 1; }; \
	done
	@echo "Generated files and modules are up to date."

# Each tool is pinned in a module of its own, so that its dependencies move nobody else's.
$(CONTROLLER_GEN): hack/tools/go.mod hack/tools/go.sum
	@echo "Building controller-gen, once. This takes a minute or two."
	go -C hack/tools build -o "$(CURDIR)/$@" sigs.k8s.io/controller-tools/cmd/controller-gen
	@touch $@

$(CRD_REF_DOCS): hack/tools/go.mod hack/tools/go.sum
	go -C hack/tools build -o "$(CURDIR)/$@" github.com/elastic/crd-ref-docs
	@touch $@

$(GOLANGCI_LINT): hack/tools/golangci-lint/go.mod hack/tools/golangci-lint/go.sum
	@echo "Building golangci-lint, once. This takes some minutes."
	go -C hack/tools/golangci-lint build -o "$(CURDIR)/$@" github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@
