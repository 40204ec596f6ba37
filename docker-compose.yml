# A demo: a shop places an order each second, and two replicas book them with a provider that fails.
# The consoles are at http://localhost:8080 and :8081; sign in as demo, with the password demo.
name: outbox-relay-demo

x-program: &program
  build: .
  read_only: true
  cap_drop: [ALL]
  environment:
    DATABASE_URL: postgres://shop:shop@postgres:5432/shop?sslmode=disable
    SIMULATOR_URL: http://simulator:8090
    OUTBOX_LOG_FORMAT: console
  volumes:
    - ./internal/demo/relay.yaml:/etc/outbox-relay/relay.yaml:ro
    - ./deploy/compose/console.htpasswd:/etc/outbox-relay/console.htpasswd:ro

x-relay: &relay
  <<: *program
  command:
    - run
    - --listen=0.0.0.0:8080
    - --console-htpasswd=/etc/outbox-relay/console.htpasswd
    - --console-operators=demo
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    simulator: {condition: service_started}

services:
  postgres:
    image: postgres:18-alpine
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: shop}
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=shop]
      interval: 1s
      retries: 60

  simulator:
    <<: *program
    command: [simulator, --listen=0.0.0.0:8090]
    ports: ["127.0.0.1:8090:8090"]

  create-orders:
    <<: *program
    command: [shop, --setup]
    depends_on:
      postgres: {condition: service_healthy}

  migrate:
    <<: *program
    command: [migrate]
    depends_on:
      create-orders: {condition: service_completed_successfully}

  relay-1:
    <<: *relay
    ports: ["127.0.0.1:8080:8080"]

  relay-2:
    <<: *relay
    ports: ["127.0.0.1:8081:8080"]

  shop:
    <<: *program
    command: [shop]
    depends_on:
      migrate: {condition: service_completed_successfully}
