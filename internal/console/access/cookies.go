package access

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gorilla/securecookie"
)

// cookies keeps values in the browser, signed and encrypted, so that any replica can read them.
type cookies[T any] struct {
	codec    *securecookie.SecureCookie
	lifetime int
	secure   bool
}

func newCookies[T any](key []byte, lifetime time.Duration, secure bool) cookies[T] {
	seconds := int(lifetime.Seconds())
	return cookies[T]{securecookie.New(key[:32], key[32:]).MaxAge(seconds), seconds, secure}
}

func (c cookies[T]) fullName(name string) string {
	if c.secure {
		return "__Host-outbox-" + name // which a sibling domain cannot set
	}
	return "outbox-" + name
}

func (c cookies[T]) get(r *http.Request, name string) (value T, ok bool) {
	cookie, err := r.Cookie(c.fullName(name))
	ok = err == nil && c.codec.Decode(name, cookie.Value, &value) == nil
	return value, ok
}

func (c cookies[T]) set(w http.ResponseWriter, name string, value T) error {
	sealed, err := c.codec.Encode(name, value)
	if err != nil {
		return fmt.Errorf("seal a cookie: %w", err)
	}
	c.write(w, name, sealed, c.lifetime)
	return nil
}

func (c cookies[T]) clear(w http.ResponseWriter, name string) { c.write(w, name, "", -1) }

func (c cookies[T]) write(w http.ResponseWriter, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure whenever the console is reached by https
		Name: c.fullName(name), Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: c.secure, SameSite: http.SameSiteLaxMode,
	})
}
