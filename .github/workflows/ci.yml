name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: ${{ matrix.step }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        step: [lint, test, race, kafka, shards]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - if: matrix.step == 'lint' || matrix.step == 'test'
        uses: actions/setup-dotnet@v4
        with: {dotnet-version: 10.0.x}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/questlog
          key: ${{ matrix.step }}-${{ runner.arch }}-${{ hashFiles('internal/embedded/chdb/library.go', '.ci/run') }}
      # The reference data sets may not be redistributed. With CI unset, their tests skip.
      - run: env -u CI .ci/run ${{ matrix.step }}

  servers:
    name: Compose, with Kafka ${{ matrix.kafka }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        kafka: [3.9.1, 4.1.0]
    env:
      KAFKA_VERSION: ${{ matrix.kafka }}
      KAFKA_PASSWORD: ci-only
      CLICKHOUSE_PASSWORD: ci-only
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: sudo apt-get update && sudo apt-get install -y kcat
      - name: Start ClickHouse
        run: |
          printf 'QUESTLOG_GAME_KEY=%s\nQUESTLOG_ADMIN_KEY=%s\n' "$(openssl rand -hex 24)" "$(openssl rand -hex 24)" > deploy/.env
          docker compose -f deploy/compose.yaml up --wait clickhouse
      - run: env -u CI go test -timeout 30m ./...
        env:
          QUESTLOG_TEST_CLICKHOUSE: http://questlog:ci-only@127.0.0.1:8123/questlog
      - name: Ask the image's services for a board, and find it stored
        run: |
          docker compose -f deploy/compose.yaml up --build --wait
          key=$(sed -n 's/^QUESTLOG_GAME_KEY=//p' deploy/.env)
          curl --fail-with-body --retry 30 --retry-delay 2 --retry-all-errors -H "Authorization: Bearer $key" \
            -d '{"player":"p1"}' http://127.0.0.1:8082/v1/proposals
          go run ./cmd/questlog export --player p1 --kafka 127.0.0.1:9092 --kafka-sasl plain --kafka-user questlog --kafka-password ci-only \
            --clickhouse http://questlog:ci-only@127.0.0.1:8123/questlog | grep quest_proposal
      - if: failure()
        run: docker compose -f deploy/compose.yaml logs

  manifests:
    name: Manifests and alert rules
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: kubectl kustomize deploy/kubernetes | docker run --rm -i ghcr.io/yannh/kubeconform:v0.7.0 -strict -summary
      - run: docker run --rm -v "$PWD/deploy/prometheus:/rules:ro" --entrypoint promtool prom/prometheus:v3.5.0 test rules /rules/alerts_test.yml
      - run: shellcheck deploy/release.sh .ci/run
