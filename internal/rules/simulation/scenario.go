package simulation

import (
	"math"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Mix is what a provider offers.
type Mix struct {
	Mode                     rules.Mode
	Lookup, Cancel, KnownLag bool
}

// Mixes lists every mix. Consecutive seeds take them in turn.
var Mixes = func() (mixes []Mix) {
	for _, mode := range []rules.Mode{rules.ModeReplay, rules.ModeReject, rules.ModeNone} {
		for bits := range 8 {
			mixes = append(mixes, Mix{mode, bits&1 != 0, bits&2 != 0, bits&4 != 0})
		}
	}
	return mixes
}()

type scenario struct {
	policy    rules.Policy
	habits    habits
	faultsEnd time.Time
	rates     [len(faults)]float64
}

// habits are the ways in which providers differ while they keep the same contract.
type habits struct {
	LookupNeedsRef      bool // it can only be polled, by the ref from an in_progress answer
	ReplaysRefusals     bool
	ListsRefusals       bool // a lookup shows a refused create
	ReplaysErrors       bool
	PurgesCancelled     bool // a lookup no longer finds what a cancel undid
	ForgetsCancelledKey bool // after a cancel, the same key books again
	RefusesSecondCancel bool
	SoldOut             float64 // the share of creates that it refuses
	Deferred            float64 // the share of creates that it decides later
	KeepsBookings       float64 // the share of cancels that it refuses
}

type fault int

const (
	noConnection fault = iota
	requestLost
	requestDelayed
	answerLost
	throttled
	errorBeforeEffect
	refusalBeforeKeyCheck
	oddAnswer
	lookupLags
	replicaCrashes
	replicaStalls
	clockLags
	commitUnacknowledged
	writeBackFails
	unbuildable
)

// faults names each fault and gives the most of its chances at which it strikes.
var faults = [...]struct {
	name string
	most float64
}{
	noConnection:          {"no connection", 0.5},
	requestLost:           {"request lost", 0.7},
	requestDelayed:        {"request delayed", 0.7},
	answerLost:            {"answer lost", 0.9},
	throttled:             {"throttled", 0.7},
	errorBeforeEffect:     {"error before the effect", 0.7},
	refusalBeforeKeyCheck: {"refusal before the key is checked", 0.3},
	oddAnswer:             {"odd answer", 0.2},
	lookupLags:            {"lookups lag", 1},
	replicaCrashes:        {"replica crashes", 0.2},
	replicaStalls:         {"replica stalls", 0.3},
	clockLags:             {"its idea of the time lags", 0.3},
	commitUnacknowledged:  {"commit unacknowledged", 0.2},
	writeBackFails:        {"write-back fails", 0.7},
	unbuildable:           {"request cannot be built", 0.05},
}

// drawScenario turns only some faults on in each run, so that frequent ones do not mask the rest.
func (w *world) drawScenario(mix Mix) {
	w.policy = rules.Policy{
		Contract:         rules.Contract{Mode: mix.Mode, CreateTimeout: pick(w, 2*time.Second, 30*time.Second)},
		RetryInitial:     pick(w, time.Second, 10*time.Second),
		RetryMax:         pick(w, time.Minute, 5*time.Minute),
		ReviewAfter:      pick(w, hastyReview, 3*time.Hour, 3*time.Hour, 3*time.Hour),
		CancelOnDeadline: w.chance(0.5),
	}
	if mix.Mode != rules.ModeNone {
		w.policy.Window = pick(w, 2*time.Minute, 5*time.Minute, time.Hour)
	}
	if mix.Lookup {
		w.policy.LookupTimeout = pick(w, 2*time.Second, 30*time.Second)
	}
	if mix.Cancel {
		w.policy.CancelTimeout = pick(w, 2*time.Second, 30*time.Second)
	}
	if mix.KnownLag {
		w.policy.MaxLag = pick(w, 5*time.Second, 30*time.Second, 2*time.Minute)
	}

	w.habits = habits{
		LookupNeedsRef: w.chance(0.15), ReplaysRefusals: mix.Mode == rules.ModeReplay && w.chance(0.5),
		ListsRefusals: w.chance(0.5), ReplaysErrors: w.chance(0.1), PurgesCancelled: w.chance(0.5),
		ForgetsCancelledKey: w.chance(0.5), RefusesSecondCancel: w.chance(0.5),
		SoldOut: pick(w, 0, 0.1, 0.5), Deferred: pick(w, 0, 0, 0.5), KeepsBookings: pick(w, 0, 0, 0.5),
	}

	w.faultsEnd = start.Add(pick(w, time.Minute, 5*time.Minute, 20*time.Minute))
	for kind := range w.rates {
		if w.chance(0.5) {
			w.rates[kind] = faults[kind].most * pick(w, 0.3, 1)
		}
	}
}

// hastyReview is a ReviewAfter that faults alone can outlast.
const hastyReview = 4 * time.Minute

// longestFault bounds each stall, outage and lag that no contract bounds.
const longestFault = 8 * time.Minute

func (w *world) strikes(r *reservation, kind fault) bool {
	if w.rates[kind] == 0 || !w.now.Before(w.faultsEnd) || !w.chance(w.rates[kind]) {
		return false
	}
	w.result.Faults++
	w.log(r, "fault: ", faults[kind].name)
	return true
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// upTo returns a time in [0, most]. Each order of magnitude is likely, and so is the very end.
func (w *world) upTo(most time.Duration) time.Duration {
	share := pick(w, 1, w.random.Float64(), w.random.Float64(), math.Exp2(-10*w.random.Float64()))
	return time.Duration(share * float64(max(most, 0))).Truncate(time.Millisecond)
}

// duringFaults returns a moment of the first act.
func (w *world) duringFaults() time.Time {
	return start.Add(w.upTo(w.faultsEnd.Sub(start)))
}

func pick[T any](w *world, choices ...T) T {
	return choices[w.random.IntN(len(choices))]
}
