providers:
  square:
    base_url: https://connect.squareupsandbox.com
    auth: {bearer: "${env.API_KEY}"}
    # Square does not say how long it keeps a key, so the window is short.
    idempotency: {mode: replay, window: 1h, max_length: 255}
    create:
      path: /v2/bookings
      json: {idempotency_key: "${idempotency_key}", booking: "${payload}"}
      ref: body.booking.id
      rules:
        - {when: 'status in [200, 201] && body.booking.status == "ACCEPTED"', then: confirmed}
        - {when: 'status in [200, 201]', then: review, ref: body.booking.id, reason: body.booking.status}
        - {when: status == 400, then: rejected, reason: "body.errors[0].detail"}
    cancel:
      path: /v2/bookings/${ref}/cancel
      json: {idempotency_key: "${cancel_key}"}
      rules:
        - {when: status == 200 && body.booking.status.startsWith("CANCELLED"), then: cancelled}
        - {when: status == 400, then: refused, reason: "body.errors[0].detail"}
