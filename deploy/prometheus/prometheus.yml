global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamnb
    # The service's name resolves to every replica: in Compose, and in the Kubernetes base. The
    # second name resolves only if the teacher runs.
    dns_sd_configs:
      - names: [streamnb, streamnb-teach]
        type: A
        port: 9464
        refresh_interval: 5s
