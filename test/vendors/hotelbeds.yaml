providers:
  hotelbeds:
    base_url: https://api-mtls.test.hotelbeds.com/hotel-api/1.0
    tls: {cert_file: client.crt, key_file: client.key}
    headers:
      Api-key: ${env.API_KEY}
      X-Signature: ${hex(sha256(env.API_KEY + env.API_SECRET + string(int(now))))}
    idempotency: {mode: none, max_length: 20}
    create: # The payload holds checkIn and the booking.
      path: /bookings
      timeout: 60s
      json: {...: "${payload.booking}", clientReference: "${idempotency_key}"}
      ref: body.booking.reference
      rules:
        - {when: status == 200 && body.booking.status == "CONFIRMED", then: confirmed}
        - {when: status == 400, then: rejected, reason: body.error.message}
    lookup:
      path: /bookings
      query: {clientReference: "${idempotency_key}", filterType: CHECKIN, start: "${payload.checkIn}", end: "${payload.checkIn}", from: 1, to: 2}
      ref: body.bookings.bookings[0].reference
      rules:
        - {when: status == 200 && body.bookings.total == 0, then: absent}
        - {when: status == 200 && body.bookings.total > 1, then: review}
        - {when: 'status == 200 && body.bookings.bookings[0].status == "CONFIRMED"', then: confirmed}
        - {when: 'status == 200 && body.bookings.bookings[0].status == "CANCELLED"', then: cancelled}
    cancel:
      method: DELETE
      path: /bookings/${ref}
      query: {cancellationFlag: CANCELLATION}
      rules:
        - {when: status == 200 && body.booking.status == "CANCELLED", then: cancelled}
