SHELL := bash
.DEFAULT_GOAL := help

# Where fetched programs are kept.
TOOLS ?= $(CURDIR)/bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen-v0.23.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0
WITH_ENVTEST := assets=$$(hack/envtest-assets.sh '$(TOOLS)') && KUBEBUILDER_ASSETS=$$assets

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

.PHONY: build
build: ## Build the four programs into bin/
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

.PHONY: test
test: ## Run the unit tests, and the controllers on envtest
	$(WITH_ENVTEST) go test -race ./...

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Rewrite the generated files
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd

.PHONY: check-generated
check-generated: generate ## Fail if a generated file, go.mod or go.sum is out of date
	go mod tidy -diff
	@changed=$$(git status --porcelain); [ -z "$$changed" ] || { echo "Run make generate and commit:"; echo "$$changed"; exit 1; }

$(CONTROLLER_GEN):
	GOBIN='$(TOOLS)' go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
	mv '$(TOOLS)/controller-gen' '$@'

$(GOLANGCI_LINT):
	GOBIN='$(TOOLS)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv '$(TOOLS)/golangci-lint' '$@'
