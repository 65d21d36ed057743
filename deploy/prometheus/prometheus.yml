# Scrapes the cluster of scripts/create-cluster. The rules take each job for one
# cluster, and expect "shoal" in its name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: shoal
    static_configs:
      - targets:
          - 127.0.0.1:31001
          - 127.0.0.1:31002
          - 127.0.0.1:31003
          - 127.0.0.1:31004
          - 127.0.0.1:31005
          - 127.0.0.1:31006
