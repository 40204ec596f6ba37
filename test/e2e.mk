.PHONY: test-full-size

test-full-size: ## Check rate limits, outages and recovery times with backlogs of 100,000; needs an idle machine
	go test ./test/e2e -run '^TestBacklog|Killed' -count 1 -parallel 1 -timeout 30m -v -full
