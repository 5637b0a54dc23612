# Prometheus rules for a scrape job named `postern`. See docs/guides/deploy.md.
groups:
  - name: postern
    rules:
      - alert: PosternDown
        expr: absent(postern_ready{job="postern"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica is ready, so no editor can reach its tools. Check the database first.

      - alert: PosternAuditFailing
        expr: increase(postern_audit_failures_total{job="postern"}[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write to the audit, and refused calls. Keep its log."

      - alert: PosternServerErrors
        expr: |
          sum(rate(postern_http_requests_total{job="postern", door!="health", status=~"5.."}[5m]))
            / sum(rate(postern_http_requests_total{job="postern", door!="health"}[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."

      - alert: PosternReplicaDown
        expr: up{job="postern"} == 0 or postern_ready{job="postern"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach the database."

      - alert: PosternRestarting
        expr: changes(process_start_time_seconds{job="postern"}[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Check its log and its memory limit."

      - alert: PosternAuditSlow
        expr: |
          histogram_quantile(0.99, rate(postern_audit_commit_seconds_bucket{job="postern"}[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Audit commits on {{ $labels.instance }} are slow, and every call waits for one."

      - alert: PosternAuditNotShipped
        expr: max(postern_audit_ship_lag_seconds{job="postern"}) > 600
        labels: { severity: warning }
        annotations:
          summary: "Audit records have waited over 10 minutes for the collector. `postern audit shipping` says why."

      - alert: PosternOverloaded
        expr: sum by (limit) (rate(postern_overload_total{job="postern"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests keep being refused at the limit {{ $labels.limit }}."

      - alert: PosternFilesRunningOut
        expr: process_open_fds{job="postern"} / process_max_fds{job="postern"} > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its limit of open files."

      - alert: PosternUpstreamDown
        expr: min by (upstream) (postern_upstream_up{job="postern"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "At least one replica cannot reach {{ $labels.upstream }}. Run `postern status`."

      - alert: PosternUpstreamFailing
        expr: |
          sum by (upstream) (rate(postern_calls_total{job="postern", outcome="upstream_error"}[5m]))
            / sum by (upstream) (rate(postern_calls_total{job="postern"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.upstream }} fail."

      # This counter appears with its first event, which increase() cannot see. The `unless` finds that.
      - alert: PosternOutcomeUnknown
        expr: |
          sum by (upstream) (
            increase(postern_calls_total{job="postern", outcome="outcome_unknown"}[10m]) > 0
            or postern_calls_total{job="postern", outcome="outcome_unknown"}
              unless last_over_time(postern_calls_total{job="postern", outcome="outcome_unknown"}[1d] offset 10m)
          )
        labels: { severity: warning }
        annotations:
          summary: "A write to {{ $labels.upstream }} may or may not have run. The audit names it."

      # A job that failed is tried again within a minute, so a database's restart does not fire this.
      - alert: PosternJobFailing
        expr: sum by (task) (rate(postern_job_failures_total{job="postern"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Postern cannot {{ $labels.task }}. The log says why."
