# Questlog on one machine, with Apache Kafka and ClickHouse. docs/deploying.md has the steps.
name: questlog

x-service: &service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 45s
  environment:
    QUESTLOG_KAFKA: kafka:19092
    QUESTLOG_KAFKA_SASL: plain
    QUESTLOG_KAFKA_USER: questlog
    QUESTLOG_KAFKA_PASSWORD: ${KAFKA_PASSWORD:?see docs/deploying.md}
    QUESTLOG_CLICKHOUSE: http://questlog:${CLICKHOUSE_PASSWORD:?see docs/deploying.md}@clickhouse:8123/questlog
    QUESTLOG_GAME_KEY: ${QUESTLOG_GAME_KEY:?see docs/deploying.md}
    QUESTLOG_ADMIN_KEY: ${QUESTLOG_ADMIN_KEY:?see docs/deploying.md}
    QUESTLOG_CONFIG: /etc/questlog/questlog.yaml
  volumes:
    # A folder, not the file: an editor replaces a file, and a mount of it would keep the old one.
    - &config ${CONFIG_DIR:-../examples}:/etc/questlog:ro
  depends_on:
    kafka: {condition: service_healthy}
    clickhouse: {condition: service_healthy}

services:
  ingest:
    <<: *service
    command: [ingest]
    ports: ["127.0.0.1:8081:8080"]
  learner:
    <<: *service
    command: [learner, serve, --state, /var/lib/questlog/players]
    volumes: [*config, "learner:/var/lib/questlog"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:8082:8080"]
  report:
    <<: *service
    command: [report]
    ports: ["127.0.0.1:8083:8080"]

  kafka:
    image: apache/kafka:${KAFKA_VERSION:-3.9.1}
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: SERVICES://:19092,HOST://:9092,OWN://localhost:9094,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:19092,HOST://127.0.0.1:9092,OWN://localhost:9094
      KAFKA_INTER_BROKER_LISTENER_NAME: OWN
      # Whoever can write to the log can add an admin's key, so whatever is reachable from outside the container wants the password.
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:SASL_PLAINTEXT,HOST:SASL_PLAINTEXT,OWN:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_LISTENER_NAME_SERVICES_PLAIN_SASL_JAAS_CONFIG: &login org.apache.kafka.common.security.plain.PlainLoginModule required user_questlog="${KAFKA_PASSWORD:?see docs/deploying.md}";
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: *login
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no replica to fall back on, an acknowledged event has to be on the disk.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9094"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  clickhouse:
    image: clickhouse/clickhouse-server:${CLICKHOUSE_VERSION:-26.7}
    restart: unless-stopped
    ports: ["127.0.0.1:8123:8123"]
    environment:
      CLICKHOUSE_DB: questlog
      CLICKHOUSE_USER: questlog
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?see docs/deploying.md}
    ulimits:
      nofile: {soft: 262144, hard: 262144}
    volumes: ["clickhouse:/var/lib/clickhouse"]
    healthcheck:
      # By its network name: the server that sets up the database first listens on loopback alone.
      test: [CMD, wget, --quiet, --spider, "http://clickhouse:8123/ping"]
      interval: 5s
      timeout: 5s
      start_period: 60s

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [admin_key]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

secrets:
  admin_key: {environment: QUESTLOG_ADMIN_KEY}

volumes:
  learner:
  kafka:
  clickhouse:
  prometheus:
