providers:
  duffel:
    base_url: https://api.duffel.com
    auth: {bearer: "${env.API_KEY}"}
    headers: {Duffel-Version: v2}
    idempotency: {mode: none}
    max_lag: unknown # An order can take hours to appear.
    create:
      path: /air/orders
      timeout: 130s
      json:
        data: {...: "${payload}", metadata: {outbox_key: "${key}"}}
      ref: body.data.id
      rules:
        - {when: status == 201, then: confirmed}
        - {when: 'status in [200, 202]', then: in_progress, repeat: false}
        - {when: 'status in [500, 502]', then: unknown, repeat: false}
        - {when: 'status in [400, 422]', then: rejected, reason: "body.errors[0].code"}
    lookup:
      path: /air/orders
      query: {offer_id: "${payload.selected_offers[0]}"}
      ref: body.data[0].id
      rules:
        - {when: status == 200 && size(body.data) == 0, then: absent}
        - {when: 'status == 200 && (size(body.data) > 1 || body.data[0].metadata.?outbox_key.orValue("") != key)', then: review}
        - {when: 'status == 200 && body.data[0].cancelled_at != null', then: cancelled}
        - {when: 'status == 200 && body.data[0].cancelled_at == null', then: confirmed}
    cancel: # First a quote, then its confirmation.
      path: /air/order_cancellations
      json: {data: {order_id: "${ref}"}}
      rules:
        - {when: status == 201, then: next}
        - {when: status == 422, then: refused, reason: "body.errors[0].code"}
      next:
        path: /air/order_cancellations/${body.data.id}/actions/confirm
        rules:
          - {when: status == 200 && body.data.confirmed_at != null, then: cancelled}
