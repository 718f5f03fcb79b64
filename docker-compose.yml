# docker compose up                        Kafka, the service, Prometheus and Grafana (localhost:3000)
# docker compose --profile demo up         the same, with generated traffic that drifts
# docker compose --profile serve up        with the labelling page (localhost:8464); set STREAMNB_HTTP_TOKEN
# docker compose --profile teach up        with an LLM as teacher; set STREAMNB_LLM_URL and STREAMNB_LLM_MODEL
# docker compose up --scale streamnb=3     three workers on one model
# docker compose run --rm tests            the test suite, against this Kafka
name: streamnb

services:
  kafka:
    image: apache/kafka:4.2.2  # before raising it, read "Kafka versions" in docs/clusters.md
    restart: unless-stopped
    # Any KAFKA_ variable replaces all of the image's defaults, so this is the whole configuration.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The tests wait for sessions and transactions to time out.
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 500
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: 1000
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      start_period: 60s

  streamnb:
    build: &service-image
      context: .
      dockerfile: deploy/Dockerfile
      target: service
      args:
        # A sentence encoder to build in, taken from your shell or from .env.
        ENCODER:
    restart: unless-stopped
    entrypoint: [python, /usr/local/lib/streamnb/replica.py, /var/lib/streamnb, streamnb]
    command: [run]
    environment: &settings
      STREAMNB_BOOTSTRAP_SERVERS: kafka:19092
      STREAMNB_PARTITIONS: 6
      # What `docker compose exec streamnb streamnb inspect` reads. replica.py sets each worker's own.
      STREAMNB_STATE_DIR: /var/lib/streamnb/1
    ports:
      # A free port for each replica: docker compose port streamnb 9464
      - 127.0.0.1::9464
    volumes:
      - state:/var/lib/streamnb
    stop_grace_period: 15s
    depends_on:
      kafka:
        condition: service_healthy

  serve:
    profiles: [serve]
    build: *service-image
    restart: unless-stopped
    command: [serve]
    environment:
      <<: *settings
      STREAMNB_HTTP_HOST: 0.0.0.0
      # Taken from your shell or from .env. Without one, `serve` refuses to start.
      STREAMNB_HTTP_TOKEN:
      # The port that the image's health check asks.
      STREAMNB_METRICS_PORT: 8464
    ports:
      - 127.0.0.1:8464:8464
    volumes:
      - state:/var/lib/streamnb  # for the encoder that the workers downloaded
    depends_on:
      streamnb:
        condition: service_healthy

  streamnb-teach:
    profiles: [teach]
    build: *service-image
    restart: unless-stopped
    command: [teach]
    environment:
      <<: *settings
      # Taken from your shell or from .env. Uncertain messages are sent to this URL.
      STREAMNB_LLM_URL:
      STREAMNB_LLM_MODEL:
      STREAMNB_LLM_API_KEY:
      STREAMNB_LLM_CALLS_PER_HOUR:
    depends_on:
      streamnb:
        condition: service_healthy

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # No account at all, and so none with Grafana's default password.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamnb.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/streamnb.yml:ro
      - ./deploy/grafana/providers.yml:/etc/grafana/provisioning/dashboards/streamnb.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/streamnb.json:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 60s
    depends_on:
      - prometheus

  traffic:
    profiles: [demo]
    build: *service-image
    command: [demo, --traffic-only, --bootstrap-servers, "kafka:19092", --duration, 10m, --forever]
    healthcheck:
      disable: true
    depends_on:
      streamnb:
        condition: service_healthy

  tests:
    profiles: [tests]
    build:
      <<: *service-image
      target: tests
    init: true
    environment:
      STREAMNB_TEST_BOOTSTRAP_SERVERS: kafka:19092
    depends_on:
      kafka:
        condition: service_healthy

volumes:
  kafka:
  state:
  prometheus:
