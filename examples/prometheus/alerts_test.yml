# promtool test rules alerts_test.yml
# Each test has a series that must fire and one that must not.
rule_files:
  - alerts.yml

tests:
  - input_series:
      - {series: 'heaptop_gc_pause_seconds_sum{comm="busy",kind="young"}', values: 0+5x20}
      - {series: 'heaptop_gc_pause_seconds_sum{comm="busy",kind="full"}', values: 0+4x20}
      - {series: 'heaptop_gc_pause_seconds_sum{comm="calm",kind="young"}', values: 0+5x20}
    interval: 1m
    alert_rule_test:
      - {eval_time: 9m, alertname: GcTakesMuchTime}
      - eval_time: 20m
        alertname: GcTakesMuchTime
        exp_alerts:
          - exp_labels: {comm: busy, severity: warning}
            exp_annotations: {summary: busy is paused 15% of the time}

  - input_series:
      - {series: 'heaptop_gc_pause_seconds_bucket{comm="slow",le="0.5"}', values: 0+90x20}
      - {series: 'heaptop_gc_pause_seconds_bucket{comm="slow",le="1"}', values: 0+100x20}
      - {series: 'heaptop_gc_pause_seconds_bucket{comm="slow",le="+Inf"}', values: 0+100x20}
      - {series: 'heaptop_gc_pause_seconds_bucket{comm="quick",le="0.5"}', values: 0+100x20}
      - {series: 'heaptop_gc_pause_seconds_bucket{comm="quick",le="+Inf"}', values: 0+100x20}
    interval: 1m
    alert_rule_test:
      - eval_time: 20m
        alertname: GcPausesAreLong
        exp_alerts:
          - exp_labels: {comm: slow, severity: warning}
            exp_annotations: {summary: 1 in 100 pauses of slow lasts over half a second}

  - input_series:
      - {series: 'heaptop_gc_current_pause_seconds{comm="stuck"}', values: 0 42}
      - {series: 'heaptop_gc_current_pause_seconds{comm="brief"}', values: 0 0.2}
    interval: 1m
    alert_rule_test:
      - eval_time: 1m
        alertname: PausedNow
        exp_alerts:
          - exp_labels: {comm: stuck, severity: critical}
            exp_annotations: {summary: stuck has been stopped for 42s}

  - input_series:
      - {series: 'heaptop_allocated_bytes_total{comm="jump"}', values: 0+3e9x59 18e10+6e10x20}
      - {series: 'heaptop_allocation_error_ratio{comm="jump"}', values: 0.05+0x80}
      - {series: 'heaptop_allocated_bytes_total{comm="vague"}', values: 0+3e9x59 18e10+6e10x20}
      - {series: 'heaptop_allocation_error_ratio{comm="vague"}', values: 0.6+0x80}
      - {series: 'heaptop_allocated_bytes_total{comm="steady"}', values: 0+6e10x80}
      - {series: 'heaptop_allocation_error_ratio{comm="steady"}', values: 0+0x80}
    interval: 1m
    alert_rule_test:
      - eval_time: 80m
        alertname: AllocationRateJumped
        exp_alerts:
          - exp_labels: {comm: jump, severity: info}
            exp_annotations: {summary: jump allocates over three times as fast as it did}

  - input_series:
      - {series: 'up{job="heaptop",instance="a"}', values: 0+0x10}
      - {series: 'up{job="heaptop",instance="b"}', values: 1+0x10}
      - {series: 'heaptop_last_collection_timestamp_seconds{instance="b"}', values: 0+0x10}
      - {series: 'heaptop_last_collection_timestamp_seconds{instance="c"}', values: 0+60x10}
      - {series: 'heaptop_lost_total{instance="c",what="threads"}', values: 0+1x10}
      - {series: 'heaptop_lost_total{instance="c",what="pause_events"}', values: 0+1x10}
      - {series: 'heaptop_series_overflow_total{instance="b"}', values: 7+0x10}
      - {series: 'heaptop_series_overflow_total{instance="c"}', values: 0+1x10}
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: HeaptopDown
        exp_alerts:
          - exp_labels: {job: heaptop, instance: a, severity: warning}
            exp_annotations: {summary: heaptop on a does not answer}
      - eval_time: 10m
        alertname: HeaptopStalled
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: heaptop on b serves old figures}
      - eval_time: 10m
        alertname: HeaptopLosesData
        exp_alerts:
          - exp_labels: {instance: c, what: threads, severity: warning}
            exp_annotations: {summary: heaptop on c had no room for some threads}
      - eval_time: 10m
        alertname: HeaptopSeriesOverflow
        exp_alerts:
          - exp_labels: {instance: c, severity: info}
            exp_annotations: {summary: heaptop on c needs a higher --max-series}
