package httpapi

import (
	"crypto/sha512"
	"encoding/base32"
	"errors"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/outbox-relay/outbox-relay/provider"
)

const (
	minKeyLength = 16 // 80 bits, so that two keys do not collide by chance
	uuidLength   = 36
)

func (k Idempotency) check() error {
	at := setting{"idempotency"}
	switch {
	case k.Mode == "":
		return at.errorf("mode is required, because sending a key does not make an API idempotent: " +
			"write idempotency: {mode: replay, window: 24h} if its documentation promises that, or {mode: none}")
	case k.Mode != provider.ModeReplay && k.Mode != provider.ModeReject && k.Mode != provider.ModeNone:
		return at.at("mode").errorf("%q is not replay, reject or none", k.Mode)
	case k.Mode != provider.ModeNone && k.Window == 0:
		return at.errorf("window is required: how long the provider remembers a key, as in idempotency: {window: 24h}")
	case k.Header != "" && !httpguts.ValidHeaderFieldName(k.Header):
		return at.at("header").errorf("%q is not a header name", k.Header)
	case k.Format != "" && k.Format != "uuid":
		return at.at("format").errorf("%q is not uuid, the only format", k.Format)
	case k.MaxLength != 0 && k.MaxLength < minKeyLength:
		return at.at("max_length").errorf("must be at least %d: shorter keys would collide", minKeyLength)
	case k.MaxLength != 0 && k.MaxLength < uuidLength && k.Format != "":
		return at.at("max_length").errorf("a UUID has %d characters", uuidLength)
	}
	return nil
}

// format gives a key the form that the provider wants. Stored keys depend on it never changing.
func (k Idempotency) format(key string) string {
	switch {
	case k.Format != "" && (len(key) != uuidLength || uuid.Validate(key) != nil):
		return uuid.NewSHA1(uuid.NameSpaceOID, []byte(key)).String()
	case k.MaxLength != 0 && len(key) > k.MaxLength:
		sum := sha512.Sum512([]byte(key))
		hashed := base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:])
		return strings.ToLower(hashed[:min(k.MaxLength, len(hashed))])
	}
	return key
}

func (k Idempotency) headerValue(key string) (string, error) {
	if key == "" {
		return "", errors.New("the idempotency key is empty")
	}
	if !k.Quoted {
		return key, checkHeaderValue(key)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("a quoted key must be printable ASCII")
	}
	if strings.ContainsAny(key, `"\`) {
		return strconv.Quote(key), nil
	}
	return `"` + key + `"`, nil
}
