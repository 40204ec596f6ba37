providers:
  expedia:
    base_url: https://test.ean.com/v3
    headers:
      Authorization: EAN APIKey=${env.API_KEY},Signature=${hex(sha512(env.API_KEY + env.API_SECRET + string(int(now))))},timestamp=${int(now)}
      Customer-Ip: ${payload.customer_ip}
    idempotency: {mode: reject, window: 30d, max_length: 28}
    create: # The payload holds the price check's token, customer_ip, and an itinerary with one room.
      path: /itineraries
      timeout: 90s
      query: {token: "${payload.token}"}
      json: {...: "${payload.itinerary}", affiliate_reference_id: "${idempotency_key}"}
      ref: body.itinerary_id
      rules:
        - {when: status == 201, then: confirmed}
        - {when: 'status == 400 && body.errors.exists(e, e.type == "duplicate_itinerary")', then: duplicate}
        - {when: 'status in [400, 409, 410]', then: rejected, reason: body.type}
    lookup:
      path: /itineraries
      query: &find {affiliate_reference_id: "${idempotency_key}", email: "${payload.itinerary.email}"}
      ref: body[0].itinerary_id
      rules:
        - {when: 'status == 200 && body[0].rooms[0].status == "booked"', then: confirmed}
        - &cancelled {when: 'status == 200 && body[0].rooms[0].status == "canceled"', then: cancelled}
        - {when: status == 404 && body.type == "resource_not_found", then: absent}
    cancel: # The cancel's token comes with the itinerary.
      method: GET
      path: /itineraries
      query: *find
      rules:
        - {when: 'status == 200 && size(body[0].rooms) != 1', then: review}
        - *cancelled
        - {when: status == 200, then: next}
      next:
        method: DELETE
        path: /itineraries/${ref}/rooms/${body[0].rooms[0].id}
        query: {token: '${regex.extract(body[0].rooms[0].links.cancel.href, "token=([^&]+)").value()}'}
        rules:
          - {when: status == 204, then: cancelled}
          - {when: status == 202, then: in_progress}
