.PHONY: fuzz-provider test-answer-limits

FUZZTIME ?= 30s

fuzz-provider: ## Fuzz requests, answers and relay.yaml, each for FUZZTIME
	go test ./provider/httpapi -run '^$$' -fuzz FuzzKeyAndPayload -fuzztime $(FUZZTIME)
	go test ./provider/httpapi -run '^$$' -fuzz FuzzAnyAnswer -fuzztime $(FUZZTIME)
	go test ./relay/config -run '^$$' -fuzz FuzzAnyFile -fuzztime $(FUZZTIME)

test-answer-limits: ## Meet each oversized answer with 200 calls at once, under a 512 MiB memory cap
	go test ./provider/httpapi -count 1 -v -run TestLimit -exec 'prlimit --data=536870912' -calls 200
