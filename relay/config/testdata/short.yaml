providers:
  hotel:
    preset: idempotency-key       # the IETF draft; also stripe, octo
    base_url: https://api.hotel.example
    auth: {bearer: "${env.HOTEL_TOKEN}"}
    idempotency: {window: 24h}
    create: {path: /reservations, ref: body.id}
    write_back: {table: orders, id: id, status: status, ref: reservation_id}   # optional `map:` renames statuses
