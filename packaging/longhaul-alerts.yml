# Example alerts for the gauges that longhaul-nightly@.service writes. Add this file to Prometheus's rule_files.
groups:
  - name: longhaul
    rules:
      - alert: LonghaulRunFailed
        expr: longhaul_run_failed == 1
        labels:
          severity: critical
        annotations:
          summary: "longhaul {{ $labels.command }} failed for the link to {{ $labels.host }}"

      # The timer starts a run every 23 to 25 hours, and an hour later when the clocks go back.
      - alert: LonghaulResultStale
        expr: time() - longhaul_result_timestamp_seconds{command="bw"} > 27 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The link to {{ $labels.host }} has not been measured for more than a day"

      - alert: LonghaulLinkWorse
        expr: longhaul_finding{command="compare", id=~"rate-fell|rtt-rose|loss-rose"} == 1
        labels:
          severity: warning
        annotations:
          summary: "The link to {{ $labels.host }} is worse than it was: {{ $labels.id }}"
