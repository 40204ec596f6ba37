package gate

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// kind is what a worker waits to do.
type kind struct {
	op      rules.Operation
	canWait bool
}

var (
	firstCall = kind{rules.Create, true}
	repeat    = kind{op: rules.Create}
	lookup    = kind{op: rules.Lookup}
	cancel    = kind{op: rules.Cancel}
	inReview  = kind{rules.Lookup, true}
	kinds     = []kind{inReview, firstCall, repeat, lookup, cancel}
)

// worker is one call of Enter. Its fields are settled after synctest.Wait.
type worker struct {
	kind
	admitted atomic.Bool
	pass     Pass
	err      error
	giveUp   context.CancelCauseFunc
}

func arrive(t *testing.T, g *Gate, k kind) *worker {
	ctx, giveUp := context.WithCancelCause(t.Context())
	w := &worker{kind: k, giveUp: giveUp}
	go func() {
		w.pass, w.err = g.Enter(ctx, k.op, k.canWait)
		w.admitted.Store(w.err == nil)
	}()
	synctest.Wait()
	return w
}

func (w *worker) leave(t *testing.T, g *Gate, outcome rules.Outcome) {
	t.Helper()
	require.True(t, w.admitted.Load(), "it has no pass")
	g.Leave(w.pass, outcome)
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestFollowUpsGoBeforeFirstCallsAndEachLineKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 20, false)
		turns := []*worker{arrive(t, g, firstCall)}
		for _, k := range kinds {
			line := []*worker{arrive(t, g, k), arrive(t, g, k)}
			turns = append(turns[:1:1], append(line, turns[1:]...)...)
		}
		for i, w := range turns {
			for _, later := range turns[i+1:] {
				require.False(t, later.admitted.Load())
			}
			w.leave(t, g, rules.OutcomeConfirmed)
		}
	})
}

func TestAWorkerThatGivesUpTakesNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 20, false)
		calling, quitter, next := arrive(t, g, firstCall), arrive(t, g, firstCall), arrive(t, g, firstCall)
		cause := errors.New("its job was cancelled")
		quitter.giveUp(cause)
		synctest.Wait()
		require.ErrorIs(t, quitter.err, cause)
		calling.leave(t, g, rules.OutcomeConfirmed)
		require.True(t, next.admitted.Load())
	})
}

func TestAPauseHoldsEveryKindOfCallUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(10, 20, false)
		g.SetPaused(true)
		var workers []*worker
		for _, k := range kinds {
			workers = append(workers, arrive(t, g, k))
		}
		for _, paused := range []bool{true, false} {
			g.SetPaused(paused)
			pass(time.Hour)
			for _, w := range workers {
				require.Equal(t, !paused, w.admitted.Load())
			}
		}
	})
}

func TestAClosedGateTurnsEveryoneAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 20, false)
		calling, waiting := arrive(t, g, firstCall), arrive(t, g, lookup)
		g.Close()
		calling.leave(t, g, rules.OutcomeConfirmed)
		require.ErrorIs(t, waiting.err, ErrClosed)
		require.ErrorIs(t, arrive(t, g, cancel).err, ErrClosed)
	})
}
