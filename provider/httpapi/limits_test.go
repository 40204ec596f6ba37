package httpapi_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/httpapi"
)

var callsAtOnce = flag.Int("calls", 1, "how many calls at once meet each answer that is at or past a limit")

// atOnce checks the outcome and detail of concurrent creates.
func atOnce(t *testing.T, settings string, handler http.HandlerFunc, outcome provider.Outcome, detail string) {
	api := newAPI(t, serve(t, handler).URL, settings)
	var calls sync.WaitGroup
	for range *callsAtOnce {
		calls.Go(func() {
			answer := create(t, api)
			assert.Equal(t, outcome, answer.Outcome)
			assert.Contains(t, answer.Detail, detail)
		})
	}
	calls.Wait()
}

func ofSize(size int) string {
	const start, end = `{"id": "r", "padding": "`, `"}`
	return start + strings.Repeat("x", size-len(start)-len(end)) + end
}

func TestLimitOnAnswerSizeIsExact(t *testing.T) {
	atOnce(t, hotel, reply(http.StatusCreated, ofSize(httpapi.MaxAnswer)), provider.Confirmed, "")
	atOnce(t, hotel, reply(http.StatusCreated, ofSize(httpapi.MaxAnswer+1)), provider.Unknown, "larger than 1048576 bytes")
}

func TestLimitStopsAnEndlessStream(t *testing.T) {
	chunk := strings.Repeat(" ", 8<<10)
	atOnce(t, hotel, func(w http.ResponseWriter, r *http.Request) {
		booked(w, r)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, chunk)
		}
	}, provider.Unknown, "larger than")
}

func TestLimitStopsAGzipBomb(t *testing.T) {
	var member bytes.Buffer
	zip := gzip.NewWriter(&member)
	_, _ = zip.Write(make([]byte, 1<<20))
	_ = zip.Close()
	twoGiB := strings.Repeat(member.String(), 2048)
	atOnce(t, hotel, reply(http.StatusCreated, twoGiB, "Content-Encoding", "gzip"), provider.Unknown, "larger than")
}

func TestLimitStopsHugeHeaders(t *testing.T) {
	atOnce(t, hotel, reply(http.StatusCreated, `{"id": "r"}`, "X-Padding", strings.Repeat("x", 100<<10)), provider.Unknown, "not valid HTTP")
}

// A broad second rule shows that a limit hands no answer on to it.
func withCondition(when string) string {
	return replays + "create: {path: /r, rules: [{when: '" + when + "', then: confirmed}, {when: 'true', then: rejected}]}"
}

func TestLimitOnNestingIsExact(t *testing.T) {
	nested := func(depth int) http.HandlerFunc {
		return reply(http.StatusOK, strings.Repeat("[", depth)+`"[["`+strings.Repeat("]", depth))
	}
	atOnce(t, withCondition("size(body) == 1"), nested(128), provider.Confirmed, "")
	atOnce(t, withCondition("size(body) == 1"), nested(129), provider.Unknown, "nested more than 128 deep")
	atOnce(t, withCondition("size(body) == 1"), nested(500_000), provider.Unknown, "nested more than 128 deep")
}

func TestLimitStopsACostlyExpression(t *testing.T) {
	list := func(size int) http.HandlerFunc { return reply(http.StatusOK, "[0"+strings.Repeat(",0", size-1)+"]") }
	atOnce(t, withCondition("body.all(a, a == 0)"), list(5000), provider.Confirmed, "")
	atOnce(t, withCondition("body.all(a, body.all(b, a == b))"), list(5000), provider.Unknown, "rule 1: the expression takes more than")
	atOnce(t, withCondition("size(body) > 0"), list(500_000), provider.Confirmed, "")
}

func TestLimitOnResultKeepsTheBooking(t *testing.T) {
	body := `{"id": "r", "note": "` + strings.Repeat("x", httpapi.MaxResult) + `"}`
	atOnce(t, hotel, reply(http.StatusCreated, body), provider.Confirmed, "part of the result was left out")
}
