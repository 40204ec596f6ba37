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
)

// scenario is one table of results.
type scenario struct {
	setup

	name, title string
	peers       []string
	runs        int
	measureOne  measureFunc
	targets     map[string]float64   // how many times better than each peer the relay should be
	limits      map[string]float64   // the most that the relay should have of each figure
	tunings     map[string]tuning    // where a peer's best settings differ from bestTuning
	labels      map[string]string    // where a peer's usual label would mislead
	baseline    string               // the scenario whose rate this one's is a share of
	cases       func(scenario) []row // the rows, unless there is one for each peer
	flags       *runCmd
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
		s.flags, s.concurrency = flags, cmp.Or(flags.Concurrency, s.concurrency, 1000)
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

func (s scenario) peerRows() (rows []row) {
	for _, name := range s.peers {
		c := contenderNamed(name)
		r := row{setup: s.setup, label: cmp.Or(s.labels[name], c.label), contender: c, measure: s.measureOne}
		r.seed.orders = (s.seed.orders + c.share - 1) / c.share
		r.tune = s.flags.Tune.or(s.tunings[name]).or(bestTuning[name])
		rows = append(rows, r)
	}
	return rows
}

func (s scenario) rows() []row {
	rows := s.peerRows()
	if s.cases != nil {
		rows = s.cases(s)
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		wanted := func(part string) bool { return strings.Contains(r.label, part) }
		return len(s.flags.Cases) > 0 && !slices.ContainsFunc(s.flags.Cases, wanted)
	})
}

// measure runs the rows in turn, each round starting one further on, so that a machine's moods
// touch them all alike.
func (s scenario) measure(ctx context.Context, lab *lab) (result, error) {
	rows := s.rows()
	if len(rows) == 0 {
		return result{}, errors.New("no row's label matches --cases")
	}
	for run := range s.runs {
		for i := range rows {
			r, began := &rows[(run+i)%len(rows)], time.Now()
			t := &trial{setup: r.setup, lab: lab, contender: r.contender, only: s.runs == 1 && s.cases == nil}
			measured, err := t.run(ctx, r.measure)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", r.label, err)
			}
			r.runs = append(r.runs, measured)
			fmt.Fprintf(os.Stderr, "%s %d/%d, %s: %s (%s in all)\n", s.name, run+1, s.runs, r.label, measured, time.Since(began).Round(time.Second))
		}
	}
	return result{s, rows}, nil
}

func printEstimate(chosen []scenario) {
	const seededPerSecond, settledPerSecond, secondsAroundRun = 20_000, 40_000, 2
	var parts []string
	var total time.Duration
	for _, s := range chosen {
		var took time.Duration
		for _, r := range s.rows() {
			seconds := r.seed.orders/seededPerSecond + r.seed.settled/settledPerSecond +
				s.runs*(r.seed.orders/r.contender.roughRate+secondsAroundRun)
			took += time.Duration(seconds)*time.Second + time.Duration(s.runs)*(r.duration+min(r.duration, time.Second))
		}
		parts, total = append(parts, s.name+" "+took.String()), total+took
	}
	fmt.Fprintf(os.Stderr, "About %s on two quiet cores: %s.\n", total, strings.Join(parts, ", "))
}
