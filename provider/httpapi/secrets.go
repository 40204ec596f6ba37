package httpapi

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

const masked = "[secret]"

// secrecy is how sure it is that a value is a secret.
type secrecy int

const (
	private      secrecy = iota // from the environment or a file, for a path, query or body
	confidential                // from the environment or a file, for a header
	credential                  // known to be a credential
)

// Shorter values, such as a region or a password of "x", turn up in text by chance.
const (
	minPrivateLength    = 8
	minCredentialLength = 4
	minLengthWithinRef  = 16
)

var credentialName = regexp.MustCompile(`(?i)auth|key|token|secret|pass|signature|cookie|credential`)

// credentialIn returns a header's value without its scheme, such as "Bearer".
func credentialIn(value string) string { return value[strings.IndexByte(value, ' ')+1:] }

type secret struct {
	kind  secrecy
	value func() string
}

// secrets is the values that must not be stored or shown, whoever repeats them.
type secrets []secret

func (s *secrets) add(kind secrecy, values ...func() string) {
	for _, value := range values {
		*s = append(*s, secret{kind, value})
	}
}

// mask hides each secret and each of the extra credentials, also where it is encoded.
func (s secrets) mask(text string, extra ...string) string {
	var found []string
	look := func(value string, minLength int) {
		if len(value) < minLength || len(value) > len(text) {
			return
		}
		for _, form := range encodings(value) {
			if strings.Contains(text, form) {
				found = append(found, form)
			}
		}
	}
	for _, secret := range s {
		if secret.kind == credential {
			look(secret.value(), minCredentialLength)
		} else {
			look(secret.value(), minPrivateLength)
		}
	}
	for _, value := range extra {
		look(value, minPrivateLength)
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range found {
		text = strings.ReplaceAll(text, value, masked)
	}
	return text
}

// encodings returns the ways in which a URL, JSON or XML spells a value.
func encodings(value string) []string {
	inQuery := url.QueryEscape(value)
	if inQuery == value {
		return []string{value}
	}
	inXML, _ := escapeXML(value)
	inJSON, quoted := string(expr.AppendString(nil, value)), strconv.Quote(value)
	inJSON, quoted = inJSON[1:len(inJSON)-1], quoted[1:len(quoted)-1]
	return []string{value, inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(value), inXML, inJSON, quoted, strings.ReplaceAll(quoted, "/", `\/`)}
}

// reveals reports whether a ref gives a credential away. An account's name may well be part of a ref.
func (s secrets) reveals(ref string, extra []string) bool {
	holds := func(value string) bool {
		return len(value) >= minPrivateLength && ref == value || len(value) >= minLengthWithinRef && strings.Contains(ref, value)
	}
	return slices.ContainsFunc(extra, holds) ||
		slices.ContainsFunc(s, func(secret secret) bool { return secret.kind != private && holds(secret.value()) })
}

// detail makes text fit to be stored and shown: no secret, one line, and at most MaxDetail bytes.
func (c *call) detail(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, c.api.secrets.mask(text, c.credentials...))
	if len(text) > MaxDetail {
		return strings.ToValidUTF8(text[:MaxDetail-len("…")], "") + "…"
	}
	return text
}
