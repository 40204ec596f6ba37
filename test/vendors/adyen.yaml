providers:
  adyen:
    base_url: https://checkout-test.adyen.com/v71
    headers: {X-API-Key: "${env.API_KEY}"}
    idempotency: {mode: replay, window: 7d, max_length: 64}
    create:
      path: /payments
      json: {...: "${payload}", reference: "${key}"}
      ref: body.pspReference
      rules:
        - {when: status == 200 && body.resultCode == "Authorised", then: confirmed}
        - {when: status == 200 && body.resultCode == "Refused", then: rejected, replayed: true, reason: body.refusalReason}
        - {when: status == 200, then: review, ref: body.pspReference, reason: body.resultCode}
        - {when: 'status in [409, 422] && body.errorCode == "704"', then: in_progress}
        - {when: 'headers["transient-error"] == "true"', then: unknown}
        - {when: status == 422, then: rejected, reason: body.message}
        - {when: status == 500, then: unknown, repeat: false} # Only a transient error is to be repeated.
    cancel:
      path: /cancels
      json: {merchantAccount: "${payload.merchantAccount}", paymentReference: "${key}"}
      rules:
        # "received" is no proof. The outcome comes by webhook, whose handler can call outbox.resolve.
        - {when: status == 201, then: review, reason: '"Adyen has received the cancel"'}
