rule_files: [alerts.yml]

# A key sees its own organization's series and the node's. For each other organization, add a job with one of its keys
# and a name that starts with "lanekeeper".
scrape_configs:
  - job_name: lanekeeper
    scrape_interval: 15s
    authorization:
      credentials_file: metrics-key
    # Every node, never the load balancer in front of them.
    static_configs:
      - targets: ["gateway-1:8080", "gateway-2:8080"]
