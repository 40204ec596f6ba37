# The relay's side of "outbox-relay simulator" and "outbox-relay shop".
providers:
  hotel:
    base_url: ${env.SIMULATOR_URL}
    allow_http: true # the simulator has no TLS
    idempotency: {mode: replay, window: 24h}
    max_lag: 5s
    create:
      method: POST
      path: /reservations
      query: {reference: "${key}"}
      timeout: 2s
      ref: body.id
      rules:
        - {when: status == 201, then: confirmed}
        - {when: status == 422 && body.code == "sold_out", then: rejected, replayed: true}
    lookup:
      method: GET
      path: /reservations
      query: {reference: "${key}"}
      ref: body.items[0].id
      rules:
        - {when: status == 200 && size(body.items) == 0, then: absent}
        - {when: status == 200 && size(body.items) > 1, then: review}
        - {when: 'status == 200 && body.items[0].state == "booked"', then: confirmed}
        - {when: 'status == 200 && body.items[0].state == "cancelled"', then: cancelled}
    cancel:
      method: DELETE
      path: /reservations/${ref}
      rules:
        - {when: status == 204, then: cancelled}
        - {when: status == 409, then: refused}
    write_back: {table: orders, id: id, status: status, ref: reservation_id}
