# Node-wide series come once for each organization's scrape job, so these rules take the maximum over jobs.
groups:
  - name: lanekeeper-nodes
    rules:
      - alert: LanekeeperDown
        expr: up{job=~"lanekeeper.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down, or refuses the key of the job {{ $labels.job }}."

      - alert: LanekeeperStoreUnavailable
        expr: max by (instance) (lanekeeper_store_available) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store. It still serves, and holds scores and spend in memory."

      - alert: LanekeeperConfigRefused
        expr: max by (instance) (lanekeeper_config_refused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and would not start again with it."

      - alert: LanekeeperLosingRecords
        expr: max by (instance, what) (increase(lanekeeper_dropped_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is dropping {{ $labels.what }}s."

      - alert: LanekeeperRefusingRequests
        expr: max by (instance, status) (rate(lanekeeper_requests_total{gate="refused", status=~"409|503"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} answers {{ $labels.status }}: 409 is a gate with no lane, and 503 a full node."

  - name: lanekeeper-traffic
    rules:
      - alert: LanekeeperRequestsFailing
        expr: |
          sum by (org, route) (rate(lanekeeper_requests_total{gate!="refused", status=~"5.."}[5m]))
            / sum by (org, route) (rate(lanekeeper_requests_total{gate!="refused"}[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests fail even after failover (org {{ $labels.org }}, route "{{ $labels.route }}").'

      - alert: LanekeeperLaneFailing
        expr: |
          sum by (lane) (rate(lanekeeper_calls_total{outcome=~"unavailable|timeout|rate_limited|account"}[10m]))
            / sum by (lane) (rate(lanekeeper_calls_total[10m])) > 0.2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.lane }} fail."

      - alert: LanekeeperOverBudget
        expr: max by (org) (lanekeeper_over_budget) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.org }} has spent its monthly budget, and its requests are refused."

      - alert: LanekeeperWebhookFailing
        expr: |
          sum by (org, webhook) (increase(lanekeeper_webhook_deliveries_total{outcome!="delivered"}[2h])) > 0
            unless sum by (org, webhook) (increase(lanekeeper_webhook_deliveries_total{outcome="delivered"}[2h])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "webhooks[{{ $labels.webhook }}] of {{ $labels.org }} accepts no deliveries."

  - name: lanekeeper-quality
    rules:
      - alert: LanekeeperLaneDrifted
        expr: sum by (org) (increase(lanekeeper_events_total{type="lane.drifted"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A lane of {{ $labels.org }} got worse and was blocked. GET /v1/events says which, and why."

      # A new route has no passing lane either, and that is no news.
      - alert: LanekeeperRouteLostItsLanes
        expr: |
          max by (org, route) (lanekeeper_route_passing) == 0
            and max by (org, route) (max_over_time(lanekeeper_route_passing[1d])) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No lane passes any more on the route {{ $labels.route }} of {{ $labels.org }}."

      - alert: LanekeeperGradingBlind
        expr: sum by (org) (increase(lanekeeper_events_total{type="shadow.blind"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "An eval of {{ $labels.org }} cannot grade its traffic, so drift would go unseen."

      - alert: LanekeeperNodesDisagree
        expr: max by (org, route, lane) (lanekeeper_lane_admitted) != min by (org, route, lane) (lanekeeper_lane_admitted)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Only some nodes admit {{ $labels.lane }} to the route {{ $labels.route }} of {{ $labels.org }}."
