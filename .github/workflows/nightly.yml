name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Each night's faults come in another order. A failing test prints its seed.
  QUESTLOG_TEST_SEED: ${{ github.run_number }}

jobs:
  long:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Long tests
            run: QUESTLOG_TEST_LONG=1 go test -p 1 -timeout 1h ./...
          - name: 200 faults on three Apache Kafka nodes
            run: QUESTLOG_TEST_LONG=1 QUESTLOG_TEST_APACHE=4.4.0 go test -timeout 1h -v -run 'TestFaults$' ./test/e2e
          - name: 200 kills of each SDK
            run: QUESTLOG_TEST_LONG=1 .ci/run sdk
          - name: Every test on three nodes of Kafka 4.0
            run: go run ./test/kafka --nodes 3 --version 4.0.2 go test -p 1 -timeout 30m ./...
          - name: Every test under the race detector
            run: go test -race -p 1 -timeout 1h ./...
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-dotnet@v4
        with: {dotnet-version: 10.0.x}
      - run: sudo apt-get update && sudo apt-get install -y kcat
      # The reference data sets may not be redistributed. With CI unset, their tests skip.
      - run: |
          unset CI
          ${{ matrix.run }}
