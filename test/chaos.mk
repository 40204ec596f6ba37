.PHONY: chaos

chaos: ## Run the fault campaign: 200,000 orders and 200 faults, in about 9 minutes; ARGS=-seed=N chooses another
	go test ./test/chaos -run TestNoFaultBreaksAPromise -count 1 -timeout 0 -v -orders 200000 -faults 200 -duration 5m $(ARGS)
