package console

import (
	"strings"

	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

// wording is how an action is put to the person who chooses it.
type wording struct{ Label, Effect string }

func wordingOf(verdict rules.Verdict) wording {
	switch verdict {
	case rules.VerdictConfirmed:
		return wording{"It exists", "You saw the booking at the provider. It is recorded as CONFIRMED. A cancel that has failed is given up."}
	case rules.VerdictAbsent:
		return wording{"It does not exist", "You saw that the provider holds nothing. It ends without a booking, and nothing more is sent."}
	case rules.VerdictResend:
		return wording{"It never existed: book it", "The relay sends it again. If you are wrong, it may be booked twice."}
	case rules.VerdictResume:
		return wording{"Let the relay go on", "You assert nothing. The relay tries again as far as its rules allow."}
	}
	return wording{"Cancel", "What is not yet booked is withdrawn. What is booked is cancelled at the provider."}
}

func eventTitle(e ops.Event) string {
	switch e.Operation {
	case "enqueue":
		return "Enqueued"
	case "create", "lookup", "cancel":
		return sentence(e.Operation) + " call"
	case "cancel_request":
		return "Cancel requested"
	case "resolve":
		return "Verdict"
	case "review":
		return "Sent to review"
	}
	return sentence(strings.ReplaceAll(e.Operation, "_", " "))
}
