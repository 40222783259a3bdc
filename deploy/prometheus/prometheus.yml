global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: questlog
    # /metrics needs an admin key.
    authorization: {credentials_file: /run/secrets/admin_key}
    static_configs:
      - targets: ["ingest:8080", "learner:8080", "report:8080"]
