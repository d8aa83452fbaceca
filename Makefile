SHELL := bash
.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= toolcrib:dev
# The architecture of `make image`, and those of `make push`.
ARCH ?= $(shell go env GOARCH)
ARCHES ?= amd64 arm64
LOAD_IMAGE ?= kind load image-archive
E2E_FLAGS ?= -parallel 4 -bench 'Edit|Deleted' -benchtime 5x
# A directory of real tool catalogues, for the tests and benchmarks that can use them.
override DATA := $(abspath $(DATA))
export DATA
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/toolcrib/toolcrib/internal/version.stamped=$(VERSION)'

# Where fetched programs are kept.
TOOLS ?= $(CURDIR)/bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen-v0.23.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0
HELM := $(TOOLS)/helm-v4.2.0
WITH_ENVTEST := assets=$$(hack/envtest-assets.sh '$(TOOLS)') && KUBEBUILDER_ASSETS=$$assets

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

.PHONY: build
build: ## Build the four programs into bin/
	$(BUILD) -o bin/ ./cmd/...

programs-linux-%:
	GOOS=linux GOARCH=$* $(BUILD) -o bin/linux-$*/ ./cmd/...

.PHONY: image
image: programs-linux-$(ARCH) ## Write the image IMAGE to bin/image.tar, with no Docker
	go run ./hack/image -name '$(IMAGE)' -architectures '$(ARCH)' -archive bin/image.tar

.PHONY: push
push: $(addprefix programs-linux-,$(ARCHES)) ## Push the image IMAGE, for each of ARCHES
	go run ./hack/image -name '$(IMAGE)' -architectures '$(ARCHES)' -push

programs-darwin-%:
	GOOS=darwin GOARCH=$* $(BUILD) -o bin/darwin-$*/ ./cmd/toolcrib

.PHONY: release
release: $(foreach os,linux darwin,programs-$(os)-amd64 programs-$(os)-arm64) $(HELM) ## Write VERSION's archives, IMAGE, chart and install.yaml to dist/
	hack/release.sh '$(VERSION)' '$(IMAGE)' '$(HELM)'

.PHONY: demo
demo: build ## Show the main job on a local control plane, with processes playing the pods
	$(WITH_ENVTEST) CGO_ENABLED=0 go run -trimpath ./hack/demo

.PHONY: test
test: ## Run the unit tests, and the controllers on envtest
	$(WITH_ENVTEST) go test -race ./...

.PHONY: e2e
e2e: build image ## Test on the cluster that KUBECONFIG names; LOAD_IMAGE puts an archive on its nodes
	go run ./hack/image -name '$(IMAGE)-next' -architectures '$(ARCH)' -archive bin/image-next.tar
	$(LOAD_IMAGE) bin/image.tar
	$(LOAD_IMAGE) bin/image-next.tar
	IMAGE='$(IMAGE)' NEXT_IMAGE='$(IMAGE)-next' go test -tags e2e ./test/e2e -count 1 -timeout 20m -v $(E2E_FLAGS)

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run

.PHONY: generate
generate: $(CONTROLLER_GEN) $(HELM) ## Rewrite the generated files
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd
	go run ./hack/crdbounds config/crd/toolcrib.dev_*.yaml
	$(CONTROLLER_GEN) rbac:roleName=operator paths=./controllers/... output:rbac:dir=charts/toolcrib/files
	hack/manifests.sh $(HELM)
	go run ./hack/apidocs docs/api.md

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

$(HELM):
	GOBIN='$(TOOLS)' go install helm.sh/helm/v4/cmd/helm@v4.2.0
	mv '$(TOOLS)/helm' '$@'

.PHONY: test-sdks
test-sdks: ## Pass each format's tools through the providers' Go SDKs (with DATA set, real catalogues too)
	RENDERED=$$(mktemp -d) && export RENDERED && trap 'rm -rf "$$RENDERED"' EXIT && \
		go test -count=1 -run SuitEveryProvider ./internal/provider && go test -C test/sdks -count=1 ./...

CLIENTS := $(CURDIR)/bin/clients

# Later versions of the conformance suite and of @hono/node-server need Node.js 22.
$(CLIENTS)/installed: test/clients/package.json test/clients/requirements.txt
	mkdir -p '$(CLIENTS)' && cp test/clients/package.json '$(CLIENTS)'
	npm install --prefix '$(CLIENTS)' --engine-strict --ignore-scripts --no-audit --no-fund
	python3 -m venv '$(CLIENTS)/.venv' && '$(CLIENTS)/.venv/bin/pip' install -q -r test/clients/requirements.txt
	touch '$@'

.PHONY: test-clients
test-clients: export PATH := $(CURDIR)/bin:$(CLIENTS)/.venv/bin:$(CLIENTS)/node_modules/.bin:$(PATH)
test-clients: build $(CLIENTS)/installed ## Test with MCP's Python and TypeScript clients and conformance suite; needs Python 3.11 and Node.js 20
	cp test/clients/* '$(CLIENTS)'
	cd '$(CLIENTS)' && mypy --strict *.py && pytest -q test_clients.py
	cd '$(CLIENTS)' && tsc && node --test *.test.js

SCALE ?= Tools|Policies|Pods

.PHONY: bench-scale
bench-scale: ## Measure the operator on envtest, with 10,000 tools, 200 policies and 1,000 pods (needs DATA)
	CGO_ENABLED=0 go build -o bin/ ./cmd/toolcrib-operator
	$(WITH_ENVTEST) OPERATOR='$(CURDIR)/bin/toolcrib-operator' go test ./controllers/policy -run '^$$' -bench 'Scale($(SCALE))' -benchtime 1x -timeout 60m

AGENTS := $(CURDIR)/bin/agents

$(AGENTS)/installed: test/agents/requirements.txt examples/agents/requirements.txt
	python3 -m venv '$(AGENTS)' && '$(AGENTS)/bin/pip' install -q -r test/agents/requirements.txt
	touch '$@'

.PHONY: test-agents
test-agents: export PATH := $(CURDIR)/bin:$(AGENTS)/bin:$(PATH)
test-agents: build $(AGENTS)/installed ## Run the example agents against a scripted model; needs Python 3.11
	mypy --strict --cache-dir '$(AGENTS)/mypy' examples/agents
	PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider test/agents

.PHONY: bench
bench: build ## Time each interface at 10 to 10,000 tools; BENCH_FLAGS=-h lists the choices
	$(BUILD) -o bin/ ./test/bench
	bin/bench $(BENCH_FLAGS)

.PHONY: test-report
test-report: ## Test the HTML report in Chromium, found on PATH or named by CHROMIUM
	@browser=$$(command -v $${CHROMIUM:-chromium chromium-browser google-chrome} | head -1); \
		[ -n "$$browser" ] || { echo "Install Chromium, or name it in CHROMIUM."; exit 1; }; \
		CHROMIUM=$$browser go test -count=1 ./internal/report
