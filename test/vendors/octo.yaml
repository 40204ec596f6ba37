providers:
  octo:
    preset: octo
    base_url: https://api.tours.example/octo
    auth: {bearer: "${env.API_KEY}"}
