package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/outbox-relay/outbox-relay/internal/rules"
)

const (
	sampleSize = 20
	// Small enough that a transaction is short, and large enough that commits cost little.
	chunkSize = 100
)

// Plan is what a bulk action would do.
type Plan struct {
	Targets  []Target             // the matches that the action fits, oldest first
	ByStatus map[rules.Status]int // of the targets
	Sample   []Reservation        // the first few targets
	Unfit    int                  // matches that the action does not fit, and leaves alone
}

// Add puts a match in the plan, if the action fits it.
func (p *Plan) Add(action Action, r Reservation) {
	if !action.Fits(r) {
		p.Unfit++
		return
	}
	if p.ByStatus == nil {
		p.ByStatus = map[rules.Status]int{}
	}
	p.ByStatus[r.Status]++
	p.Targets = append(p.Targets, r.Target())
	if len(p.Sample) < sampleSize {
		p.Sample = append(p.Sample, r)
	}
}

// Preview plans an action on all that match the filter, and changes nothing.
func (s *Service) Preview(ctx context.Context, action Action, filter Filter) (Plan, error) {
	if err := action.checkVerdict(); err != nil {
		return Plan{}, err
	}
	var plan Plan
	for reservation, err := range s.All(ctx, filter, Paging{OldestFirst: true, Size: 2000}) {
		if err != nil {
			return Plan{}, err
		}
		plan.Add(action, reservation)
	}
	return plan, nil
}

// Result is what became of one target.
type Result struct {
	Target
	Status rules.Status // when the request was accepted
	Err    error        // a *Refusal, or nil
}

// Apply submits the action for each target, in order, and reports each result as it becomes
// durable. A target that is refused holds up no other. Apply returns an error only if it cannot go
// on; what it has reported by then stands.
func (s *Service) Apply(ctx context.Context, action Action, targets []Target, report func(Result)) error {
	if err := action.checkVerdict(); err != nil {
		return err
	}
	if action.Ref != "" && len(targets) > 1 {
		return &Refusal{ErrInvalid, "one provider's id cannot name several bookings", "Resolve them one at a time."}
	}
	for chunk := range slices.Chunk(targets, chunkSize) {
		if err := s.applyChunk(ctx, action, chunk, report); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) applyChunk(ctx context.Context, action Action, chunk []Target, report func(Result)) error {
	results, err := s.submit(ctx, action, chunk)
	aboutOneTarget := errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnfit) || errors.Is(err, ErrNotYet)
	switch {
	case err == nil:
		for _, result := range results {
			report(result)
		}
	case !aboutOneTarget:
		return err
	case len(chunk) == 1:
		report(Result{Target: chunk[0], Err: err})
	default:
		for one := range slices.Chunk(chunk, 1) {
			if err := s.applyChunk(ctx, action, one, report); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a Action) checkVerdict() error {
	if a.Verdict == "" || slices.Contains(rules.Verdicts(), a.Verdict) {
		return nil
	}
	return &Refusal{ErrInvalid, fmt.Sprintf("unknown verdict %q", a.Verdict), fmt.Sprintf("Use one of %v.", rules.Verdicts())}
}
