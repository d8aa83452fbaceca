SHELL := bash
.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= toolcrib:dev
# The architecture of `make image`, and those of `make push`.
ARCH ?= $(shell go env GOARCH)
ARCHES ?= amd64 arm64
LOAD_IMAGE ?= kind load image-archive
E2E_FLAGS ?= -parallel 4 -bench 'Edit|Deleted' -benchtime 5x
CHROMIUM ?= $(firstword $(foreach name,chromium chromium-browser google-chrome,$(shell command -v $(name))))
SCALE ?= Tools|Policies|Pods
# A directory of real tool catalogues, for the tests and benchmarks that can use them.
override DATA := $(abspath $(DATA))
export DATA

# Where fetched programs are kept.
TOOLS ?= $(CURDIR)/bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen-v0.23.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0
HELM := $(or $(shell command -v helm),$(TOOLS)/helm-v4.2.0)
CLIENTS := $(CURDIR)/bin/clients
AGENTS := $(CURDIR)/bin/agents
REST := $(CURDIR)/bin/rest
SERVERS := $(CURDIR)/bin/servers
KEYCLOAK_VERSION := 26.4.7
KEYCLOAK_HOME := $(TOOLS)/keycloak-$(KEYCLOAK_VERSION)
# The last release, from which the end-to-end tests upgrade.
RELEASED_COMMIT := e1b923f
RELEASED := $(CURDIR)/bin/released-$(RELEASED_COMMIT)

