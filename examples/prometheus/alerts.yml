groups:
  - name: heaptop-programs
    rules:
      # Processes that share their labels add up here; `serve --labels pid` keeps them apart.
      - alert: GcTakesMuchTime
        expr: sum without (kind) (rate(heaptop_gc_pause_seconds_sum[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.comm }} is paused {{ $value | humanizePercentage }} of the time"

      - alert: GcPausesAreLong
        expr: |
          histogram_quantile(0.99,
            sum without (kind) (rate(heaptop_gc_pause_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "1 in 100 pauses of {{ $labels.comm }} lasts over half a second"

      - alert: PausedNow
        expr: heaptop_gc_current_pause_seconds > 10
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.comm }} has been stopped for {{ $value | humanizeDuration }}"

      - alert: AllocationRateJumped
        expr: |
          rate(heaptop_allocated_bytes_total[5m]) > 100e6
            and rate(heaptop_allocated_bytes_total[5m])
              > 3 * rate(heaptop_allocated_bytes_total[30m] offset 30m)
            and max_over_time(heaptop_allocation_error_ratio[1h]) < 0.25
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.comm }} allocates over three times as fast as it did"

  - name: heaptop-itself
    rules:
      - alert: HeaptopDown
        expr: up{job="heaptop"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "heaptop on {{ $labels.instance }} does not answer"

      - alert: HeaptopStalled
        expr: time() - heaptop_last_collection_timestamp_seconds > 180
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "heaptop on {{ $labels.instance }} serves old figures"

      - alert: HeaptopLosesData
        expr: increase(heaptop_lost_total{what!="pause_events"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "heaptop on {{ $labels.instance }} had no room for some {{ $labels.what }}"

      - alert: HeaptopSeriesOverflow
        expr: increase(heaptop_series_overflow_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: "heaptop on {{ $labels.instance }} needs a higher --max-series"
