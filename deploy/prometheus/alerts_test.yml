# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a busy, healthy deployment raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="questlog"}', values: 1x60}
      - {series: 'questlog_kafka_up', values: 1x60}
      - {series: 'questlog_records_missed_total', values: 0x60}
      - {series: 'questlog_lag_records{group="ingest"}', values: "40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10 40 90 10"}
      - {series: 'questlog_lag_records{group="learner"}', values: 0x60}
      - {series: 'questlog_events_stored_total', values: 0+1000x60}
      - {series: 'questlog_events_rejected_total', values: 0+5x60}
      - {series: 'questlog_http_request_duration_seconds_count{route="POST /v1/events",code="200"}', values: 0+1000x60}
      - {series: 'questlog_http_request_duration_seconds_count{route="POST /v1/events",code="503"}', values: 0+5x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="0.128"}', values: 0+995x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="0.512"}', values: 0+1000x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="+Inf"}', values: 0+1000x60}
      - {series: 'questlog_config_refused', values: 0x60}
      - {series: 'questlog_experiment_harm{experiment="canary",variant="stopped"}', values: 0x60}
      - {series: 'questlog_alert_receivers_failing', values: 0x60}
      - {series: 'questlog_model_age_seconds{story="cellar"}', values: 90000+60x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="questlog"}', values: 0x60}
      - {series: 'questlog_kafka_up', values: 0x60}
      - {series: 'questlog_kafka_refusing', values: 1x60}
      - {series: 'questlog_records_missed_total', values: 0x10 7x50}
      - {series: 'questlog_lag_records{group="ingest"}', values: 400000+10000x60}
      - {series: 'questlog_events_stored_total', values: 0+1000x60}
      - {series: 'questlog_events_rejected_total', values: 0+20x60}
      - {series: 'questlog_http_request_duration_seconds_count{route="POST /v1/events",code="200"}', values: 0+1000x60}
      - {series: 'questlog_http_request_duration_seconds_count{route="POST /v1/events",code="503"}', values: 0+20x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="0.128"}', values: 0+900x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="0.512"}', values: 0+1000x60}
      - {series: 'questlog_http_request_duration_seconds_bucket{route="POST /v1/proposals",le="+Inf"}', values: 0+1000x60}
      - {series: 'questlog_config_refused', values: 1x60}
      - {series: 'questlog_experiment_harm{experiment="canary",variant="new"}', values: 1x60}
      - {series: 'questlog_experiment_check_failed{experiment="canary",check="sample_ratio"}', values: 1x60}
      - {series: 'questlog_alert_receivers_failing', values: 1x60}
      - {series: 'questlog_model_age_seconds{story="cellar"}', values: 190000+60x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QuestlogServiceDown"}', value: 1}
          - {labels: '{alertname="QuestlogKafkaUnreachable"}', value: 1}
          - {labels: '{alertname="QuestlogKafkaRefuses"}', value: 1}
          - {labels: '{alertname="QuestlogRecordsMissed"}', value: 1}
          - {labels: '{alertname="QuestlogConsumerStalled"}', value: 1}
          - {labels: '{alertname="QuestlogLagHigh"}', value: 1}
          - {labels: '{alertname="QuestlogManyRejects"}', value: 1}
          - {labels: '{alertname="QuestlogRequestsFailing"}', value: 1}
          - {labels: '{alertname="QuestlogBoardsSlow"}', value: 1}
          - {labels: '{alertname="QuestlogConfigRefused"}', value: 1}
          - {labels: '{alertname="QuestlogHarmfulVariantServed"}', value: 1}
          - {labels: '{alertname="QuestlogExperimentUnhealthy"}', value: 1}
          - {labels: '{alertname="QuestlogAlertsUndelivered"}', value: 1}
          - {labels: '{alertname="QuestlogModelStale"}', value: 1}

  - name: a gap found before the first scrape raises its alert for an hour, in a new pod and in a restarted one
    interval: 1m
    input_series:
      - {series: 'questlog_records_missed_total{instance="a"}', values: _x10 7x300}
      - {series: 'process_start_time_seconds{instance="a"}', values: _x10 600x169 10800x130}
    promql_expr_test:
      - expr: &missed count(ALERTS{alertname="QuestlogRecordsMissed", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{}', value: 1}]
      - {expr: *missed, eval_time: 120m, exp_samples: []}
      - {expr: *missed, eval_time: 185m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: *missed, eval_time: 300m, exp_samples: []}
