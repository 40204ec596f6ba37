providers:
  stripe:
    preset: stripe
    auth: {bearer: "${env.API_KEY}"}
