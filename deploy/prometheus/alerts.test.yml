# promtool test rules deploy/prometheus/alerts.test.yml
# Each case has a series that must fire an alert beside one that must not.
rule_files: [alerts.yml]

tests:
  - name: nodes
    interval: 1m
    input_series:
      - { series: 'up{job="lanekeeper", instance="a"}', values: 0x30 }
      - { series: 'up{job="lanekeeper", instance="b"}', values: 1x30 }
      - { series: 'up{job="other", instance="c"}', values: 0x30 }
      - { series: 'lanekeeper_store_available{job="lanekeeper", instance="b"}', values: 0x30 }
      - { series: 'lanekeeper_store_available{job="lanekeeper-acme", instance="b"}', values: 0x30 }
      - { series: 'lanekeeper_store_available{job="lanekeeper", instance="d"}', values: 1x29 0 }
      - { series: 'lanekeeper_config_refused{instance="b"}', values: 1x30 }
      - { series: 'lanekeeper_config_refused{instance="d"}', values: 0x30 }
      - { series: 'lanekeeper_dropped_total{instance="b", what="score"}', values: 0x25 1x4 }
      - { series: 'lanekeeper_dropped_total{instance="b", what="event"}', values: 0 7x29 }
      - { series: 'lanekeeper_requests_total{instance="b", gate="refused", status="503"}', values: 0+5x30 }
      - { series: 'lanekeeper_requests_total{instance="b", gate="refused", status="401"}', values: 0+5x30 }
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="LanekeeperDown", job="lanekeeper", instance="a"}', value: 1 }
          - { labels: '{alertname="LanekeeperStoreUnavailable", instance="b"}', value: 1 }
          - { labels: '{alertname="LanekeeperConfigRefused", instance="b"}', value: 1 }
          - { labels: '{alertname="LanekeeperLosingRecords", instance="b", what="score"}', value: 1 }
          - { labels: '{alertname="LanekeeperRefusingRequests", instance="b", status="503"}', value: 1 }

  - name: traffic
    interval: 1m
    input_series:
      - { series: 'lanekeeper_requests_total{org="o", route="bad", gate="passed", status="200"}', values: 0+90x60 }
      - { series: 'lanekeeper_requests_total{org="o", route="bad", gate="fallback", status="502"}', values: 0+10x60 }
      - { series: 'lanekeeper_requests_total{org="o", route="good", gate="passed", status="200"}', values: 0+99x60 }
      - { series: 'lanekeeper_requests_total{org="o", route="good", gate="passed", status="502"}', values: 0+1x60 }
      - { series: 'lanekeeper_calls_total{lane="p:bad", outcome="timeout"}', values: 0+5x60 }
      - { series: 'lanekeeper_calls_total{lane="p:bad", outcome="answered"}', values: 0+5x60 }
      - { series: 'lanekeeper_calls_total{lane="p:good", outcome="rejected"}', values: 0+5x60 }
      - { series: 'lanekeeper_over_budget{org="o"}', values: 1x60 }
      - { series: 'lanekeeper_over_budget{org="thrifty"}', values: 0x60 }
      - { series: 'lanekeeper_webhook_deliveries_total{org="o", webhook="0", outcome="failed"}', values: 0 5x59 }
      - { series: 'lanekeeper_webhook_deliveries_total{org="o", webhook="0", outcome="delivered"}', values: 0x60 }
      - { series: 'lanekeeper_webhook_deliveries_total{org="o", webhook="1", outcome="failed"}', values: 0 5x59 }
      - { series: 'lanekeeper_webhook_deliveries_total{org="o", webhook="1", outcome="delivered"}', values: 0x9 1x50 }
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - { labels: '{alertname="LanekeeperRequestsFailing", org="o", route="bad"}', value: 1 }
          - { labels: '{alertname="LanekeeperLaneFailing", lane="p:bad"}', value: 1 }
          - { labels: '{alertname="LanekeeperOverBudget", org="o"}', value: 1 }
          - { labels: '{alertname="LanekeeperWebhookFailing", org="o", webhook="0"}', value: 1 }

  - name: quality
    interval: 1m
    input_series:
      - { series: 'lanekeeper_events_total{org="o", type="lane.drifted"}', values: 0x9 1x20 }
      - { series: 'lanekeeper_events_total{org="o", type="shadow.blind"}', values: 0x30 }
      - { series: 'lanekeeper_events_total{org="p", type="lane.admitted"}', values: 0x9 1x20 }
      - { series: 'lanekeeper_events_total{org="p", type="shadow.blind"}', values: 0x9 1x20 }
      - { series: 'lanekeeper_route_passing{org="o", route="lost"}', values: 1x9 0x20 }
      - { series: 'lanekeeper_route_passing{org="o", route="new"}', values: 0x30 }
      - { series: 'lanekeeper_lane_admitted{instance="a", org="o", route="r", lane="p:split"}', values: 1x30 }
      - { series: 'lanekeeper_lane_admitted{instance="b", org="o", route="r", lane="p:split"}', values: 0x30 }
      - { series: 'lanekeeper_lane_admitted{instance="a", org="o", route="r", lane="p:agreed"}', values: 1x30 }
      - { series: 'lanekeeper_lane_admitted{instance="b", org="o", route="r", lane="p:agreed"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="LanekeeperLaneDrifted", org="o"}', value: 1 }
          - { labels: '{alertname="LanekeeperGradingBlind", org="p"}', value: 1 }
          - { labels: '{alertname="LanekeeperRouteLostItsLanes", org="o", route="lost"}', value: 1 }
          - { labels: '{alertname="LanekeeperNodesDisagree", org="o", route="r", lane="p:split"}', value: 1 }
