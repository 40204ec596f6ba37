// Package simulation runs the real rules against a modelled provider, network, database and clock,
// and judges them by the provider's own ledger. A run depends on its seed alone.
//
// A run has three acts. Faults, cancels and verdicts strike at random. Then they stop, and every
// reservation must come to rest by itself. Then a person answers each review, and all must be final.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// Relay holds the parts of the modelled relay that a test replaces to plant a bug.
type Relay struct {
	Decide func(*rules.Policy, rules.Record, rules.Event, time.Time, float64) rules.Decision
	// Key returns the idempotency key of a create.
	Key func(*rules.Record) int
	// MaySave reports whether a job that loaded one fencing token may save over another.
	MaySave func(loaded, stored int) bool
	// MaySend reports whether a claimed call may still be written.
	MaySend func(now, sendBy time.Time) bool
	// StaysOwed reports whether a write-back must be tried again.
	StaysOwed func(failed bool) bool
}

// Correct returns the relay as it is designed.
func Correct() Relay {
	return Relay{
		Decide:    rules.Decide,
		Key:       func(*rules.Record) int { return 0 },
		MaySave:   func(loaded, stored int) bool { return loaded == stored },
		MaySend:   time.Time.Before,
		StaysOwed: func(failed bool) bool { return failed },
	}
}

// Result is what happened in one run.
type Result struct {
	Mix           Mix
	Calls, Faults int
	// Rested holds each reservation as it came to rest by itself, before the last act.
	Rested []rules.Record
	// Broken is the first promise that was broken, or nil.
	Broken *Violation
}

// Violation is a broken promise.
type Violation struct {
	Seed    uint64
	Promise Promise
	Key     string
	Detail  string
}

func (v *Violation) String() string {
	return fmt.Sprintf("seed %d breaks %q for %s: %s", v.Seed, v.Promise, v.Key, v.Detail)
}

// Run plays the run that a seed names.
func Run(relay Relay, seed uint64) Result {
	w := newWorld(relay, seed)
	w.play()
	return w.result
}

// Trace plays a run again and returns its setting and its last lines. If a promise is broken, they
// are the lines about that reservation.
func Trace(relay Relay, seed uint64, lines int) string {
	w := newWorld(relay, seed)
	w.tracing = true
	w.play()

	var story []string
	for _, line := range w.trace {
		if w.result.Broken == nil || line.key == w.result.Broken.Key {
			story = append(story, line.text)
		}
	}
	story = story[max(len(story)-lines, 0):]
	return fmt.Sprintf("%+v\n%+v\n%s", w.policy, w.habits, strings.Join(story, "\n"))
}

type world struct {
	clock
	scenario
	relay        Relay
	seed         uint64
	random       *rand.Rand
	reservations []*reservation

	ids       int       // the last job id, token or provider's ref handed out
	downUntil time.Time // no replica runs before it
	epoch     int       // grows when every replica is stopped
	changedAt time.Time // the last change of a status or of the provider's ledger

	result  Result
	tracing bool
	trace   []traceLine
}

type traceLine struct{ key, text string }

// reservation is one key, as each party knows it.
type reservation struct {
	key string
	row
	ledger
	witness
	head        *reservation // the one before it with its ordering key
	fingerprint uint64       // of the create that the configuration builds now
	fetched     int          // the job that was started last
	regretted   bool         // the service cancels it as soon as it is CONFIRMED
}

func newWorld(relay Relay, seed uint64) *world {
	w := &world{relay: relay, seed: seed, random: rand.New(rand.NewPCG(seed, seed^0x9e3779b97f4a7c15))}
	w.now = start
	w.result.Mix = Mixes[seed%uint64(len(Mixes))]
	w.drawScenario(w.result.Mix)
	return w
}

func (w *world) play() {
	w.enqueueAll()
	w.scheduleDisasters()

	// Long enough for the last stall, lag and backoff to end, and for a lookup to follow.
	const calmFor = 20 * time.Minute
	// A reservation can be open twice over: to book it, and to cancel it.
	giveUpAt := w.faultsEnd.Add(time.Hour + 2*time.Duration(len(w.reservations))*w.policy.ReviewAfter)
	w.runUntil(w.faultsEnd.Add(calmFor))
	for w.intact() && (w.restless() != nil || w.now.Before(w.changedAt.Add(calmFor))) && w.now.Before(giveUpAt) {
		w.runUntil(w.now.Add(calmFor / 2))
	}
	for _, r := range w.reservations {
		w.checkRested(r)
		w.result.Rested = append(w.result.Rested, r.record)
	}

	for range 6 * len(w.reservations) {
		if w.intact() && w.answerReviews() {
			w.runUntil(w.now.Add(calmFor / 2))
		}
	}
	for _, r := range w.reservations {
		w.checkFinal(r)
	}
}

// runUntil lets time pass. Work that never lets it pass is a broken promise too.
func (w *world) runUntil(end time.Time) {
	const mostSteps = 50_000
	for steps := 0; w.intact() && w.step(end); steps++ {
		if steps == mostSteps {
			w.fail(w.reservations[0], Settles, "the relay spins without waiting")
		}
	}
}

func (w *world) intact() bool { return w.result.Broken == nil }

func (w *world) fail(r *reservation, promise Promise, detail string) {
	if w.intact() {
		w.log(r, "BROKEN: ", detail)
		w.result.Broken = &Violation{Seed: w.seed, Promise: promise, Key: r.key, Detail: detail}
	}
}

func (w *world) log(r *reservation, words ...string) {
	if w.tracing && w.intact() {
		text := fmt.Sprintf("%12s %s %s", w.now.Sub(start), r.key, strings.Join(words, ""))
		w.trace = append(w.trace, traceLine{r.key, text})
	}
}

func (w *world) newID() int {
	w.ids++
	return w.ids
}
