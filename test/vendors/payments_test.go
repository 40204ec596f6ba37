package vendors_test

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
)

func ietf(s *standIn) {
	s.handle("POST /reservations", func(r request) reply {
		key := r.Header.Get("Idempotency-Key")
		assert.Regexp(s.t, `^"[^"]+"$`, key)
		if s.knows(key) && s.firstTime("in flight") {
			return answer(409, object{"id": "error-7", "title": "A request is outstanding for this Idempotency-Key"})
		}
		return s.once(key, func() reply { return answer(201, object{"id": s.book("", booked)}) })
	})
}

// stripe charges and then replays a 500, so only its search, which lags, can settle the payment.
// Its refund stays pending until it has been looked at twice.
func stripe(s *standIn) {
	var refunds []object
	intent := func(b *booking) object {
		if len(refunds) > 0 && !s.firstTime("pending refund") {
			s.cancel(b.id)
			refunds = []object{{"status": "succeeded"}}
		}
		return object{"id": b.id, "status": "succeeded", "latest_charge": object{"refunded": len(refunds) > 0, "refunds": object{"data": refunds}}}
	}
	s.handle("POST /v1/payment_intents", func(r request) reply {
		assert.Equal(s.t, "2000 true Ada", r.PostFormValue("amount")+" "+r.PostFormValue("confirm")+" "+r.PostFormValue("shipping[name]"))
		key := r.Header.Get("Idempotency-Key")
		if s.knows(key) {
			s.firstTime("replayed 500")
		}
		return s.once(key, func() reply {
			s.book("metadata['outbox_id']:'"+r.PostFormValue("metadata[outbox_id]")+"'", booked)
			return reply{500, object{"error": object{"type": "api_error"}}, http.Header{"Stripe-Should-Retry": {"false"}}}
		})
	})
	s.handle("GET /v1/payment_intents/search", func(r request) reply {
		if b := s.find(r.FormValue("query")); b != nil && s.happened["replayed 500"] {
			return answer(200, object{"data": []object{{"id": b.id, "status": "requires_confirmation"}}})
		}
		return answer(200, object{"data": []object{}})
	})
	s.handle("GET /v1/payment_intents/{id}", func(r request) reply {
		assert.Equal(s.t, "latest_charge.refunds", r.FormValue("expand[0]"))
		return answer(200, intent(s.find(r.PathValue("id"))))
	})
	s.handle("POST /v1/refunds", func(r request) reply {
		return s.once(r.Header.Get("Idempotency-Key"), func() reply {
			assert.NotNil(s.t, s.find(r.PostFormValue("payment_intent")))
			refunds = []object{{"id": "re_1", "status": "pending"}}
			return answer(200, refunds[0])
		})
	})
}

func adyen(s *standIn) {
	s.authorized = func(r *http.Request) bool { return r.Header.Get("X-API-Key") == apiKey }
	s.handle("POST /v71/payments", func(r request) reply {
		key := r.Header.Get("Idempotency-Key")
		assert.LessOrEqual(s.t, len(key), 64)
		switch {
		case s.knows(key) && s.firstTime("704"):
			return answer(422, object{"errorCode": "704", "message": "request already processed or in progress"})
		case s.knows(key) && s.firstTime("transient"):
			return reply{500, object{"errorCode": "703"}, http.Header{"Transient-Error": {"true"}}}
		}
		return s.once(key, func() reply {
			return answer(200, object{"pspReference": s.book(r.field("reference"), booked), "resultCode": "Authorised"})
		})
	})
	s.handle("POST /v71/cancels", func(r request) reply {
		return s.once(r.Header.Get("Idempotency-Key"), func() reply {
			s.cancel(r.field("paymentReference"))
			return answer(201, object{"pspReference": "modification-1", "status": "received"})
		})
	})
}

func paypal(s *standIn) {
	s.issueTokens("/v1/oauth2/token")
	post := func(pattern string, do func(request) object) {
		s.handle("POST "+pattern, func(r request) reply {
			key, status := r.Header.Get("PayPal-Request-Id"), 201
			assert.LessOrEqual(s.t, len(key), 108)
			if s.knows(key) {
				status = 200
			}
			return answer(status, s.once(key, func() reply { return answer(201, do(r)) }).body)
		})
	}
	post("/v2/checkout/orders", func(request) object {
		captures := []object{{"id": "capture-1", "status": "COMPLETED"}}
		return object{"id": s.book("capture-1", booked), "purchase_units": []object{{"payments": object{"captures": captures}}}}
	})
	post("/v2/payments/captures/{id}/refund", func(r request) object {
		assert.True(s.t, strings.HasPrefix(r.PathValue("id"), "capture-"))
		s.cancel(r.PathValue("id"))
		return object{"id": "refund-1", "status": "COMPLETED"}
	})
}

// toss throttles the first create with 403.
func toss(s *standIn) {
	s.authorized = func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return user == apiKey && password == ""
	}
	throttled := answer(403, object{"code": "FORBIDDEN_CONSECUTIVE_REQUEST"})
	payment := func(b *booking) reply {
		return answer(200, object{"paymentKey": b.id, "status": b.spell("DONE", "CANCELED")})
	}
	s.handle("POST /v1/billing/card-1", func(r request) reply {
		if s.firstTime("403") {
			return throttled
		}
		return s.once(r.Header.Get("Idempotency-Key"), func() reply { return payment(s.find(s.book(r.field("orderId"), booked))) })
	})
	s.handle("GET /v1/payments/orders/{order}", func(r request) reply {
		if b := s.find(r.PathValue("order")); b != nil {
			return payment(b)
		}
		return answer(404, object{"code": "NOT_FOUND_PAYMENT"})
	})
	s.handle("POST /v1/payments/{id}/cancel", func(r request) reply {
		assert.NotEmpty(s.t, r.field("cancelReason"))
		s.cancel(r.PathValue("id"))
		return payment(s.find(r.PathValue("id")))
	})
}
