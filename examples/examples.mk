PYTHON ?= python3

.PHONY: test-examples
test-examples: ## Run the psql, Node, Python, Java and Spring examples; docs/languages.md lists what they need
	cd examples/node && npm ci --no-audit --no-fund
	go test -race -count=1 ./examples -run TestOtherLanguages -languages -python '$(PYTHON)'
