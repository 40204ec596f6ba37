.PHONY: test-monitoring

test-monitoring: ## Test the alerts and the dashboard; needs prometheus and promtool on the PATH
	promtool test rules deploy/monitoring/alerts_test.yml
	go test -race -tags monitoring -count 1 ./test/monitoring
