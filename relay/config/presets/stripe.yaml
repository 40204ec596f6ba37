# Stripe's API v1: a reservation is a PaymentIntent that is confirmed at once, with no customer present.
# The payload holds its parameters, such as amount, currency, customer and payment_method.
# The file adds auth.
#
# Checked against Stripe's pages on idempotent requests and low-level errors, and its OpenAPI spec
# 2026-09-30. Tested against stripe-mock 0.208.0 and a local stand-in, not against Stripe itself.
base_url: https://api.stripe.com
idempotency: {mode: replay, window: 24h, header: Idempotency-Key, max_length: 255}
# Search can be an hour behind, and Stripe may complete a request that answered 500 at any later time.
max_lag: unknown
create:
  path: /v1/payment_intents
  timeout: 80s
  form:
    ...: ${payload}
    confirm: true
    off_session: true # A card that asks for 3D Secure is then declined.
    metadata[outbox_key]: ${key}
    metadata[outbox_id]: ${hex(sha256(idempotency_key))} # Hashed, so that no key can change a search.
  ref: body.id
  result: {status: body.status, amount: body.amount, currency: body.currency}
  rules:
    - {when: 'status == 200 && body.status in ["succeeded", "requires_capture"]', then: confirmed}
    - {when: status == 200 && body.status == "processing", then: in_progress}
    - {when: status == 200, then: review, ref: body.id, reason: '"the PaymentIntent is " + body.status'}
    - {when: status == 409, then: in_progress}
    - {when: body.error.type == "idempotency_error", then: review, reason: '"Stripe has seen this key with other parameters"'}
    - {when: 'body.error.code in ["rate_limit", "lock_timeout"]', then: not_processed}
    # A decline comes from the endpoint, so it is stored under the key. A failed validation is not.
    - {when: status == 402 && body.error.type == "card_error", then: rejected, replayed: true, reason: body.error.?decline_code.or(body.error.?code)}
    - {when: 'status in [400, 402] && headers["Idempotent-Replayed"] == "true"', then: rejected, replayed: true, reason: &message body.error.message}
    - {when: 'status in [400, 402] && has(body.error.type)', then: rejected, reason: *message}
    - {when: status == 404, then: not_processed}
lookup:
  path: /v1/payment_intents/search
  query:
    query: metadata['outbox_id']:'${hex(sha256(idempotency_key))}'
  ref: body.data[0].id
  rules:
    - {when: status == 200 && size(body.data) == 0, then: absent}
    - {when: status == 200 && size(body.data) > 1, then: review, reason: '"more than one PaymentIntent has this key"'}
    # What search shows may be old, so it only supplies the id.
    - {when: status == 200 && size(body.data) == 1, then: next}
  next:
    path: /v1/payment_intents/${body.data[0].id}
    query: &expand {expand: [latest_charge.refunds]}
    ref: body.id
    result: &result {status: body.status, amount: body.amount, currency: body.currency}
    rules: &found
      # A refund that is under way can still fail.
      - when: status == 200 && body.latest_charge.refunded == true && body.latest_charge.refunds.data.exists(r, r.status in ["pending", "requires_action"])
        then: in_progress
        reason: '"the refund is under way"'
      - {when: 'status == 200 && (body.status == "canceled" || body.latest_charge.refunded == true)', then: cancelled, ref: body.id}
      - {when: 'status == 200 && body.status in ["succeeded", "requires_capture"]', then: confirmed}
      - {when: status == 200 && body.status == "processing", then: in_progress}
      - when: status == 200 && body.status == "requires_payment_method" && body.last_payment_error != null
        then: rejected
        reason: body.last_payment_error.?decline_code.or(body.last_payment_error.?code)
      - {when: status == 200, then: in_progress, reason: '"the PaymentIntent is " + body.status'}
  cases:
    - {when: ref != "", path: "/v1/payment_intents/${ref}", query: *expand, ref: body.id, result: *result, rules: *found}
cancel:
  # What is only authorised is voided.
  path: /v1/payment_intents/${ref}/cancel
  form: {cancellation_reason: abandoned}
  timeout: 80s
  rules:
    - {when: status == 200 && body.status == "canceled", then: cancelled}
    - {when: status == 400 && body.error.payment_intent.status == "canceled", then: cancelled}
    - {when: status == 400 && body.error.payment_intent.status == "succeeded", then: next}
    - {when: status == 409, then: in_progress}
    - {when: status == 400 && body.error.type == "invalid_request_error", then: refused, reason: *message}
  # What was captured, at once or since, is refunded in full.
  next: &refund
    path: /v1/refunds
    headers: {Idempotency-Key: "${cancel_key}-refund"}
    form: {payment_intent: "${ref}"}
    result: {refund: body.id, refund_status: body.status}
    rules:
      - {when: status == 200 && body.status == "succeeded", then: cancelled}
      - {when: status == 200 && body.status == "pending", then: in_progress}
      - {when: status == 200, then: review, reason: '"the refund is " + body.status'}
      - {when: status == 400 && body.error.code == "charge_already_refunded", then: in_progress} # the lookup tells how far
      - {when: status == 409, then: in_progress}
      - {when: 'status in [400, 402] && body.error.type in ["invalid_request_error", "card_error"]', then: refused, reason: *message}
  cases:
    - {when: has(result.status) && result.status == "succeeded", <<: *refund}
