package main

import (
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// loseTenth loses the first answer for one order in ten.
func loseTenth(fault simulator.Fault) simulator.Config {
	return simulator.Config{Hook: func(request simulator.Request) simulator.Fault {
		if request.Operation == simulator.Create && request.Attempt == 1 && strings.HasSuffix(request.Key, "0") {
			return fault
		}
		return simulator.NoFault
	}}
}

func scenarios(flags *runCmd) []scenario {
	pair, rivers, alone := []string{relay, tuned}, []string{relay, tuned, documented}, []string{relay}
	twice, backlog, small := map[string]float64{tuned: 2}, seed{orders: 200_000}, seed{orders: 50_000}
	inserts := map[string]string{tuned: "River insert with notify", documented: "River's Go client"}
	batched := map[string]string{tuned: inserts[tuned], documented: "River insert, no notify"}
	commitDelay := []string{"commit_delay = 1000", "commit_siblings = 0"}
	flatMemory := map[string]float64{peakMemory: 300}
	return []scenario{
		{
			name: "quick", title: "Drain a backlog", extra: true, peers: pair, runs: 1, measureOne: drain, targets: twice,
			setup: setup{seed: seed{orders: 100_000}},
		},
		{
			name: "drain", title: "Drain a backlog, instant provider", peers: contenderNames(), runs: 5, measureOne: drain,
			targets: map[string]float64{tuned: 2, documented: 8, dbosName: 10},
			setup:   setup{seed: backlog},
		},
		{
			name: "slow", title: "Drain, 50 ms provider", peers: pair, runs: 5, measureOne: drain, targets: twice,
			setup: setup{seed: backlog, simulate: simulator.Config{Latency: 50 * time.Millisecond}},
		},
		{
			name: "1kb", title: "Drain, 1 KB payloads and answers", peers: pair, runs: 5, measureOne: drain, targets: twice,
			setup: setup{seed: seed{orders: backlog.orders, padding: 1024}, simulate: simulator.Config{Padding: 1024}},
		},
		{
			name: "lost", title: "Drain, 10% of connections dropped after booking", peers: pair, runs: 5, measureOne: drain,
			targets: map[string]float64{tuned: 1.5},
			setup:   setup{seed: backlog, simulate: loseTenth(simulator.DropAfter)},
		},
		{
			name: "errors", title: "Drain, 10% answered 500 after booking", extra: true, peers: pair, runs: 5, measureOne: drain,
			setup: setup{seed: backlog, simulate: loseTenth(simulator.ErrorAfter)},
		},
		{
			name: "https", title: "Drain, a provider with TLS and HTTP/2", extra: true, peers: pair, runs: 5, measureOne: drain,
			setup: setup{seed: backlog, https: true},
		},
		{
			name: "distant", title: "Drain, 2 ms round trip to the database", peers: pair, runs: 5, measureOne: drain, targets: twice,
			tunings: map[string]tuning{tuned: {Pool: 64}},
			setup:   setup{seed: backlog, roundTrip: 2 * time.Millisecond},
		},
		{
			name: "enqueue", title: "Order transactions, 32 clients", peers: rivers, runs: 5, measureOne: transactions,
			targets: map[string]float64{tuned: 1.8}, labels: inserts,
			setup: setup{duration: 2 * time.Second},
		},
		{
			name: "enqueue-delay", title: "Order transactions, 32 clients, 1 ms commit delay", peers: rivers, runs: 5,
			measureOne: transactions, targets: map[string]float64{tuned: 8}, labels: inserts,
			setup: setup{duration: 2 * time.Second, settings: commitDelay},
		},
		{
			name: "pipelined", title: "Order transactions in one round trip", peers: rivers, runs: 5, measureOne: transactions,
			targets: map[string]float64{tuned: 1.8}, labels: batched,
			setup: setup{duration: 2 * time.Second, pipelined: true},
		},
		{
			name: "pipelined-delay", title: "Order transactions in one round trip, 1 ms commit delay", peers: rivers, runs: 5,
			measureOne: transactions, targets: map[string]float64{tuned: 8}, labels: batched,
			setup: setup{duration: 2 * time.Second, pipelined: true, settings: commitDelay},
		},
		{
			name: "latency", title: "Commit to provider call, 100 orders/s", peers: rivers, runs: 5, measureOne: latency,
			targets: map[string]float64{documented: 10}, limits: map[string]float64{medianLatency: 3, tailLatency: 15},
			tunings: map[string]tuning{tuned: {Cooldown: time.Millisecond}},
			setup:   setup{duration: 5 * time.Second},
		},
		{
			name: "idle", title: "Idle replica", peers: alone, runs: 1, measureOne: idle,
			limits: map[string]float64{queriesPerSecond: 10, shareOfCore: 1},
			setup:  setup{duration: 20 * time.Second, settings: []string{"log_statement = 'all'"}},
		},
		{
			name: "sizing", title: "Place and book at once, 32 clients", peers: alone, runs: 1, measureOne: sizing,
			setup: setup{duration: 15 * time.Second},
		},
		{
			name: "backlog", title: "Drain a large backlog", peers: alone, runs: 1, measureOne: drain, baseline: "drain", limits: flatMemory,
			setup: setup{seed: seed{orders: 2_000_000}},
		},
		{
			name: "settled", title: "Drain beside " + number(float64(flags.Settled)) + " settled reservations",
			peers: alone, runs: 1, measureOne: drain, baseline: "drain", limits: flatMemory,
			setup: setup{seed: seed{orders: backlog.orders, settled: flags.Settled}},
		},
		{
			name: "soak", title: "Steady load", extra: true, peers: alone, runs: 1, measureOne: soak,
			setup: setup{seed: small, duration: 30 * time.Minute},
		},
		{
			name: "soak-snapshot", title: "Steady load, with a long snapshot open", extra: true, peers: alone, runs: 1, measureOne: soak,
			setup: setup{seed: small, duration: 30 * time.Minute, snapshot: true},
		},
		{
			name: "interfaces", title: "Other interfaces", extra: true, runs: 1, cases: interfaceCases,
			setup: setup{seed: small},
		},
		{
			name: "tune", title: "Peers at other settings", extra: true, peers: []string{tuned}, runs: 1, measureOne: drain, cases: tuningCases,
			setup: setup{seed: small},
		},
	}
}

// tuningCases tries each peer at its settings and at their neighbours.
func tuningCases(s scenario) (rows []row) {
	for _, base := range s.peerRows() {
		for _, tune := range base.tune.neighbours() {
			r := base
			r.tune, r.label = tune, base.label+": "+tune.String()
			rows = append(rows, r)
		}
	}
	return rows
}
