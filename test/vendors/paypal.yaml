providers:
  paypal:
    base_url: https://api-m.sandbox.paypal.com
    auth:
      oauth2:
        token_url: https://api-m.sandbox.paypal.com/v1/oauth2/token
        client_id: ${env.API_KEY}
        client_secret: ${env.API_SECRET}
    headers: {Prefer: return=representation}
    idempotency: {mode: replay, window: 6h, header: PayPal-Request-Id, max_length: 108}
    create: # The payload is an order with one purchase unit, intent CAPTURE and a saved payment source.
      path: /v2/checkout/orders
      ref: body.id
      result: {capture: "body.purchase_units[0].payments.captures[0].id"}
      rules: # The first answer is 201, and a replay is 200.
        - {when: 'status in [200, 201] && body.purchase_units[0].payments.captures[0].status == "COMPLETED"', then: confirmed}
        - {when: 'status in [200, 201]', then: review, ref: body.id, reason: '"the capture is not complete"'}
        - {when: status == 409, then: in_progress}
        - {when: status == 422, then: rejected, reason: "body.details[0].issue"}
    cancel:
      path: /v2/payments/captures/${result.capture}/refund
      json: {}
      rules:
        - {when: 'status in [200, 201] && body.status == "COMPLETED"', then: cancelled}
        - {when: 'status == 422 && body.details[0].issue == "CAPTURE_FULLY_REFUNDED"', then: cancelled}
        - {when: status == 422, then: refused, reason: "body.details[0].issue"}
