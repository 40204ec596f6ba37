package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/outbox-relay/outbox-relay/internal/console/access"
	"github.com/outbox-relay/outbox-relay/internal/ops"
	"github.com/outbox-relay/outbox-relay/internal/rules"
)

var functions = template.FuncMap{
	"number":         humanize.Comma,
	"count":          func(n int) string { return humanize.Comma(int64(n)) },
	"duration":       duration,
	"milliseconds":   func(n int) string { return duration(time.Duration(n) * time.Millisecond) },
	"relative":       relative,
	"words":          func(code string) string { return strings.ReplaceAll(code, "_", " ") },
	"sentence":       sentence,
	"json":           indented,
	"join":           strings.Join,
	"statuses":       rules.Statuses,
	"verdicts":       rules.Verdicts,
	"cancellable":    ops.Action{}.Fits,
	"wording":        wordingOf,
	"eventTitle":     eventTitle,
	"reservationURL": reservationURL,
	"signOutPath":    func() string { return access.SignOutPath },
}

func reservationURL(provider, key string) string {
	// In a path, keys such as ".." would be rewritten on the way.
	return "/reservation?" + url.Values{"provider": {provider}, "key": {key}}.Encode()
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

func relative(t time.Time) string {
	switch since := time.Since(t).Truncate(time.Second); {
	case since > 0:
		return duration(since) + " ago"
	case since < 0:
		return "in " + duration(-since)
	}
	return "just now"
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// indented lays out JSON with every digit kept. It returns "" for null.
func indented(raw json.RawMessage) (string, error) {
	const most = 64 << 10
	if len(raw) > most {
		return strings.ToValidUTF8(string(raw[:most]), "") + "\n… cut here: \"outbox-relay show --json\" prints it all", nil
	}
	if len(raw) == 0 || string(raw) == "null" {
		return "", nil
	}
	var out bytes.Buffer
	err := json.Indent(&out, raw, "", "  ")
	return out.String(), err
}
