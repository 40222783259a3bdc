# Every service reports the lag of every consumer group, so a dead consumer's lag still shows.
groups:
  - name: questlog
    rules:
      - alert: QuestlogServiceDown
        expr: up{job="questlog"} == 0 or absent(up{job="questlog"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A Questlog service does not answer, or refuses the key that Prometheus sends.

      - alert: QuestlogKafkaUnreachable
        expr: questlog_kafka_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Kafka does not answer, so events and boards get 503.

      - alert: QuestlogKafkaRefuses
        expr: max(questlog_kafka_refusing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Kafka refuses a write, a read or a consumer group. The service's /readyz says which.

      - alert: QuestlogRecordsMissed
        # A gap is mostly found at a start, before the first scrape, so the count may never be seen to rise.
        expr: |
          count(
            increase(questlog_records_missed_total[1h]) > 0
            or (questlog_records_missed_total > 0 unless questlog_records_missed_total offset 1h)
            or (questlog_records_missed_total > 0 and time() - process_start_time_seconds < 3600)
          )
        labels: {severity: critical}
        annotations:
          summary: Records left Kafka before they were read. Ingest's log gives the offsets.

      - alert: QuestlogConsumerStalled
        # A healthy consumer's lag falls now and then, or is 0.
        expr: max by (group) (questlog_lag_records > 0 and resets(questlog_lag_records[5m]) == 0)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.group }} group has stopped gaining on the log. For ingest, check ClickHouse.

      - alert: QuestlogLagHigh
        expr: max by (group) (questlog_lag_records) > 500000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.group }} group is far behind the log. Add replicas, up to the number of partitions.

      - alert: QuestlogManyRejects
        expr: |
          sum(rate(questlog_events_rejected_total[15m]))
            > 0.01 * (sum(rate(questlog_events_stored_total[15m])) + sum(rate(questlog_events_rejected_total[15m])))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of events are refused. `questlog rejects` says why.

      - alert: QuestlogRequestsFailing
        expr: |
          sum by (route) (rate(questlog_http_request_duration_seconds_count{route=~"POST /v1/(events|proposals)", code=~"5..|429"}[5m]))
            > 0.01 * sum by (route) (rate(questlog_http_request_duration_seconds_count[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of {{ $labels.route }} fail or are past the rate limit.

      - alert: QuestlogBoardsSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One board in a hundred takes more than 250 ms.

      - alert: QuestlogConfigRefused
        expr: max(questlog_config_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed config or catalog was refused. The old one is in force, and a restart would fail.

      - alert: QuestlogHarmfulVariantServed
        expr: max by (experiment, variant) (questlog_experiment_harm) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.variant }} of {{ $labels.experiment }} is shown to do harm, and is still being served."

      - alert: QuestlogExperimentUnhealthy
        expr: max by (experiment, check) (questlog_experiment_check_failed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.experiment }} fails its {{ $labels.check }} check, so it gets no verdict."

      - alert: QuestlogAlertsUndelivered
        expr: max(max_over_time(questlog_alert_receivers_failing[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A receiver of Questlog's own alerts does not take them.

      - alert: QuestlogModelStale
        expr: min by (story) (questlog_model_age_seconds) > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: Two nights have passed with no new model of {{ $labels.story }}.
