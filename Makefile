GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GOVULNCHECK   ?= go run golang.org/x/vuln/cmd/govulncheck@v1.10.0
MODULES       := $(dir $(shell find . -name go.mod -not -path '*/testdata/*'))

# Runs a command in each Go module, and stops at the first that fails.
each_module = for module in $(MODULES); do (cd $$module && $(1)) || exit; done

.DEFAULT_GOAL := build
.PHONY: build demo test lint vuln bench help

build: ## Build bin/outbox-relay
	CGO_ENABLED=0 go build -trimpath -o bin/outbox-relay ./cmd/outbox-relay

demo: build ## Run the demo, with a Postgres and a provider of its own, until Ctrl-C
	bin/outbox-relay demo

test: ## Run every test with the race detector
	$(call each_module,go test -race -timeout 15m ./...)

lint: ## Run go vet and golangci-lint
	$(call each_module,go vet ./... && $(GOLANGCI_LINT) run ./...)

vuln: ## Look for known vulnerabilities in the code that is called
	$(GOVULNCHECK) ./...

bench: build ## Drain 100,000 orders beside hand-tuned River; ARGS=--help lists the other scenarios
	cd bench && go run . --relay ../bin/outbox-relay $(ARGS)

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 12

-include $(wildcard *.mk */*.mk)
