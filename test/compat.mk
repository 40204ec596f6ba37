.PHONY: test-pgbouncer test-postgres

test-pgbouncer: ## Run the main job through PgBouncer in transaction mode; needs pgbouncer
	PATH="$$PATH:/usr/sbin" go test -race -tags pgbouncer -count 1 -run PgBouncer ./test/compat

test-postgres: ## Run the tests on the Postgres whose programs are in POSTGRES_BIN; PACKAGES chooses some
	@test -n '$(POSTGRES_BIN)' || { echo 'name the server, as in POSTGRES_BIN=/usr/lib/postgresql/18/bin' >&2; exit 2; }
	'$(POSTGRES_BIN)/postgres' --version
	TEST_DATABASE_URL= POSTGRES_BIN='$(abspath $(POSTGRES_BIN))' go test -race -count 1 -timeout 15m $(or $(PACKAGES),./...)
