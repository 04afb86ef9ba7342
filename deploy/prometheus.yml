# For a Prometheus on the Compose network `rai_default`, where a service's name resolves to each of its containers.
global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rai
    static_configs:
      - targets: ["gateway:8640", "archiver:8641"]
    dns_sd_configs:
      - {names: [scheduler], type: A, port: 8642}
      - {names: [executor], type: A, port: 8643}
