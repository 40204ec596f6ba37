.PHONY: bench-operations

bench-operations: ## Time every page, command and scrape on 10,000,000 reservations (10 GB of disk); ARGS=-reservations=N
	go test ./test/scale -run '^$$' -bench . -benchtime 9x -timeout 1h $(ARGS)
