# promtool test rules stalls_test.yml
# The alerts on stalls other than waits for a CPU, and the names in all alerts. Samples are a minute apart.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: what is normal raises nothing
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x100}
      # A watch that is renewed every five minutes, beside a healthy database on this machine.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/kubelet", state="running"}', values: 0+3x100}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/kubelet", reason="peer"}', values: 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/kubelet", reason="peer"}', values: 0+5x4 325+5x4 650+5x4 975+5x4 1300+5x4 1625+5x4 1950+5x4 2275+5x4}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/kubelet", reason="peer"}', values: 0+100x4 501+100x4 1002+100x4 1503+100x4 2004+100x4 2505+100x4 3006+100x4 3507+100x4}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/kubelet", reason="peer", le="1"}', values: 0+100x39}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/kubelet", reason="peer", culprit_cgroup="/db"}', values: 0+5x39}
      # A consumer whose every poll is long.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/consumer", state="running"}', values: 0+1x100}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/consumer", reason="peer"}', values: 12x100}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/consumer", reason="peer"}', values: 0+60x100}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/consumer", reason="peer"}', values: 0+2x100}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/consumer", reason="peer", le="0.125"}', values: 0x100}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/consumer", reason="peer", le="1"}', values: 0x100}
      # A long poll on this machine, and a build that waits for its own jobs.
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/ui", reason="long_poll"}', values: _x49 20x50}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/ui", reason="long_poll"}', values: _x49 0+60x50}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/ui", reason="long_poll"}', values: _x49 1+2x50}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/ui", reason="long_poll", le="1"}', values: _x49 0x50}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/make", reason="sibling"}', values: 0x100}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/make", reason="sibling"}', values: 0+300x100}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/make", reason="sibling"}', values: 0+9x100}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/make", reason="sibling", le="1"}', values: 0x100}
      # A database that syncs all the time, quickly, and whose load grows fivefold.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/db", state="running"}', values: 0+6x59 384+30x40}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/db", reason="disk"}', values: 0.002x100}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/db", reason="disk"}', values: 0+4x59 256+20x40}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/db", reason="disk"}', values: 0+900x100}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/db", reason="disk", le="0.125"}', values: 0+900x100}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/db", reason="disk", le="1"}', values: 0+900x100}
      # A standby that has waited for days.
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/standby", reason="lock"}', values: 200000+60x100}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/standby", reason="lock"}', values: 0x100}
    promql_expr_test:
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (count_over_time(ALERTS{alertstate="firing"}[100m]))
        eval_time: 100m
        exp_samples: []

  - name: one long stall, which is the first value of its series
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x20}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/api", namespace="shop", pod="api-1", container="app"}', values: 1x20}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/db", namespace="shop", pod="db-0", container="pg"}', values: 1x20}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/docker-1.scope", container="cache"}', values: 1x20}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/backup.service", unit="backup.service"}', values: 1x20}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/k/api", reason="lock"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/k/api", reason="lock"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/k/api", reason="lock"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/k/api", reason="lock", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/k/api", reason="lock", culprit_cgroup="/k/db"}', values: _x10 4x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/k/api", reason="peer"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/k/api", reason="peer"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/k/api", reason="peer"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/k/api", reason="peer", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/k/api", reason="peer", culprit_cgroup="/k/db"}', values: _x10 4x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/k/api", reason="memory"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/k/api", reason="memory"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/k/api", reason="memory"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/k/api", reason="memory", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/system.slice/docker-1.scope", reason="disk"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/system.slice/docker-1.scope", reason="disk"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/system.slice/docker-1.scope", reason="disk"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/system.slice/docker-1.scope", reason="disk", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/system.slice/docker-1.scope", reason="disk", culprit_cgroup="/system.slice/backup.service"}', values: _x10 4x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/system.slice/backup.service", reason="backpressure"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/system.slice/backup.service", reason="backpressure"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/system.slice/backup.service", reason="backpressure"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/system.slice/backup.service", reason="backpressure", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/system.slice/backup.service", reason="backpressure", culprit_cgroup="/system.slice/docker-1.scope"}', values: _x10 4x9}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/plain", reason="lock"}', values: _x10 0x9}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/plain", reason="lock"}', values: _x10 4x9}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/plain", reason="lock"}', values: _x10 1x9}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/plain", reason="lock", le="1"}', values: _x10 0x9}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/plain", reason="lock", culprit_cgroup="/plain"}', values: _x10 4x9}
    alert_rule_test:
      - {alertname: WaitscopeStalled, eval_time: 9m, exp_alerts: []}
      - alertname: WaitscopeStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, culprit_cgroup: /k/db, culprit: shop/db-0/pg, culprit_namespace: shop, culprit_pod: db-0, culprit_container: pg, reason: lock, pattern: stall, severity: warning}
            exp_annotations:
              summary: "shop/api-1/app on a was stalled for over 1 s: waiting for a lock, behind shop/db-0/pg"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Find what shop/db-0/pg does while it holds the lock, and move that out of it. `waitscope why --pod
                shop/api-1`, or `why -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, culprit_cgroup: /k/db, culprit: shop/db-0/pg, culprit_namespace: shop, culprit_pod: db-0, culprit_container: pg, reason: peer, pattern: stall, severity: warning}
            exp_annotations:
              summary: "shop/api-1/app on a was stalled for over 1 s: waiting for a reply, behind shop/db-0/pg"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Find why shop/db-0/pg answers late, and set a timeout. `waitscope why --pod shop/api-1`, or `why -r` on
                a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, reason: memory, pattern: stall, severity: warning}
            exp_annotations:
              summary: "shop/api-1/app on a was stalled for over 1 s: waiting for memory"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Raise `resources.limits.memory`, or free memory on the host. `waitscope why --pod shop/api-1`, or `why
                -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /system.slice/docker-1.scope, victim: cache, container: cache, culprit_cgroup: /system.slice/backup.service, culprit: backup.service, culprit_unit: backup.service, reason: disk, pattern: stall, severity: warning}
            exp_annotations:
              summary: "cache on a was stalled for over 1 s: waiting for the disk, behind backup.service"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Limit backup.service with `IOWriteBandwidthMax=`, or give it another disk. `waitscope why --container
                cache`, or `why -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /system.slice/docker-1.scope, victim: cache, container: cache, reason: stopped, pattern: stall, severity: warning}
            exp_annotations:
              summary: "cache on a was stalled for over 1 s: stopped or frozen"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                If that is not meant, detach the debugger, send SIGCONT, or run `docker unpause cache`. `waitscope why
                --container cache`, or `why -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /system.slice/backup.service, victim: backup.service, unit: backup.service, culprit_cgroup: /system.slice/docker-1.scope, culprit: cache, culprit_container: cache, reason: backpressure, pattern: stall, severity: warning}
            exp_annotations:
              summary: "backup.service on a was stalled for over 1 s: waiting for a reader, behind cache"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Find why cache reads slowly, or write without blocking. `waitscope why --unit backup.service`, or `why
                -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /plain, culprit_cgroup: /plain, reason: lock, pattern: stall, severity: warning}
            exp_annotations:
              summary: "/plain on a was stalled for over 1 s: waiting for a lock, behind its own threads"
              description: That cost its threads 4s in two minutes.
              remedy: >-
                Find what the holder does while it holds the lock, and move that out of it. `waitscope why --cgroup
                /plain`, or `why -r` on a flight recording, follows the stall to its cause.
      - {alertname: WaitscopeStalled, eval_time: 19m, exp_alerts: []}

  - name: stalls that do not end page for a while, and a dead disk for as long as it is dead
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x80}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/api", namespace="shop", pod="api-1", container="app"}', values: 1x80}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/db", namespace="shop", pod="db-0", container="pg"}', values: 1x80}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/docker-1.scope", container="cache"}', values: 1x80}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/backup.service", unit="backup.service"}', values: 1x80}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/k/api", reason="lock"}', values: 0x4 20+60x75}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/k/api", reason="lock"}', values: 0x80}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/k/api", reason="lock", culprit_cgroup="/k/db"}', values: _x5 20+60x75}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped"}', values: 0x4 20+60x75}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/system.slice/docker-1.scope", reason="stopped"}', values: 0x80}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/system.slice/backup.service", reason="disk"}', values: 0x4 20+60x75}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/system.slice/backup.service", reason="disk"}', values: 0x80}
    alert_rule_test:
      - alertname: WaitscopeStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, culprit_cgroup: /k/db, culprit: shop/db-0/pg, culprit_namespace: shop, culprit_pod: db-0, culprit_container: pg, reason: lock, pattern: waiting, severity: warning}
            exp_annotations:
              summary: "shop/api-1/app on a is stuck: waiting for a lock, behind shop/db-0/pg"
              description: A thread has been so for 20s.
              remedy: >-
                Find what shop/db-0/pg does while it holds the lock, and move that out of it. `waitscope why --pod
                shop/api-1`, or `why -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /system.slice/docker-1.scope, victim: cache, container: cache, reason: stopped, pattern: waiting, severity: warning}
            exp_annotations:
              summary: "cache on a is stuck: stopped or frozen"
              description: A thread has been so for 20s.
              remedy: >-
                If that is not meant, detach the debugger, send SIGCONT, or run `docker unpause cache`. `waitscope why
                --container cache`, or `why -r` on a flight recording, follows the stall to its cause.
          - exp_labels: {instance: a, cgroup: /system.slice/backup.service, victim: backup.service, unit: backup.service, reason: disk, pattern: waiting, severity: critical}
            exp_annotations:
              summary: "backup.service on a is stuck: waiting for the disk"
              description: A thread has been so for 20s.
              remedy: >-
                Sync less often, raise its I/O limit if it has one, or use a faster disk. `waitscope why --unit
                backup.service`, or `why -r` on a flight recording, follows the stall to its cause.
    promql_expr_test:
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (count_over_time(ALERTS{alertstate="firing"}[40m]))
        eval_time: 80m
        exp_samples:
          - {value: 1, labels: '{alertname="WaitscopeStuck", cgroup="/system.slice/backup.service", pattern="waiting"}'}

  - name: a peer on another machine is judged by the past, and one on this machine at once
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x110}
      # It has never waited long, and then hangs.
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/hangs", reason="peer"}', values: 0x39 20+60x70}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/hangs", reason="peer"}', values: 0+1x110}
      # Its replies come to take ten times as long, though none is long.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/slows", state="running"}', values: 0+6x110}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/slows", reason="peer"}', values: 0x110}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/slows", reason="peer"}', values: 0+2x34 88+20x75}
      # From its start, each request takes 300 ms.
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/client", state="running"}', values: 0+1x110}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/client", reason="peer"}', values: 0.1x110}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/client", reason="peer"}', values: 0+30x110}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/client", reason="peer"}', values: 0+100x110}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/client", reason="peer", le="0.125"}', values: 0x110}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/client", reason="peer", le="1"}', values: 0+100x110}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/client", reason="peer", culprit_cgroup="/server"}', values: 0+30x110}
    promql_expr_test:
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{alertname="WaitscopeStalled", cgroup="/client", pattern="sustained", culprit_cgroup="/server"}'}
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (ALERTS{alertstate="firing"})
        eval_time: 34m
        exp_samples:
          - {value: 1, labels: '{alertname="WaitscopeStalled", cgroup="/client", pattern="sustained", culprit_cgroup="/server"}'}
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (ALERTS{alertstate="firing"})
        eval_time: 42m
        exp_samples:
          - {value: 1, labels: '{alertname="WaitscopeStalled", cgroup="/client", pattern="sustained", culprit_cgroup="/server"}'}
          - {value: 1, labels: '{alertname="WaitscopeStuck", cgroup="/hangs", pattern="waiting"}'}
          - {value: 1, labels: '{alertname="WaitscopeStalled", cgroup="/slows", pattern="sustained"}'}
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (count_over_time(ALERTS{alertstate="firing"}[35m]))
        eval_time: 110m
        exp_samples: []

  - name: steady losses, by two culprits that take turns
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/vm", state="running"}', values: 0+30x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/irq", state="running"}', values: 0+30x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/db", state="running"}', values: 0+30x10}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/vm", reason="steal"}', values: 0x10}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/vm", reason="steal"}', values: 0+12x10}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/irq", reason="interrupts"}', values: 0x10}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/irq", reason="interrupts"}', values: 0+9x10}
      - {series: 'waitscope_stall_longest_pending_seconds{instance="a", cgroup="/db", reason="disk"}', values: 0x10}
      - {series: 'waitscope_stall_seconds_sum{instance="a", cgroup="/db", reason="disk"}', values: 0+20x10}
      - {series: 'waitscope_stall_seconds_count{instance="a", cgroup="/db", reason="disk"}', values: 0+40x10}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/db", reason="disk", le="0.125"}', values: 0+10x10}
      - {series: 'waitscope_stall_seconds_bucket{instance="a", cgroup="/db", reason="disk", le="1"}', values: 0+40x10}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/db", reason="disk", culprit_cgroup="/a"}', values: 0 0 20 20 40 40 60 60 80 80 100}
      - {series: 'waitscope_stall_blame_seconds_total{instance="a", cgroup="/db", reason="disk", culprit_cgroup="/b"}', values: 0 20 20 40 40 60 60 80 80 100 100}
    promql_expr_test:
      - expr: group by (alertname, cgroup, culprit_cgroup, pattern) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (cgroup, reason) (ALERTS{pattern="sustained", alertstate="firing"}) ^ 0
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{cgroup="/vm", reason="steal"}'}
          - {value: 1, labels: '{cgroup="/irq", reason="interrupts"}'}
          - {value: 1, labels: '{cgroup="/db", reason="disk"}'}

  - name: the alerts on waits for a CPU name their pods, containers and units
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a"}', values: 1x10}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/api", namespace="shop", pod="api-1", container="app"}', values: 1x10}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/db", namespace="shop", pod="db-0", container="pg"}', values: 1x10}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/docker-1.scope", container="cache"}', values: 1x10}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/system.slice/backup.service", unit="backup.service"}', values: 1x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/k/api", state="running"}', values: 0+30x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/k/api", cause="throttled"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/k/api", cause="other"}', values: 0+20x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/system.slice/docker-1.scope", state="running"}', values: 0+30x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/system.slice/docker-1.scope", cause="throttled"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/system.slice/docker-1.scope", cause="other"}', values: 0+20x10}
      - {series: 'waitscope_thread_state_seconds_total{instance="a", cgroup="/system.slice/backup.service", state="running"}', values: 0+30x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/system.slice/backup.service", cause="throttled"}', values: 0+10x10}
      - {series: 'waitscope_runqueue_wait_cause_seconds_total{instance="a", cgroup="/system.slice/backup.service", cause="other"}', values: 0+20x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/k/api", culprit_cgroup="/k/db"}', values: 0+20x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/system.slice/docker-1.scope", culprit_cgroup="/system.slice/backup.service"}', values: 0+20x10}
      - {series: 'waitscope_runqueue_blame_seconds_total{instance="a", cgroup="/system.slice/backup.service", culprit_cgroup="/system.slice/docker-1.scope"}', values: 0+20x10}
      - {series: 'waitscope_runqueue_longest_pending_seconds{instance="a", cgroup="/k/api"}', values: 9x10}
    alert_rule_test:
      - alertname: WaitscopeThrottled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, cause: throttled, severity: warning}
            exp_annotations:
              summary: "A CPU quota is holding back shop/api-1/app on a"
              description: Its threads are throttled for 10s a minute.
              remedy: >-
                Raise or remove `resources.limits.cpu`, or run fewer threads. It may be a parent's, or a deadline task's
                budget: `waitscope sched --pod shop/api-1` names its file.
          - exp_labels: {instance: a, cgroup: /system.slice/docker-1.scope, victim: cache, container: cache, cause: throttled, severity: warning}
            exp_annotations:
              summary: "A CPU quota is holding back cache on a"
              description: Its threads are throttled for 10s a minute.
              remedy: >-
                Raise the quota with `docker update --cpus N cache`, or run fewer threads. It may be a parent's, or a
                deadline task's budget: `waitscope sched --container cache` names its file.
          - exp_labels: {instance: a, cgroup: /system.slice/backup.service, victim: backup.service, unit: backup.service, cause: throttled, severity: warning}
            exp_annotations:
              summary: "A CPU quota is holding back backup.service on a"
              description: Its threads are throttled for 10s a minute.
              remedy: >-
                Raise the quota with `systemctl set-property backup.service CPUQuota=N%`, or run fewer threads. It may
                be a parent's, or a deadline task's budget: `waitscope sched --unit backup.service` names its file.
      - alertname: WaitscopeNoisyNeighbour
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, culprit_cgroup: /k/db, culprit: shop/db-0/pg, culprit_namespace: shop, culprit_pod: db-0, culprit_container: pg, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: "shop/db-0/pg keeps delaying shop/api-1/app on a"
              description: This neighbour costs the cgroup 20s a minute.
              remedy: >-
                Raise `resources.requests.cpu` of shop/api-1/app, or set `resources.limits.cpu` for shop/db-0/pg. A
                weight does nothing against a real-time task, or without the CPU controller: `waitscope sched --pod
                shop/api-1`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /system.slice/docker-1.scope, victim: cache, container: cache, culprit_cgroup: /system.slice/backup.service, culprit: backup.service, culprit_unit: backup.service, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: "backup.service keeps delaying cache on a"
              description: This neighbour costs the cgroup 20s a minute.
              remedy: >-
                Lower its weight with `systemctl set-property backup.service CPUWeight=N`, or move backup.service to
                other CPUs. A weight does nothing against a real-time task, or without the CPU controller: `waitscope
                sched --container cache`, or `report` on a flight recording, names the process and what works.
          - exp_labels: {instance: a, cgroup: /system.slice/backup.service, victim: backup.service, unit: backup.service, culprit_cgroup: /system.slice/docker-1.scope, culprit: cache, culprit_container: cache, cause: other, pattern: sustained, severity: warning}
            exp_annotations:
              summary: "cache keeps delaying backup.service on a"
              description: This neighbour costs the cgroup 20s a minute.
              remedy: >-
                Lower its share with `docker update --cpu-shares N cache`, or move it with `--cpuset-cpus`. A weight
                does nothing against a real-time task, or without the CPU controller: `waitscope sched --unit
                backup.service`, or `report` on a flight recording, names the process and what works.
      - alertname: WaitscopeStarved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, cgroup: /k/api, victim: shop/api-1/app, namespace: shop, pod: api-1, container: app, pattern: waiting, severity: critical}
            exp_annotations:
              summary: "A thread of shop/api-1/app on a is getting no CPU"
              description: It has waited 9s so far.
              remedy: >-
                Look for a real-time task that holds its CPU, or a tiny `resources.requests.cpu` or
                `resources.limits.cpu`. `waitscope sched --pod shop/api-1` names the holder of a thread that still
                waits.

  - name: the labels of waitscope's own pod name no victim
    interval: 1m
    input_series:
      - {series: 'waitscope_build_info{instance="a", namespace="ops", pod="waitscope-x", container="waitscope"}', values: 1x2}
      - {series: 'waitscope_cgroup_info{instance="a", cgroup="/k/api", exported_pod="api-1", namespace="ops", pod="waitscope-x", container="waitscope"}', values: 1x2}
      - {series: 'waitscope_runqueue_longest_pending_seconds{instance="a", cgroup="/k/api", namespace="ops", pod="waitscope-x", container="waitscope"}', values: 9x2}
    promql_expr_test:
      - expr: group by (cgroup, pod, victim) (ALERTS)
        eval_time: 2m
        exp_samples: [{value: 1, labels: '{cgroup="/k/api"}'}]
