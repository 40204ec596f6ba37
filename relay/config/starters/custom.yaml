providers:
  hotel: # the first argument of outbox.enqueue
    base_url: https://api.example.com
    auth: {bearer: "${env.API_TOKEN}"} # or basic, oauth2; ${file("/run/secrets/token")} reads a file

    # What does the API's documentation say about a request that comes twice with one key?
    #   {mode: replay, window: 24h}  it gives the first answer again
    #   {mode: reject, window: 24h}  it refuses the second
    #   {mode: none}                 nothing: a call whose answer is lost is never repeated blindly
    idempotency: {mode: none}

    # How long after a timeout may a call still take effect, or be missing from a lookup?
    # While this is unknown, a lookup that finds nothing proves nothing.
    max_lag: unknown

    # rate_limit: 25/s # over all replicas

    create: # The body is the payload, and the key goes in the Idempotency-Key header.
      method: POST
      path: /reservations
      timeout: 30s
      ref: body.id # the provider's id of the booking
      # result: {price: body.total} # what else to keep
      rules: # The first match wins. An answer that none matches proves nothing.
        - {when: status == 201, then: confirmed}
        # Name only refusals that mean that nothing was booked.
        - {when: status == 422 && body.code == "sold_out", then: rejected, reason: body.code}

    # With a lookup, a lost answer is settled without a person.
    # lookup:
    #   path: /reservations
    #   query: {reference: "${key}"}
    #   ref: body.items[0].id
    #   rules:
    #     - {when: status == 200 && size(body.items) == 0, then: absent}
    #     - {when: status == 200 && size(body.items) > 1, then: review}
    #     - {when: 'status == 200 && body.items[0].state == "booked"', then: confirmed}
    #     - {when: 'status == 200 && body.items[0].state == "cancelled"', then: cancelled}

    # cancel:
    #   method: DELETE
    #   path: /reservations/${ref}
    #   rules:
    #     - {when: status == 204, then: cancelled}
    #     - {when: status == 409, then: refused}
