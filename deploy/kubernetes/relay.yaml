# Replace this with your own. Its variables come from the secret outbox-relay.
providers:
  hotel:
    base_url: https://api.hotel.example
    auth: {bearer: "${env.HOTEL_TOKEN}"}
    idempotency: {mode: none}
    create:
      path: /reservations
      timeout: 30s # terminationGracePeriodSeconds must cover the longest
      ref: body.id
      rules:
        - {when: status == 201, then: confirmed}
    write_back: {table: orders, id: id, status: status, ref: reservation_id}
