providers:
  stripe: # the first argument of outbox.enqueue
    # Charges a saved payment method. A cancel voids or refunds the charge. A payload looks like
    #   {"amount": 2000, "currency": "eur", "customer": "cus_123", "payment_method": "pm_123"}
    preset: stripe
    auth: {bearer: "${env.STRIPE_SECRET_KEY}"}
    rate_limit: 20/s # over all replicas
