LINT_VERSION  := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
GOVULNCHECK   ?= go run golang.org/x/vuln/cmd/govulncheck@v1.10.0
MODULES       := $(dir $(shell find . -name go.mod -not -path '*/testdata/*' -not -path '*/node_modules/*' -not -path './bin/*'))
# Tests that need a program of their own have a build tag, and a target in a .mk file.
TAGS          := monitoring,pgbouncer
VERSION       ?= $(shell git describe --tags --always --dirty)
PLATFORMS     ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# Runs a command in each Go module, and stops at the first that fails.
each_module = for module in $(MODULES); do (cd $$module && $(1)) || exit; done

.DEFAULT_GOAL := build
.PHONY: build demo test lint vuln bench release help

build: ## Build bin/outbox-relay
	CGO_ENABLED=0 go build -trimpath -o bin/outbox-relay ./cmd/outbox-relay

demo: build ## Run the demo, with a Postgres and a provider of its own, until Ctrl-C
	bin/outbox-relay demo

test: ## Run every test with the race detector
	$(call each_module,go test -race -timeout 15m ./...)

lint: ## Run go vet and golangci-lint
	$(call each_module,go vet -tags $(TAGS) ./... && $(GOLANGCI_LINT) run --build-tags $(TAGS) ./...)

vuln: ## Look for known vulnerabilities in the code that is called
	$(GOVULNCHECK) ./...

bench: build ## Drain 100,000 orders beside hand-tuned River; ARGS=--help lists the other scenarios
	cd bench && go run . --relay ../bin/outbox-relay $(ARGS)

release: ## Write archives for Linux and macOS to dist/; VERSION and PLATFORMS choose others
	deploy/release.sh '$(VERSION)' $(PLATFORMS)

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 20

-include $(wildcard *.mk */*.mk)