# The programs need these settings. Other targets share them, so that each library is compiled once.
STATIC := CGO_ENABLED=0 GOFLAGS='$(shell go env GOFLAGS) -trimpath'
BUILD = $(STATIC) go build -ldflags '-s -w -X github.com/toolcrib/toolcrib/internal/version.stamped=$(VERSION)'
# Without gRPC's debugging pages, whose templates keep the linker from dropping any method, these two are a fifth smaller.
# The others are built without that tag, which would compile Kubernetes' libraries a second time.
IN_PODS := ./cmd/toolcrib-gateway ./cmd/toolcrib-runner
build-programs = $(2) $(BUILD) -o $(1) $(filter-out $(IN_PODS),$(wildcard ./cmd/*)) && $(2) $(BUILD) -tags grpcnotrace -o $(1) $(IN_PODS)
# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
WITH_ENVTEST := assets=$$(hack/envtest-assets.sh '$(TOOLS)') && KUBEBUILDER_ASSETS=$$assets

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

.PHONY: demo
demo: build ## Show Toolcrib at work on a local control plane, with processes playing the pods
	$(WITH_ENVTEST) $(STATIC) go run ./hack/demo

# Building

.PHONY: build
build: ## Build the programs into bin/
	$(call build-programs,bin/)

programs-linux-%:
	$(call build-programs,bin/linux-$*/,GOOS=linux GOARCH=$*)

programs-darwin-%:
	GOOS=darwin GOARCH=$* $(BUILD) -o bin/darwin-$*/ ./cmd/toolcrib

.PHONY: image
image: programs-linux-$(ARCH) ## Write the image IMAGE to bin/image.tar, with no Docker
	$(STATIC) go run ./hack/image -name '$(IMAGE)' -architectures '$(ARCH)' -archive bin/image.tar

.PHONY: push
push: $(addprefix programs-linux-,$(ARCHES)) ## Push the image IMAGE, for each of ARCHES
	$(STATIC) go run ./hack/image -name '$(IMAGE)' -architectures '$(ARCHES)' -push

.PHONY: release
release: $(foreach os,linux darwin,programs-$(os)-amd64 programs-$(os)-arm64) $(HELM) ## Write VERSION's archives, IMAGE, chart and install.yaml to dist/
	$(STATIC) hack/release.sh '$(VERSION)' '$(IMAGE)' '$(HELM)'

# Testing

.PHONY: test
test: ## Run the unit tests, and the controllers on envtest
	$(WITH_ENVTEST) go test $(RACE) ./...

.PHONY: e2e
e2e: build image released $(if $(NODE_IMAGE),$(AGENTS)/installed) ## Test on the cluster that KUBECONFIG names; LOAD_IMAGE puts an archive on its nodes
	$(STATIC) go run ./hack/image -name '$(IMAGE)-next' -architectures '$(ARCH)' -archive bin/image-next.tar
	$(LOAD_IMAGE) bin/image-next.tar
	$(LOAD_IMAGE) '$(RELEASED)/bin/image.tar'
	LOAD_IMAGE='$(LOAD_IMAGE)' IMAGE='$(IMAGE)' NEXT_IMAGE='$(IMAGE)-next' RELEASED_DIR='$(RELEASED)' RELEASED_IMAGE=toolcrib:released \
		AGENT_PYTHON='$(AGENTS)/bin/python' CHROMIUM='$(CHROMIUM)' $(STATIC) go test -tags e2e ./test/e2e -count 1 -timeout 25m -v $(E2E_FLAGS)

.PHONY: e2e-keycloak
e2e-keycloak: keycloak ## Run the end-to-end test in which MCP's Python client logs in at a real Keycloak
	KEYCLOAK='$(KEYCLOAK_HOME)' CLIENT_PYTHON='$(CLIENTS)/.venv/bin/python' $(MAKE) e2e E2E_FLAGS='-run Keycloak'

.PHONY: keycloak
keycloak: $(KEYCLOAK_HOME)/built $(CLIENTS)/installed ## Fetch what that test needs; needs Java 17 and Maven

.PHONY: released
released: $(RELEASED)/bin/image.tar ## Build the last release, from which the end-to-end tests upgrade

.PHONY: e2e-embeddings
e2e-embeddings: ## Test the chart's embeddings server on that cluster; needs DATA, and takes EMBEDDINGS_VALUES
	TEST_EMBEDDINGS=1 $(MAKE) e2e E2E_FLAGS='-run Embeddings'

.PHONY: e2e-many-tools
e2e-many-tools: ## Test the live page in Chromium, with 10,000 Tools in that cluster
	TEST_MANY_TOOLS=1 $(MAKE) e2e E2E_FLAGS='-run TenThousand'

.PHONY: test-agents
test-agents: export PATH := $(CURDIR)/bin:$(AGENTS)/bin:$(PATH)
test-agents: build $(AGENTS)/installed ## Run the example agents against a scripted model; needs Python 3.11
	mypy --strict --cache-dir '$(AGENTS)/mypy' examples/agents
	PYTHONDONTWRITEBYTECODE=1 pytest -q -p no:cacheprovider test/agents

.PHONY: test-clients
test-clients: export PATH := $(CURDIR)/bin:$(CLIENTS)/.venv/bin:$(CLIENTS)/node_modules/.bin:$(PATH)
test-clients: build $(CLIENTS)/installed ## Test with MCP's Python and TypeScript clients and conformance suite; needs Python 3.11 and Node.js 20
	cp test/clients/* '$(CLIENTS)'
	cd '$(CLIENTS)' && mypy --strict *.py && pytest -q test_clients.py
	cd '$(CLIENTS)' && tsc && node --test *.test.js

.PHONY: test-rest
test-rest: $(REST)/installed ## Validate a call of each operation of real OpenAPI documents; needs DATA and Python 3.11
	REST_PROGRAMS='$(REST)/bin' $(STATIC) go test -count=1 -v -run RealDocument ./internal/importer

.PHONY: test-browser
test-browser: ## Test the report and the live page in Chromium, found on PATH or named by CHROMIUM
	@[ -n '$(CHROMIUM)' ] || { echo "Install Chromium, or name it in CHROMIUM."; exit 1; }
	$(WITH_ENVTEST) CHROMIUM='$(CHROMIUM)' $(STATIC) go test -count=1 -run Chromium ./internal/report ./internal/ui

.PHONY: test-gvisor
test-gvisor: ## Run the process tests under gVisor, with no network; needs root, and runsc on PATH or named by RUNSC
	$(STATIC) go test -count=1 -exec '$(or $(RUNSC),runsc) --network=none --ignore-cgroups do' ./internal/runner/process

.PHONY: test-sdks
test-sdks: ## Pass each format's tools through the providers' Go SDKs (with DATA set, real catalogues too)
	RENDERED=$$(mktemp -d) && export RENDERED && trap 'rm -rf "$$RENDERED"' EXIT && \
		go test -count=1 -run SuitEveryProvider ./internal/provider && go test -C test/sdks -count=1 ./...

# Measuring

.PHONY: bench
bench: build ## Time each interface at 10 to 10,000 tools; BENCH_FLAGS=-h lists the choices
	$(BUILD) -o bin/ ./test/bench
	$(WITH_ENVTEST) bin/bench $(BENCH_FLAGS)

.PHONY: bench-scale
bench-scale: build ## Measure the operator on envtest, with 10,000 tools, 200 policies and 1,000 pods (needs DATA)
	$(WITH_ENVTEST) OPERATOR='$(CURDIR)/bin/toolcrib-operator' go test ./controllers/policy -run '^$$' -bench 'Scale($(SCALE))' -benchtime 1x -timeout 60m

.PHONY: bench-users
bench-users: build ## Measure what a user adds to a call, and a shared gateway's cores and memory; takes 7 minutes, on Linux
	GATEWAY='$(CURDIR)/bin/toolcrib-gateway' $(STATIC) go test ./test/users -run '^$$' -bench . -benchtime 5s -timeout 20m

# Checking

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	$(STATIC) go vet -tags e2e ./...
	$(STATIC) $(GOLANGCI_LINT) run

.PHONY: generate
generate: $(CONTROLLER_GEN) $(HELM) ## Rewrite the generated files
	$(STATIC) $(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=config/crd
	$(STATIC) go run ./hack/crdbounds config/crd/toolcrib.dev_*.yaml
	$(STATIC) $(CONTROLLER_GEN) rbac:roleName=operator paths=./controllers/... output:rbac:dir=charts/toolcrib/files
	hack/manifests.sh $(HELM)
	$(STATIC) go run ./hack/refdocs

.PHONY: check-generated
check-generated: generate ## Fail if a generated file, go.mod or go.sum is out of date
	go mod tidy -diff
	@changed=$$(git status --porcelain); [ -z "$$changed" ] || { echo "Run make generate and commit:"; echo "$$changed"; exit 1; }

# Fetching

$(CONTROLLER_GEN):
	GOBIN='$(TOOLS)' $(STATIC) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
	mv '$(TOOLS)/controller-gen' '$@'

$(GOLANGCI_LINT):
	GOBIN='$(TOOLS)' $(STATIC) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv '$(TOOLS)/golangci-lint' '$@'

$(TOOLS)/helm-v4.2.0:
	GOBIN='$(TOOLS)' $(STATIC) go install helm.sh/helm/v4/cmd/helm@v4.2.0
	mv '$(TOOLS)/helm' '$@'

$(KEYCLOAK_HOME)/built:
	mvn -q dependency:copy -Dartifact=org.keycloak:keycloak-quarkus-dist:$(KEYCLOAK_VERSION):tar.gz -DoutputDirectory='$(KEYCLOAK_HOME)'
	cd '$(KEYCLOAK_HOME)' && tar -xzf keycloak-*.tar.gz --strip-components 1 && rm keycloak-*.tar.gz && bin/kc.sh build --db=dev-mem
	touch '$@'

$(RELEASED)/bin/image.tar:
	mkdir -p '$(RELEASED)' && git archive $(RELEASED_COMMIT) | tar -x -C '$(RELEASED)'
	$(MAKE) -C '$(RELEASED)' build image IMAGE=toolcrib:released VERSION=$(RELEASED_COMMIT)

$(AGENTS)/installed: test/agents/requirements.txt examples/agents/requirements.txt
	python3 -m venv '$(AGENTS)' && '$(AGENTS)/bin/pip' install -q -r test/agents/requirements.txt
	touch '$@'

$(REST)/installed: test/rest/requirements.txt
	python3 -m venv '$(REST)' && '$(REST)/bin/pip' install -q -r test/rest/requirements.txt
	GOBIN='$(REST)/bin' $(STATIC) go install github.com/stripe/stripe-mock@v0.208.0
	touch '$@'

.PHONY: servers
servers: $(SERVERS)/installed ## Install in bin/servers the MCP servers for the end-to-end tests' SERVERS_IMAGE

$(SERVERS)/installed: test/e2e/servers/package.json test/e2e/servers/requirements.txt
	rm -rf '$(SERVERS)' && mkdir -p '$(SERVERS)' && cp test/e2e/servers/package.json '$(SERVERS)'
	npm install --prefix '$(SERVERS)' --ignore-scripts --no-audit --no-fund
	python3 -m pip install -q --root-user-action ignore --target '$(SERVERS)/site-packages' -r test/e2e/servers/requirements.txt
	touch '$@'

# Later versions of the conformance suite and of @hono/node-server need Node.js 22.
$(CLIENTS)/installed: test/clients/package.json test/clients/requirements.txt
	mkdir -p '$(CLIENTS)' && cp test/clients/package.json '$(CLIENTS)'
	npm install --prefix '$(CLIENTS)' --engine-strict --ignore-scripts --no-audit --no-fund
	python3 -m venv '$(CLIENTS)/.venv' && '$(CLIENTS)/.venv/bin/pip' install -q -r test/clients/requirements.txt
	touch '$@'
