providers:
  tours: # the first argument of outbox.enqueue
    # Holds and confirms a booking. A payload looks like
    #   {"productId": "p1", "optionId": "DEFAULT", "availabilityId": "a1",
    #    "unitItems": [{"unitId": "adult"}], "contact": {"emailAddress": "guest@example.com"}}
    preset: octo
    base_url: https://api.example.com/octo
    auth: {bearer: "${env.OCTO_API_KEY}"}
