RUNS ?= 1000000
SEED ?= 0

.PHONY: simulate
simulate: ## Simulate the rules a million times; RUNS and SEED choose other runs
	go test ./internal/rules/simulation -run TestNoRunBreaksAPromise -count 1 -timeout 0 -v -runs $(RUNS) -seed $(SEED)
