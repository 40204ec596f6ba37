providers:
  hotel: # the first argument of outbox.enqueue
    preset: idempotency-key # the IETF draft: 200 and 201 confirm; 400, 402 and 422 refuse
    base_url: https://api.example.com
    auth: {bearer: "${env.API_TOKEN}"}
    idempotency: {window: 24h} # how long the API's documentation says that it keeps a key
    create: # The body is the payload.
      path: /reservations
      ref: body.id # the provider's id of the booking
