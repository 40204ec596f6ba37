package outbox

import "context"

// Cancel asks the relay to withdraw the reservation, or to undo it if it is booked. The reason may be
// empty. It returns the status at this moment; the relay acts once the transaction commits.
func Cancel(ctx context.Context, tx DB, provider, key, reason string) (Status, error) {
	return queryStatus(ctx, tx, "cancel", "SELECT outbox.cancel($1::text, $2::text, $3::text)", provider, key, reason)
}

// Verdict is what a person found at the provider.
type Verdict string

// The verdicts.
const (
	VerdictConfirmed Verdict = "confirmed" // the booking exists
	VerdictAbsent    Verdict = "absent"    // it does not exist, and is not to be booked
	VerdictResend    Verdict = "resend"    // it never existed: book it
	VerdictResume    Verdict = "resume"    // asserts nothing: go on under the usual rules
)

// Resolution is a verdict with its evidence.
type Resolution struct {
	Verdict Verdict
	// Note says how the person knows. It is required, and is kept in the history.
	Note string
	// ProviderRef is the provider's id for the booking. It goes only with [VerdictConfirmed].
	ProviderRef string
}

// Resolve hands the relay a verdict on a reservation that is in doubt or in review, and needs the
// level operator. It returns the status at this moment; the relay acts once the transaction commits.
func Resolve(ctx context.Context, tx DB, provider, key string, resolution Resolution) (Status, error) {
	return queryStatus(ctx, tx, "resolve", "SELECT outbox.resolve($1::text, $2::text, $3::text, $4::text, $5::text)",
		provider, key, string(resolution.Verdict), resolution.Note, resolution.ProviderRef)
}
