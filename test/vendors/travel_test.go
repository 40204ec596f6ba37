package vendors_test

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
)

func square(s *standIn) {
	s.handle("POST /v2/bookings", func(r request) reply {
		assert.Equal(s.t, "L1", r.field("booking.location_id"))
		return s.once(r.field("idempotency_key"), func() reply {
			return answer(200, object{"booking": object{"id": s.book("", booked), "status": "ACCEPTED"}})
		})
	})
	s.handle("POST /v2/bookings/{id}/cancel", func(r request) reply {
		return s.once(r.field("idempotency_key"), func() reply {
			s.cancel(r.PathValue("id"))
			return answer(200, object{"booking": object{"status": "CANCELLED_BY_CUSTOMER"}})
		})
	})
}

// octo answers 400 to everything that goes wrong, and refuses a uuid that it knows.
func octo(s *standIn) {
	s.authorized = func(r *http.Request) bool {
		return r.Header.Get("Authorization") == "Bearer "+apiKey && r.Header["Octo-Capabilities"] != nil
	}
	badUUID := answer(400, object{"error": "INVALID_BOOKING_UUID"})
	s.handle("POST /octo/bookings", func(r request) reply {
		id := r.field("uuid")
		switch {
		case s.firstTime("internal error"):
			return answer(400, object{"error": "INTERNAL_SERVER_ERROR"})
		case uuid.Validate(id) != nil || s.find(id) != nil:
			return badUUID
		}
		s.bookings = append(s.bookings, booking{id: id, state: held})
		return answer(200, object{"uuid": id, "status": "ON_HOLD"})
	})
	for pattern, state := range map[string]string{"GET /octo/bookings/{id}": "", "POST /octo/bookings/{id}/confirm": booked, "POST /octo/bookings/{id}/cancel": cancelled} {
		s.handle(pattern, func(r request) reply {
			b := s.find(r.PathValue("id"))
			if b == nil {
				return badUUID
			}
			assert.Equal(s.t, state == booked, r.field("contact.fullName") == "Ada")
			if state != "" {
				b.state = state
			}
			return answer(200, object{"uuid": b.id, "status": map[string]string{held: "ON_HOLD", booked: "CONFIRMED", cancelled: "CANCELLED"}[b.state]})
		})
	}
}

// signedRecently reports whether a signature is that of a second within the last minute.
func signedRecently(signature string, sign func(second int64) string) bool {
	for age := range int64(60) {
		if signature == sign(time.Now().Unix()-age) {
			return true
		}
	}
	return false
}

// expedia shows a booking only after it has refused a duplicate of it.
func expedia(s *standIn) {
	s.authorized = func(r *http.Request) bool {
		return signedRecently(r.Header.Get("Authorization"), func(second int64) string {
			return fmt.Sprintf("EAN APIKey=%s,Signature=%x,timestamp=%d", apiKey, sha512.Sum512(fmt.Append(nil, apiKey+apiSecret, second)), second)
		})
	}
	s.handle("POST /v3/itineraries", func(r request) reply {
		reference := r.field("affiliate_reference_id")
		assert.Regexp(s.t, `^.{3,28}$`, reference)
		if s.find(reference+" "+r.field("email")) != nil {
			s.firstTime("duplicate")
			return answer(400, object{"type": "invalid_input", "errors": []object{{"type": "duplicate_itinerary"}}})
		}
		return answer(201, object{"itinerary_id": s.book(reference+" "+r.field("email"), booked)})
	})
	s.handle("GET /v3/itineraries", func(r request) reply {
		b := s.find(r.FormValue("affiliate_reference_id") + " " + r.FormValue("email"))
		if b == nil || !s.happened["duplicate"] {
			return answer(404, object{"type": "resource_not_found"})
		}
		links := object{"cancel": object{"href": "/v3/itineraries/" + b.id + "/rooms/r1?token=T1"}}
		return answer(200, []object{{"itinerary_id": b.id, "rooms": []object{{"id": "r1", "status": b.spell("booked", "canceled"), "links": links}}}})
	})
	s.handle("DELETE /v3/itineraries/{id}/rooms/r1", func(r request) reply {
		assert.Equal(s.t, "T1", r.FormValue("token"))
		s.cancel(r.PathValue("id"))
		return answer(204, nil)
	})
}

// duffel books for every create, and its list lags.
func duffel(s *standIn) {
	s.handle("POST /air/orders", func(r request) reply {
		s.book(r.field("data.selected_offers.0")+" "+r.field("data.metadata.outbox_key"), booked)
		return answer(202, object{"data": object{"message": "The booking is being confirmed"}})
	})
	s.handle("GET /air/orders", func(r request) reply {
		orders := []object{}
		for _, b := range s.bookings {
			if key, found := strings.CutPrefix(b.reference, r.FormValue("offer_id")+" "); found && !s.firstTime("lag") {
				order := object{"id": b.id, "metadata": object{"outbox_key": key}, "cancelled_at": nil}
				if b.state == cancelled {
					order["cancelled_at"] = time.Now()
				}
				orders = append(orders, order)
			}
		}
		return answer(200, object{"data": orders})
	})
	s.handle("POST /air/order_cancellations", func(r request) reply {
		return answer(201, object{"data": object{"id": "ore_" + r.field("data.order_id")}})
	})
	s.handle("POST /air/order_cancellations/{id}/actions/confirm", func(r request) reply {
		s.cancel(strings.TrimPrefix(r.PathValue("id"), "ore_"))
		return answer(200, object{"data": object{"confirmed_at": time.Now()}})
	})
}

func hotelbeds(s *standIn) {
	s.authorized = func(r *http.Request) bool {
		return len(r.TLS.PeerCertificates) == 1 && r.Header.Get("Api-key") == apiKey && signedRecently(r.Header.Get("X-Signature"), func(second int64) string {
			return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, apiKey+apiSecret, second)))
		})
	}
	view := func(b *booking) object { return object{"reference": b.id, "status": b.spell("CONFIRMED", "CANCELLED")} }
	s.handle("POST /hotel-api/1.0/bookings", func(r request) reply {
		assert.Regexp(s.t, `^.{1,20}$`, r.field("clientReference"))
		return answer(200, object{"booking": view(s.find(s.book(r.field("clientReference"), booked)))})
	})
	s.handle("GET /hotel-api/1.0/bookings", func(r request) reply {
		if b := s.find(r.FormValue("clientReference")); b != nil {
			return answer(200, object{"bookings": object{"total": 1, "bookings": []object{view(b)}}})
		}
		return answer(200, object{"bookings": object{"total": 0}})
	})
	s.handle("DELETE /hotel-api/1.0/bookings/{id}", func(r request) reply {
		s.cancel(r.PathValue("id"))
		return answer(200, object{"booking": view(s.find(r.PathValue("id")))})
	})
}

func amadeus(s *standIn) {
	s.issueTokens("/v1/security/oauth2/token")
	s.handle("POST /v1/booking/flight-orders", func(request) reply {
		return answer(201, object{"data": object{"id": s.book("", booked)}})
	})
	s.handle("DELETE /v1/booking/flight-orders/{id}", func(r request) reply {
		if !slices.Contains(s.bookings, booking{id: r.PathValue("id"), state: booked}) {
			return answer(404, nil)
		}
		s.cancel(r.PathValue("id"))
		return answer(204, nil)
	})
}
