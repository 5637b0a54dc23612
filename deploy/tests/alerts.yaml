# For `promtool test rules`. Comparing the whole of ALERTS shows that the right alerts fire, and no
# others.
rule_files: [../alerts.yaml]

tests:
  - name: a busy gateway with a rolling restart, a few errors and one burst raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="postern", instance="a"}', values: 1x9 0 1x20 }
      - { series: 'postern_ready{job="postern", instance="a"}', values: 1x8 0 stale 1x20 }
      - { series: 'postern_ready{job="postern", instance="b"}', values: 1x30 }
      - { series: 'process_start_time_seconds{job="postern", instance="a"}', values: 0x10 600x20 }
      - { series: 'process_open_fds{job="postern", instance="a"}', values: 700x30 }
      - { series: 'process_max_fds{job="postern", instance="a"}', values: 1000x30 }
      - { series: 'postern_audit_failures_total{job="postern", instance="a"}', values: 0x30 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", le="0.1"}', values: 0+995x30 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", le="1"}', values: 0+1000x30 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", le="+Inf"}', values: 0+1000x30 }
      - { series: 'postern_http_requests_total{job="postern", door="mcp", status="200"}', values: 0+96x30 }
      - { series: 'postern_http_requests_total{job="postern", door="mcp", status="500"}', values: 0+4x30 }
      - { series: 'postern_http_requests_total{job="postern", door="health", status="503"}', values: 0+50x30 }
      - { series: 'postern_calls_total{job="postern", upstream="git", outcome="ok"}', values: 0+95x30 }
      - { series: 'postern_calls_total{job="postern", upstream="git", outcome="upstream_error"}', values: 0+5x30 }
      - { series: 'postern_upstream_up{job="postern", upstream="git"}', values: 1x9 0 0 1x20 }
      - { series: 'postern_overload_total{job="postern", limit="calls"}', values: 1x9 500x20 }
      - { series: 'postern_job_failures_total{job="postern", task="sweep"}', values: 0x9 4x20 }
      - { series: 'up{job="another", instance="c"}', values: 0x30 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: Postern is not scraped at all
    interval: 1m
    alert_rule_test:
      - alertname: PosternDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica is ready, so no editor can reach its tools. Check the database first.

  - name: the database goes away
    interval: 1m
    input_series:
      - { series: 'postern_ready{job="postern", instance="a"}', values: 1x4 0x10 }
      - { series: 'postern_audit_failures_total{job="postern", instance="a"}', values: 0x4 3+3x10 }
      - { series: 'postern_http_requests_total{job="postern", door="mcp", status="200"}', values: 0+90x15 }
      - { series: 'postern_http_requests_total{job="postern", door="oauth", status="503"}', values: 0+10x15 }
      - { series: 'postern_job_failures_total{job="postern", task="sweep"}', values: 0x4 1+1x10 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance, upstream, limit, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="PosternDown"}', value: 1 }
          - { labels: '{alertname="PosternAuditFailing", instance="a"}', value: 1 }
          - { labels: '{alertname="PosternReplicaDown", instance="a"}', value: 1 }
          - { labels: '{alertname="PosternServerErrors"}', value: 1 }
          - { labels: '{alertname="PosternJobFailing", task="sweep"}', value: 1 }

  - name: one replica is gone, one keeps crashing, and one is swamped
    interval: 1m
    input_series:
      - { series: 'up{job="postern", instance="a"}', values: 0x15 }
      - { series: 'process_start_time_seconds{job="postern", instance="b"}', values: 0x4 300x3 540x3 780x3 }
      - { series: 'postern_ready{job="postern", instance="c"}', values: 1x15 }
      - { series: 'process_open_fds{job="postern", instance="c"}', values: 900x15 }
      - { series: 'process_max_fds{job="postern", instance="c"}', values: 1000x15 }
      - { series: 'postern_overload_total{job="postern", instance="c", limit="calls"}', values: 1+5x15 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", instance="c", le="0.5"}', values: 0+90x15 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", instance="c", le="1"}', values: 0+100x15 }
      - { series: 'postern_audit_commit_seconds_bucket{job="postern", instance="c", le="+Inf"}', values: 0+100x15 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="PosternReplicaDown", instance="a"}', value: 1 }
          - { labels: '{alertname="PosternRestarting", instance="b"}', value: 1 }
          - { labels: '{alertname="PosternAuditSlow", instance="c"}', value: 1 }
          - { labels: '{alertname="PosternFilesRunningOut", instance="c"}', value: 1 }
          - { labels: '{alertname="PosternOverloaded", limit="calls"}', value: 1 }

  - name: one upstream is out of one replica's reach, and another fails among many good calls
    interval: 1m
    input_series:
      - { series: 'postern_ready{job="postern", instance="a"}', values: 1x15 }
      - { series: 'postern_upstream_up{job="postern", instance="a", upstream="git"}', values: 0x15 }
      - { series: 'postern_upstream_up{job="postern", instance="b", upstream="git"}', values: 1x15 }
      - { series: 'postern_calls_total{job="postern", upstream="board", outcome="ok"}', values: 0+1000x15 }
      - { series: 'postern_calls_total{job="postern", upstream="wiki", outcome="ok"}', values: 0+8x15 }
      - { series: 'postern_calls_total{job="postern", upstream="wiki", outcome="upstream_error"}', values: 0+2x15 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="PosternUpstreamDown", upstream="git"}', value: 1 }
          - { labels: '{alertname="PosternUpstreamFailing", upstream="wiki"}', value: 1 }

  - name: records that wait long for the collector
    interval: 1m
    input_series:
      - { series: 'postern_ready{job="postern", instance="a"}', values: 1x15 }
      - { series: 'postern_audit_ship_lag_seconds{job="postern", instance="a"}', values: 0+60x15 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="PosternAuditNotShipped"}', value: 1 }

  - name: a counter's first event fires, so does its second, and a gap in scraping does not
    interval: 1m
    input_series:
      - { series: 'postern_ready{job="postern", instance="a"}', values: 1x80 }
      - series: 'postern_calls_total{job="postern", upstream="git", outcome="outcome_unknown"}'
        values: _x5 1x24 2x19 _x20 2x10
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: &unknown
          - { labels: '{alertname="PosternOutcomeUnknown", upstream="git"}', value: 1 }
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 31m, exp_samples: *unknown }
      - { expr: *firing, eval_time: 72m, exp_samples: [] }
