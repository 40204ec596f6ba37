providers:
  ietf:
    preset: idempotency-key
    base_url: https://api.hotel.example
    auth: {bearer: "${env.API_KEY}"}
    idempotency: {window: 24h}
    create: {path: /reservations}
