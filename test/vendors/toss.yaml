providers:
  toss:
    base_url: https://api.tosspayments.com
    auth: {basic: {username: "${env.API_KEY}"}}
    idempotency: {mode: replay, window: 15d, max_length: 300}
    create:
      path: /v1/billing/${payload.billingKey}
      json: {...: "${payload.charge}", orderId: "${key}"}
      ref: body.paymentKey
      rules:
        - {when: status == 200 && body.status == "DONE", then: confirmed}
        - {when: status == 409, then: in_progress}
        # A 403 can be a decline. Any other, such as throttling, is not_processed.
        - {when: 'status in [400, 403] && body.code.startsWith("REJECT_")', then: rejected, reason: body.code}
    lookup:
      path: /v1/payments/orders/${key}
      ref: body.paymentKey
      rules:
        - {when: status == 200 && body.status == "DONE", then: confirmed}
        - {when: status == 200 && body.status == "CANCELED", then: cancelled}
        - {when: 'status == 200 && body.status in ["ABORTED", "EXPIRED"]', then: rejected}
        - {when: status == 404 && body.code == "NOT_FOUND_PAYMENT", then: absent}
    cancel:
      path: /v1/payments/${ref}/cancel
      json: {cancelReason: The order was cancelled}
      rules:
        - {when: status == 200 && body.status == "CANCELED", then: cancelled}
        - {when: body.code == "ALREADY_CANCELED_PAYMENT", then: cancelled}
        - {when: body.code == "NOT_CANCELABLE_PAYMENT", then: refused}
