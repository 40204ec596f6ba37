providers:
  hotel:
    base_url: https://api.hotel.example
    headers: {X-Api-Key: "${env.HOTEL_KEY}"}
    idempotency:            # required: sending a header does not make an API idempotent
      mode: replay          # replay: same answer again | reject: refuses a duplicate | none
      window: 24h           # how long the provider remembers a key
    max_lag: 2m             # how long after a call's timeout it may still take effect or be
                            # missing from a lookup; `unknown` (the default) trusts no absence
    concurrency: 200        # calls in flight per replica
    rate_limit: 25/s        # over all replicas
    breaker: {failures: 20} # in a row, 401 and 403 included
    retry: {initial: 1s, max: 5m, review_after: 24h}
    create:
      method: POST          # the body is the payload unless `json:` or `form:` builds one;
      path: /reservations   # the idempotency key goes in Idempotency-Key unless placed elsewhere
      timeout: 10s
      ref: body.id
      result: {price: body.total}   # only what is named is kept: answers can hold secrets
      rules:
        - {when: status == 201, then: confirmed}
        - {when: status == 409, then: in_progress}
        - {when: status == 422 && body.code == "sold_out", then: rejected, replayed: true}
    lookup:                 # optional
      method: GET
      path: /reservations
      query: {reference: "${key}"}
      ref: body.items[0].id
      rules:
        - {when: status == 200 && size(body.items) == 0, then: absent}
        - {when: status == 200 && size(body.items) > 1, then: review}
        - {when: 'status == 200 && body.items[0].state == "booked"', then: confirmed}
        - {when: 'status == 200 && body.items[0].state == "cancelled"', then: cancelled}
    cancel:                 # optional
      method: DELETE
      path: /reservations/${ref}
      rules:
        - {when: status == 204, then: cancelled}
        - {when: status == 409, then: refused}
    write_back: |           # or a list of statements; `changes` has the columns of outbox.reservations
      UPDATE orders o SET status = c.status, reservation_id = c.provider_ref
      FROM changes c WHERE o.id = c.subject
