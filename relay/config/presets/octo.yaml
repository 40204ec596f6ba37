# An OCTO supplier of tours and tickets: one reservation is a hold and its confirmation.
# The payload holds productId, optionId, availabilityId, unitItems and contact.
# The file adds base_url and auth.
#
# Checked against OCTO's TypeSpec definition (octotravel/typespec), and tested against a local
# stand-in for it, not against a supplier.
headers: {Octo-Capabilities: ""}
# The key is the booking's own id. A supplier either returns the booking again or says that the uuid is used.
idempotency: {mode: replay, window: 30d, format: uuid}
create:
  path: /bookings
  json:
    ...: ${payload}
    uuid: ${idempotency_key}
    contact: ${payload.contact} # Without it, nothing is held that could not be confirmed.
  ref: body.uuid
  result: &result {status: body.status, supplierReference: body.supplierReference}
  # Every error is HTTP 400, so the code decides. INTERNAL_SERVER_ERROR matches no rule and proves nothing.
  rules:
    - {when: status == 200 && body.status == "ON_HOLD", then: next}
    - &confirmed {when: 'status == 200 && body.status in ["CONFIRMED", "REDEEMED"]', then: confirmed}
    - &pending {when: status == 200 && body.status == "PENDING", then: in_progress}
    - &ended {when: 'status == 200 && body.status in ["EXPIRED", "REJECTED"]', then: rejected, reason: '"the booking is " + body.status'}
    - &denied {when: 'body.error in ["UNAUTHORIZED", "FORBIDDEN"]', then: not_processed, reason: body.error}
    # A repeat must be able to confirm a hold whose answer was lost.
    - {when: status == 400 && body.error == "INVALID_BOOKING_UUID", then: next}
    - when: >-
        status == 400 && body.error in ["INVALID_PRODUCT_ID", "INVALID_OPTION_ID", "INVALID_UNIT_ID",
        "INVALID_AVAILABILITY_ID", "UNPROCESSABLE_ENTITY", "BAD_REQUEST"]
      then: rejected
      reason: &error 'body.error + ": " + body.?errorMessage.orValue("")'
    - {when: 'status in [404, 405]', then: not_processed}
  next:
    path: /bookings/${idempotency_key}/confirm
    json:
      contact: ${payload.contact}
      resellerReference: ${payload.?resellerReference.orValue(key)}
      emailReceipt: ${payload.?emailReceipt}
    rules:
      - *confirmed
      - *pending
      - *ended
      # A refusal leaves the hold in place, so it ends nothing: a lookup sees the hold expire.
      - {when: status == 400, then: unknown, reason: *error}
lookup:
  path: /bookings/${idempotency_key}
  ref: body.uuid
  result: *result
  rules:
    - *confirmed
    - *pending
    - *ended
    - *denied
    - {when: status == 200 && body.status == "CANCELLED", then: cancelled, ref: body.uuid}
    # Not in_progress: a hold waits for the create to be repeated.
    - {when: status == 200 && body.status == "ON_HOLD", then: unknown, reason: '"the booking is on hold"'}
    - {when: status == 400 && body.error == "INVALID_BOOKING_UUID", then: absent}
cancel:
  path: /bookings/${idempotency_key}/cancel
  json: {reason: Cancelled by the reseller}
  rules:
    - {when: 'status == 200 && body.status in ["CANCELLED", "EXPIRED"]', then: cancelled}
    - {when: status == 400 && body.error == "UNPROCESSABLE_ENTITY", then: refused, reason: *error}
    - *denied
