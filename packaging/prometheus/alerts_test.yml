# promtool test rules alerts_test.yml
# Samples and evaluations are a minute apart, the most that the rules allow. The promtool of Prometheus 2.42 cannot
# write native histograms, so tests/live/prometheus_test.cpp covers those.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy, busy machine
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x30}
      - {series: 'up{instance="a"}', values: 1x30}
      # Another exporter, which is none of our business.
      - {series: 'up{instance="b"}', values: 0x30}
      # Eight busy CPUs, with short waits and brief throttling. Its stalls are from before the first scrape.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/api", state="running"}', values: 0+480x30}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/api"}', values: 50+600000x30}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/api", le="0.125"}', values: 0+600000x30}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/api", le="4"}', values: 40+600000x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="other"}', values: 900+30x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="throttled"}', values: 0+10x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/db"}', values: 900+30x30}
      - {series: 'waitscope_runqueue_longest_pending_seconds{instance="a", cgroup="/api"}', values: 0.02x30}
      # A build, whose long waits are for its own jobs.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/make", state="running"}', values: 0+60x30}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/make"}', values: 0+1000x30}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/make", le="0.125"}', values: 0+900x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/make", cause="sibling"}', values: 0+300x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/make", cause="other"}', values: 0+20x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/make", culprit_cgroup="/make"}', values: 0+300x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/make", culprit_cgroup="/api"}', values: 0+20x30}
      # A daemon that waits for longer than it runs, but does little of either.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/cron", state="running"}', values: 0+0.1x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/cron", cause="other"}', values: 0+0.5x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/cron", culprit_cgroup="/api"}', values: 0+0.5x30}
      # Kernel threads of low priority.
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/"}', values: 0+100x30}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/", le="0.125"}', values: 0+98x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/", cause="other"}', values: 0+1x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/", culprit_cgroup="/api"}', values: 0+1x30}
      # A kernel that hides 5% of its switches, at little cost.
      - {series: 'waitscope_lost_total{instance="a", reason="missed_switch"}', values: 0+30000x30}
      - {series: 'waitscope_unknown_thread_seconds_total{instance="a"}', values: 0+10x30}
      - {series: 'waitscope_lost_total{instance="a", reason="probe_skipped"}', values: 0+600x30}
      - {series: 'waitscope_flight_recordings_failed_total{instance="a", trigger="wait"}', values: 2x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[30m])', eval_time: 30m, exp_samples: []}

  - name: one stall, by a culprit that is new, beside a steady one that costs more
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x30}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/api"}', values: 7+1000x30}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/api", le="0.125"}', values: 0+1000x9 9999+1000x20}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="idle"}', values: 0+1x30}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="other"}', values: 500+0.25x9 502.75+0.25x20}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/db"}', values: 500+0.25x30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/backup"}', values: _x10 0.25x20}
    alert_rule_test:
      - {alertname: WaitscopeNoisyNeighbour, eval_time: 9m, exp_alerts: []}
      - alertname: WaitscopeNoisyNeighbour
        eval_time: 10m
        exp_alerts: &stall
          - exp_labels: {instance: a, cgroup: /api, culprit_cgroup: /backup, cause: other, pattern: stall, severity: warning}
            exp_annotations:
              summary: /backup stalled /api on a
              description: A thread waited over 125 ms for a CPU. This neighbour cost the cgroup 250ms in two minutes.
              remedy: &neighbour_remedy >-
                Lower the CPU weight of /backup, or move /backup to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /api`, or `report` on a flight recording, names the process and what works.
      - {alertname: WaitscopeNoisyNeighbour, eval_time: 15m, exp_alerts: *stall}
      - {alertname: WaitscopeNoisyNeighbour, eval_time: 18m, exp_alerts: []}

  - name: one stall, of a cgroup that is new
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x10}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/api"}', values: _x10 5}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/api", le="0.125"}', values: _x10 4}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="other"}', values: _x10 0.25}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/backup"}', values: _x10 0.25}
    alert_rule_test:
      - {alertname: WaitscopeNoisyNeighbour, eval_time: 10m, exp_alerts: *stall}

  - name: the weight to lower is where the paths part
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/shop/api", state="running"}', values: 0+30x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/shop/api", cause="other"}', values: 0+40x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/shop/api", culprit_cgroup="/batch/gzip"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/shop/api", culprit_cgroup="/shop/api2/job"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/shop/api", culprit_cgroup="/shop/api/job"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/shop/api", culprit_cgroup="/shop"}', values: 0+10x10}
    alert_rule_test:
      - alertname: WaitscopeNoisyNeighbour
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /shop/api, culprit_cgroup: /batch/gzip, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: /batch/gzip keeps delaying /shop/api on a
              description: This neighbour costs the cgroup 10s a minute.
              remedy: >-
                Lower the CPU weight of /batch, or move /batch/gzip to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /shop/api`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /shop/api, culprit_cgroup: /shop/api2/job, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: /shop/api2/job keeps delaying /shop/api on a
              description: This neighbour costs the cgroup 10s a minute.
              remedy: >-
                Lower the CPU weight of /shop/api2, or move /shop/api2/job to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /shop/api`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /shop/api, culprit_cgroup: /shop/api/job, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: /shop/api/job keeps delaying /shop/api on a
              description: This neighbour costs the cgroup 10s a minute.
              remedy: >-
                Lower the CPU weight of /shop/api/job, or move /shop/api/job to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /shop/api`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /shop/api, culprit_cgroup: /shop, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: /shop keeps delaying /shop/api on a
              description: This neighbour costs the cgroup 10s a minute.
              remedy: >-
                No cgroup's weight sets the two apart, so move the task to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /shop/api`, or `report` on a flight recording, names the process and what works.

  - name: steady delays, by a neighbour and by a quota
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/api", state="running"}', values: 0+30x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="other"}', values: 0+38x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/backup"}', values: 0+15x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="(others)"}', values: 0+8x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/db"}', values: 0+5x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/api"}', values: 0+20x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/shop", state="running"}', values: 0+40x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/shop", cause="throttled"}', values: 0+20x10}
    alert_rule_test:
      - {alertname: WaitscopeNoisyNeighbour, eval_time: 4m, exp_alerts: []}
      - alertname: WaitscopeNoisyNeighbour
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /api, culprit_cgroup: /backup, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: /backup keeps delaying /api on a
              description: This neighbour costs the cgroup 15s a minute.
              remedy: *neighbour_remedy
          - exp_labels: {instance: a, cgroup: /api, culprit_cgroup: /, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: / keeps delaying /api on a
              description: This neighbour costs the cgroup 10s a minute.
              remedy: >-
                No cgroup's weight sets the two apart, so move the task to other CPUs.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /api`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /api, culprit_cgroup: (others), cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: (others) keeps delaying /api on a
              description: This neighbour costs the cgroup 8s a minute.
              remedy: >-
                These are cgroups without a series of their own.
                A weight does nothing against a real-time task, or without the CPU controller:
                `waitscope sched --cgroup /api`, or `report` on a flight recording, names the process and what works.
      - {alertname: WaitscopeThrottled, eval_time: 4m, exp_alerts: []}
      - alertname: WaitscopeThrottled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /shop, cause: throttled, severity: warning}
            exp_annotations:
              summary: A CPU quota is holding back /shop on a
              description: Its threads are throttled for 20s a minute.
              remedy: >-
                Raise the quota, or run fewer threads. It may be a parent's, or a deadline task's budget:
                `waitscope sched --cgroup /shop` names its file.

  - name: steady throttling just above the threshold, scraped between the evaluations
    interval: 30s
    input_series:
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/shop", state="running"}', values: _ 0 _ 30 _ 60 _ 90 _ 120 _ 150 _ 180 _ 210 _ 240 _ 270}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/shop", cause="throttled"}', values: _ 0 _ 4 _ 8 _ 12 _ 16 _ 20 _ 24 _ 28 _ 32 _ 36}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="WaitscopeThrottled", alertstate="firing"})', eval_time: 10m, exp_samples: [{value: 1}]}

  - name: starved threads, while they wait and afterwards
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", version="1"}', values: 1x4}
      - {series: 'waitscope_runqueue_longest_pending_seconds{instance="a", cgroup="/api"}', values: 0 0 0 20 0}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/api"}', values: 9x3 10}
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/api", le="4"}', values: 9x4}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/api", cause="other"}', values: 0x3 30}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/api", culprit_cgroup="/backup"}', values: 0x3 30}
      # Prometheus 3 spells a whole bound this way.
      - {series: 'waitscope_runqueue_wait_seconds_bucket{instance="a", cgroup="/shop", le="4.0"}', values: 9x4}
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/shop"}', values: 9x3 10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/shop", cause="throttled"}', values: 0x3 5}
    alert_rule_test:
      - alertname: WaitscopeStarved
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /api, pattern: waiting, severity: critical}
            exp_annotations:
              summary: A thread of /api on a is getting no CPU
              description: It has waited 20s so far.
              remedy: &starved_remedy >-
                Look for a real-time task that holds its CPU, a tiny CPU weight or a tiny quota.
                `waitscope sched --cgroup /api` names the holder of a thread that still waits.
      - alertname: WaitscopeStarved
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /api, cause: other, culprit_cgroup: /backup, pattern: ended, severity: critical}
            exp_annotations:
              summary: A thread of /api on a waited over 4 s behind /backup
              description: That cause cost the cgroup 30s in two minutes.
              remedy: *starved_remedy
          - exp_labels: {instance: a, cgroup: /shop, cause: throttled, pattern: ended, severity: critical}
            exp_annotations:
              summary: A thread of /shop on a waited over 4 s for its CPU quota
              description: That cause cost the cgroup 5s in two minutes.
              remedy: >-
                Look for a real-time task that holds its CPU, a tiny CPU weight or a tiny quota.
                `waitscope sched --cgroup /shop` names the holder of a thread that still waits.

  - name: a tracer in trouble
    interval: 1m
    input_series:
      - {series: 'waitscope_runqueue_wait_seconds_count{instance="a", cgroup="/api"}', values: 0+60000x20}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/api", state="running"}', values: 0+60x20}
      - {series: 'waitscope_unknown_thread_seconds_total{instance="a"}', values: 0+20x20}
      - {series: 'waitscope_lost_total{instance="a", reason="missed_switch"}', values: 0+3000x20}
      - {series: 'waitscope_lost_total{instance="a", reason="ring_full"}', values: 0+6000x20}
      - {series: 'waitscope_flight_recordings_failed_total{instance="a", trigger="wait"}', values: 0x15 1x4}
      - {series: 'waitscope_build_info{instance="b", version="1"}', values: 1x9 stale}
      - {series: 'up{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - alertname: WaitscopeLosingData
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, reason: missed_switch, severity: warning}
            exp_annotations:
              summary: waitscope on a is losing events to missed_switch
              description: They come to 5% of the waits counted, so its figures fall short.
              remedy: The kernel is leaving out probes. Stop other tracers, or try another kernel.
          - exp_labels: {instance: a, reason: ring_full, severity: warning}
            exp_annotations:
              summary: waitscope on a is losing events to ring_full
              description: They come to 10% of the waits counted, so its figures fall short.
              remedy: Only flight recordings have gaps. Give waitscope, and the slice that it is in, more CPU weight.
      - alertname: WaitscopeRecordingFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: waitscope on a could not save a flight recording
              remedy: Its log gives the reason. Check that --flight-dir has room and can be written.
      - alertname: WaitscopeDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: waitscope on b does not answer
              remedy: Check `systemctl status waitscope` there. Until it is back, no other alert covers that host.
