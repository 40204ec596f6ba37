providers:
  amadeus:
    base_url: https://test.api.amadeus.com
    auth:
      oauth2:
        token_url: https://test.api.amadeus.com/v1/security/oauth2/token
        client_id: ${env.API_KEY}
        client_secret: ${env.API_SECRET}
    # With no key and no lookup by reference, a lost answer goes to review.
    idempotency: {mode: none}
    create:
      path: /v1/booking/flight-orders
      json: {data: "${payload}"}
      ref: body.data.id
      rules:
        - {when: status == 201, then: confirmed}
        - {when: status == 400, then: rejected, reason: "body.errors[0].title"}
    cancel:
      method: DELETE
      path: /v1/booking/flight-orders/${ref}
      rules:
        - {when: status == 204, then: cancelled}
        - {when: status == 404, then: refused}
