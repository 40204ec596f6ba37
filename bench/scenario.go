package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/simulator"
)

// scenario is one table of results.
type scenario struct {
	setup

	name, title string
	peers       []string
	runs        int
	measureOne  measureFunc
	targets     map[string]float64 // how many times better than each peer the relay should be
	baseline    string             // the scenario whose rate this one's is a share of
	cases       func(orders int) []row
	extra       bool // not part of "table"
}

// row is one line of a table.
type row struct {
	setup

	label     string
	contender *contender
	measure   measureFunc
	runs      []figures
}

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
	twice, backlog := map[string]float64{tuned: 2}, seed{orders: 50_000}
	return []scenario{
		{
			name: "quick", title: "Drain a backlog", extra: true, peers: pair, runs: 1, measureOne: drain, targets: twice,
			setup: setup{seed: seed{orders: 100_000}},
		},
		{
			name: "drain", title: "Drain a backlog, instant provider", peers: contenderNames(), runs: 5, measureOne: drain,
			targets: map[string]float64{tuned: 2, documented: 8, dbosName: 10},
			setup:   setup{seed: seed{orders: 200_000}},
		},
		{
			name: "slow", title: "Drain, 50 ms provider", peers: pair, runs: 5, measureOne: drain, targets: twice,
			setup: setup{seed: backlog, simulate: simulator.Config{Latency: 50 * time.Millisecond}, concurrency: 3000},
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
			name: "distant", title: "Drain, 2 ms round trip to the database", peers: pair, runs: 5, measureOne: drain, targets: twice,
			setup: setup{seed: backlog, roundTrip: 2 * time.Millisecond},
		},
		{
			name: "enqueue", title: "Order transactions, 32 clients", peers: rivers, runs: 5, measureOne: transactions,
			targets: map[string]float64{tuned: 1.8},
			setup:   setup{duration: 2 * time.Second},
		},
		{
			name: "enqueue-delay", title: "Order transactions, 32 clients, 1 ms commit delay", peers: rivers, runs: 5,
			measureOne: transactions, targets: map[string]float64{tuned: 8},
			setup: setup{duration: 2 * time.Second, settings: []string{"commit_delay = 1000", "commit_siblings = 0"}},
		},
		{
			name: "latency", title: "Commit to provider call, 100 orders/s", peers: rivers, runs: 5, measureOne: latency,
			targets: map[string]float64{documented: 10},
			setup:   setup{duration: 5 * time.Second, tune: map[string]tuning{tuned: {Cooldown: time.Millisecond}}},
		},
		{
			name: "idle", title: "Idle replica", peers: alone, runs: 1, measureOne: idle,
			setup: setup{duration: 20 * time.Second, settings: []string{"log_statement = 'all'"}},
		},
		{
			name: "backlog", title: "Drain a large backlog", peers: alone, runs: 1, measureOne: drain, baseline: "drain",
			setup: setup{seed: seed{orders: 2_000_000}},
		},
		{
			name: "settled", title: "Drain beside " + number(float64(flags.Settled)) + " settled reservations",
			peers: alone, runs: 1, measureOne: drain, baseline: "drain",
			setup: setup{seed: seed{orders: 200_000, settled: flags.Settled}},
		},
		{
			name: "soak", title: "Steady load", extra: true, peers: alone, runs: 1, measureOne: soak,
			setup: setup{seed: backlog, duration: 30 * time.Minute},
		},
		{
			name: "soak-snapshot", title: "Steady load, with a long snapshot open", extra: true, peers: alone, runs: 1, measureOne: soak,
			setup: setup{seed: backlog, duration: 30 * time.Minute, snapshot: true},
		},
		{
			name: "interfaces", title: "Other interfaces", extra: true, runs: 1, cases: interfaceCases,
			setup: setup{seed: backlog},
		},
	}
}

func scenarioNames() []string {
	names := []string{"table"}
	for _, s := range scenarios(&runCmd{}) {
		names = append(names, s.name)
	}
	return names
}

// chooseScenarios returns those that the flags name, with the flags' sizes.
func chooseScenarios(flags *runCmd) (chosen []scenario) {
	for _, s := range scenarios(flags) {
		if !slices.Contains(flags.Scenario, s.name) && (s.extra || !slices.Contains(flags.Scenario, "table")) {
			continue
		}
		s.runs, s.duration = cmp.Or(flags.Runs, s.runs), cmp.Or(flags.Duration, s.duration)
		if s.seed.orders > 0 {
			s.seed.orders = cmp.Or(flags.Orders, s.seed.orders)
		}
		if len(flags.Peers) > 0 {
			s.peers = flags.Peers
		}
		chosen = append(chosen, s)
	}
	return chosen
}

func (s scenario) rows() (rows []row) {
	if s.cases != nil {
		return s.cases(s.seed.orders)
	}
	for _, name := range s.peers {
		c := contenderNamed(name)
		r := row{setup: s.setup, label: c.label, contender: c, measure: s.measureOne}
		r.seed.orders = (s.seed.orders + c.share - 1) / c.share
		rows = append(rows, r)
	}
	return rows
}

// measure runs the rows in turn, again and again, so that a machine's moods touch them all alike.
func (s scenario) measure(ctx context.Context, lab *lab) (_ result, err error) {
	defer func() { err = errors.Join(err, lab.dropTemplates()) }()
	rows := slices.DeleteFunc(s.rows(), func(r row) bool {
		wanted := func(part string) bool { return strings.Contains(r.label, part) }
		return len(lab.flags.Cases) > 0 && !slices.ContainsFunc(lab.flags.Cases, wanted)
	})
	if len(rows) == 0 {
		return result{}, errors.New("no row's label matches --cases")
	}
	for run := range s.runs {
		for i := range rows {
			r := &rows[i]
			measured, err := (&trial{setup: r.setup, lab: lab, contender: r.contender}).run(ctx, r.measure)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", r.label, err)
			}
			r.runs = append(r.runs, measured)
			fmt.Fprintf(os.Stderr, "%s %d/%d, %s: %s\n", s.name, run+1, s.runs, r.label, measured)
		}
	}
	return result{s, rows}, nil
}
