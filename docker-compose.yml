# Kafka, Neo4j and enwalk on one machine. See docs/production.md.
name: enwalk

services:
  neo4j:
    image: neo4j:5.26.30
    restart: unless-stopped
    # The image reads almost every NEO4J_* variable as a setting, so no other may be given here.
    environment:
      NEO4J_AUTH: neo4j/${ENWALK_NEO4J_PASSWORD:?choose a password of 8 characters or more, with no slash}
      NEO4J_server_memory_heap_max__size: 3g
      NEO4J_server_memory_pagecache_size: 2g
      NEO4J_db_lock_acquisition_timeout: 10s
      NEO4J_db_tx__log_rotation_retention__policy: 1G size
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/7687"]
      interval: 5s
      retries: 36

  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    # The image drops its own configuration once any KAFKA_* setting is given, so all are given.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]
      interval: 5s
      retries: 36

  consumer: &role
    build: .
    command: [run, --only, consumer]
    restart: unless-stopped
    stop_grace_period: 60s
    environment: &settings
      ENWALK_STORE: bolt://neo4j:7687
      ENWALK_NEO4J_PASSWORD: ${ENWALK_NEO4J_PASSWORD:?}
      ENWALK_KAFKA: kafka:19092
      ENWALK_WEBHOOK_URL: ${ENWALK_WEBHOOK_URL:-}
      ENWALK_WEBHOOK_SECRET: ${ENWALK_WEBHOOK_SECRET:-}
      ENWALK_SLACK_URL: ${ENWALK_SLACK_URL:-}
    volumes: ["enwalk:/data"]
    depends_on:
      neo4j: {condition: service_healthy}
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 30s
      timeout: 20s

  walker:
    <<: *role
    command: [run, --only, walker]

  detector:
    <<: *role
    command: [run, --only, detector]

  # The link to sign in with is in: docker compose logs web
  web:
    <<: *role
    command: [run, --only, web]
    environment:
      <<: *settings
      ENWALK_WEB_HOST: 0.0.0.0
      ENWALK_WEB_PORT: 8470
      ENWALK_WEB_NAMES: web
      ENWALK_WEB_URL: ${ENWALK_WEB_URL:-}
    ports: ["127.0.0.1:8470:8470"]

volumes:
  neo4j:
  kafka:
  enwalk:
