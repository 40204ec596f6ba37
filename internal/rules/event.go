package rules

// Event is something that happened to a reservation. Pass it by value.
type Event interface {
	apply(s *step)
}

// dispatch calls event.apply on the concrete type, which keeps the step and the event off the heap.
func dispatch(event Event, s *step) {
	switch e := event.(type) {
	case Tick:
		e.apply(s)
	case Wake:
		e.apply(s)
	case Ready:
		e.apply(s)
	case Unbuildable:
		e.apply(s)
	case Answered:
		e.apply(s)
	case Late:
		e.apply(s)
	case JobEnded:
		e.apply(s)
	case CancelRequested:
		e.apply(s)
	case Resolved:
		e.apply(s)
	case Restored:
		e.apply(s)
	default:
		panic("rules: pass an event by value")
	}
}

// Tick says only that time has passed.
type Tick struct{}

// Wake says that the reservation's job has started. A claim that it finds has no living owner.
type Wake struct{}

// Ready asks for a claim on a call that has been built. The rules grant it only if that call is
// still the next step and is due.
type Ready struct {
	Op          Operation
	Fingerprint uint64
}

// Unbuildable says that no request can be built for the next step.
type Unbuildable struct {
	Op    Operation
	Cause string
}

// Answered settles the current claim.
type Answered struct {
	Answer Answer
}

// Late is the answer to a claim that had been taken away by the time it came.
type Late struct {
	Op     Operation
	Answer Answer
}

// JobEnded says that the reservation's job is over although the reservation is not.
type JobEnded struct {
	// Removed says that it was cancelled, deleted or discarded, and did not just lose its replica.
	Removed bool
}

// CancelRequested is a call of outbox.cancel.
type CancelRequested struct {
	Reason string
}

// Resolved is a call of outbox.resolve, which has checked that the verdict fits what it read.
type Resolved struct {
	Verdict Verdict
	Ref     string
	// What resolve read. If either has moved since, the verdict rests on old facts.
	SeenVersion, SeenAttempts int
}

// Restored says that the database lost commits, so calls may have been made that it does not know of.
// It must be the first event after the loss: any other could end a reservation that was booked since.
type Restored struct{}

// Verdict is what a person states about a reservation.
type Verdict string

// The verdicts.
const (
	VerdictConfirmed Verdict = "confirmed" // it exists
	VerdictAbsent    Verdict = "absent"    // it does not exist
	VerdictResend    Verdict = "resend"    // it never existed; book it
	VerdictResume    Verdict = "resume"    // asserts nothing; go on under the usual rules
)

// Verdicts lists every verdict.
func Verdicts() []Verdict {
	return []Verdict{VerdictConfirmed, VerdictAbsent, VerdictResend, VerdictResume}
}
