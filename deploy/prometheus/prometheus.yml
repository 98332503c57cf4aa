# For compose.yaml. The alerts and the dashboard rely on these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: recoup-worker
    static_configs:
      - targets: ["worker:9464"]
  - job_name: recoup-drafter
    static_configs:
      - targets: ["drafter:9464"]
