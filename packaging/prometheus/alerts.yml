# Alerts on the metrics of `waitscope serve`, for Prometheus 2.42 or later, with native or classic histograms.
# The rules of a group run in order, and later ones read what earlier ones record.
groups:
  - name: waitscope
    rules:
      # These two name whoever an alert is about: namespace/pod/container, or the container, or the unit. Each has one
      # series for every cgroup, named or not, so that a join loses no alert. Without honor_labels, the names would be
      # those of waitscope's own pod, and are left out.
      - record: waitscope:victims
        expr: |
          group by (job, instance, cgroup, victim, namespace, pod, container, unit) (
            label_replace(label_replace(label_join(
              topk by (job, instance, cgroup) (1,
                timestamp(waitscope_cgroup_info)
                  unless on (job, instance, namespace, pod, container) waitscope_build_info{pod!=""}
                or on (job, instance, cgroup) group by (job, instance, cgroup, unit) (waitscope_cgroup_info)),
              "joined", "/", "namespace", "pod", "container"),
              "victim", "$1", "unit", "(.+)"),
              "victim", "$1", "joined", "/*([^/].*?)/*"))
          or on (job, instance, cgroup) group by (job, instance, cgroup) (
            waitscope_runqueue_wait_cause_seconds_total or waitscope_runqueue_longest_pending_seconds
            or waitscope_stall_longest_pending_seconds)
      # The last line is for alerts that have no culprit.
      - record: waitscope:culprits
        expr: |
          group without (cgroup, victim, namespace, pod, container, unit) (
            label_join(label_join(label_join(label_join(label_join(label_join(waitscope:victims,
              "culprit_cgroup", "", "cgroup"), "culprit", "", "victim"), "culprit_namespace", "", "namespace"),
              "culprit_pod", "", "pod"), "culprit_container", "", "container"), "culprit_unit", "", "unit"))
          or on (job, instance, culprit_cgroup) group by (job, instance, culprit_cgroup) (
            waitscope_runqueue_blame_seconds_total or waitscope_stall_blame_seconds_total)
          or group by (job, instance) (waitscope:victims)

      # Waits longer than a bound, from either kind of histogram. One without waits has no fraction, hence the last line.
      - record: waitscope:long_waits:total
        labels: {over: 125ms}
        expr: |
          waitscope_runqueue_wait_seconds_count - ignoring (le) waitscope_runqueue_wait_seconds_bucket{le="0.125"}
          or round(histogram_count(waitscope_runqueue_wait_seconds)
                   * histogram_fraction(0.125, +Inf, waitscope_runqueue_wait_seconds)) >= 0
          or 0 * sum without (cause) (waitscope_runqueue_wait_cause_seconds_total{cause="other"})
      - record: waitscope:long_waits:total
        labels: {over: 4s}
        expr: |
          waitscope_runqueue_wait_seconds_count - ignoring (le) waitscope_runqueue_wait_seconds_bucket{le=~"4(\\.0)?"}
          or round(histogram_count(waitscope_runqueue_wait_seconds)
                   * histogram_fraction(4, +Inf, waitscope_runqueue_wait_seconds)) >= 0
          or 0 * sum without (cause) (waitscope_runqueue_wait_cause_seconds_total{cause="other"})

      # The next three are growth over two minutes, where there was any. increase() would miss a series that a stall
      # creates. Such a series is in fewer scrapes than its host, and all of its value is new.
      - record: waitscope:long_waits:increase2m
        expr: |
          (
            waitscope:long_waits:total + 0
              and on (job, instance, cgroup)
                count_over_time(waitscope_runqueue_wait_cause_seconds_total{cause="other"}[2m])
                  < on (job, instance) group_left () sum by (job, instance) (count_over_time(waitscope_build_info[2m]))
            or waitscope:long_waits:total - min_over_time(waitscope:long_waits:total[2m])
          ) > 0
      - record: waitscope:cause_seconds:increase2m
        expr: |
          (
            waitscope_runqueue_wait_cause_seconds_total + 0
              and count_over_time(waitscope_runqueue_wait_cause_seconds_total[2m])
                < on (job, instance) group_left () sum by (job, instance) (count_over_time(waitscope_build_info[2m]))
            or waitscope_runqueue_wait_cause_seconds_total - min_over_time(waitscope_runqueue_wait_cause_seconds_total[2m])
          ) > 0
      - record: waitscope:blame_seconds:increase2m
        expr: |
          (
            waitscope_runqueue_blame_seconds_total + 0
              and count_over_time(waitscope_runqueue_blame_seconds_total[2m])
                < on (job, instance) group_left () sum by (job, instance) (count_over_time(waitscope_build_info[2m]))
            or waitscope_runqueue_blame_seconds_total - min_over_time(waitscope_runqueue_blame_seconds_total[2m])
          ) > 0.1

      # A cgroup's largest cause. Idle time is that of countless short wakeups, so it explains no long wait.
      - record: waitscope:main_cause_seconds:increase2m
        expr: topk by (job, instance, cgroup) (1, waitscope:cause_seconds:increase2m{cause!="idle"})
      # The other cgroups that delayed it, if they are that cause.
      - record: waitscope:neighbour_seconds:increase2m
        expr: |
          (
            waitscope:blame_seconds:increase2m
              unless label_replace(sum without (culprit_cgroup) (waitscope:blame_seconds:increase2m),
                                   "culprit_cgroup", "$1", "cgroup", "(.*)")
          ) and on (job, instance, cgroup) waitscope:main_cause_seconds:increase2m{cause="other"}
      # The one whose blame rose most over the two minutes before, since a steady neighbour explains no sudden stall.
      - record: waitscope:main_neighbour_seconds:increase2m
        expr: |
          waitscope:neighbour_seconds:increase2m and topk by (job, instance, cgroup) (1,
            waitscope:neighbour_seconds:increase2m - waitscope:blame_seconds:increase2m offset 2m
            or waitscope:neighbour_seconds:increase2m)

      # The root cgroup is left out of these two: it holds kernel threads of the lowest priority, which are meant to wait.
      - alert: WaitscopeNoisyNeighbour
        expr: |
          (
            waitscope:main_neighbour_seconds:increase2m{cgroup!="/"}
              and on (job, instance, cgroup) waitscope:long_waits:increase2m{over="125ms"}
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
          * on (job, instance, culprit_cgroup)
            group_left (culprit, culprit_namespace, culprit_pod, culprit_container, culprit_unit) waitscope:culprits
        keep_firing_for: 5m
        labels: {severity: warning, cause: other, pattern: stall}
        annotations:
          summary: "{{ or $labels.culprit $labels.culprit_cgroup }} stalled {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }}"
          description: >-
            A thread waited over 125 ms for a CPU. This neighbour cost the cgroup
            {{ $value | humanizeDuration }} in two minutes.
          # Weights count only among siblings, so $rival is the culprit's ancestor just below where the two paths part.
          remedy: &neighbour_remedy >-
            {{- $scope := or (and $labels.pod (print "--pod " $labels.namespace "/" $labels.pod))
            (and $labels.container (print "--container " $labels.container))
            (and $labels.unit (print "--unit " $labels.unit)) (print "--cgroup " $labels.cgroup) }}
            {{- $name := or $labels.culprit $labels.culprit_cgroup }}
            {{- $culprit := $labels.culprit_cgroup }}{{ $rest := printf "%s/" $labels.cgroup }}{{ $rival := "" }}
            {{- range $depth := (args "1" "2" "3" "4" "5" "6" "7" "8" "9") }}
            {{- $pattern := printf "^((?:/[^/]+){%s})/.*" $depth }}
            {{- if and (not $rival) (match $pattern (printf "%s/" $culprit)) }}
            {{- $ancestor := reReplaceAll $pattern "$1" (printf "%s/" $culprit) }}
            {{- if ne $ancestor (reReplaceAll $pattern "$1" $rest) }}{{ $rival = $ancestor }}{{ end }}
            {{- end }}{{ end }}
            {{- if eq $culprit "(others)" }}These are cgroups without a series of their own.
            {{- else if and $labels.pod $labels.culprit_pod }}Raise `resources.requests.cpu` of {{ $labels.victim }},
            or set `resources.limits.cpu` for {{ $name }}.
            {{- else if $labels.culprit_pod }}Set `resources.limits.cpu` for {{ $name }}.
            {{- else if and $labels.culprit_container (eq $rival $culprit) }}Lower its share with
            `{{ if match "libpod" $culprit }}podman{{ else }}docker{{ end }} update --cpu-shares N {{ $name }}`, or move it with `--cpuset-cpus`.
            {{- else if and $labels.culprit (match "[.](slice|service|scope)$" $rival) }}Lower its weight with
            `systemctl set-property {{ reReplaceAll ".*/" "" $rival }} CPUWeight=N`, or move {{ $name }} to other CPUs.
            {{- else if $rival }}Lower the CPU weight of {{ $rival }}, or move {{ $name }} to other CPUs.
            {{- else }}No cgroup's weight sets the two apart, so move the task to other CPUs.{{ end }}
            A weight does nothing against a real-time task, or without the CPU controller:
            `waitscope sched {{ $scope }}`, or `report` on a flight recording, names the process and what works.
      # The next two use rate(), since growth over two minutes spans only one when scrapes are a minute apart.
      # 3 s a minute is 5% of one thread's time. Each neighbour has its own alert, or two alike would take turns.
      - alert: WaitscopeNoisyNeighbour
        expr: |
          (
            (60 * rate(waitscope_runqueue_blame_seconds_total{cgroup!="/"}[3m]) and waitscope:neighbour_seconds:increase2m)
              > 3
              > on (job, instance, cgroup) group_left ()
                0.2 * 60 * rate(waitscope_thread_state_seconds_total{state="running"}[3m])
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
          * on (job, instance, culprit_cgroup)
            group_left (culprit, culprit_namespace, culprit_pod, culprit_container, culprit_unit) waitscope:culprits
        for: 5m
        labels: {severity: warning, cause: other, pattern: sustained}
        annotations:
          summary: "{{ or $labels.culprit $labels.culprit_cgroup }} keeps delaying {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }}"
          description: This neighbour costs the cgroup {{ $value | humanizeDuration }} a minute.
          remedy: *neighbour_remedy

      - alert: WaitscopeThrottled
        expr: |
          (
            60 * rate(waitscope_runqueue_wait_cause_seconds_total{cause="throttled"}[3m]) > 3
              > on (job, instance, cgroup) group_left ()
                0.1 * 60 * rate(waitscope_thread_state_seconds_total{state="running"}[3m])
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota is holding back {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }}"
          description: Its threads are throttled for {{ $value | humanizeDuration }} a minute.
          remedy: >-
            {{- $scope := or (and $labels.pod (print "--pod " $labels.namespace "/" $labels.pod))
            (and $labels.container (print "--container " $labels.container))
            (and $labels.unit (print "--unit " $labels.unit)) (print "--cgroup " $labels.cgroup) }}
            {{- if $labels.pod }}Raise or remove `resources.limits.cpu`
            {{- else if $labels.container }}Raise the quota with
            `{{ if match "libpod" $labels.cgroup }}podman{{ else }}docker{{ end }} update --cpus N {{ $labels.container }}`
            {{- else if $labels.unit }}Raise the quota with `systemctl set-property {{ $labels.unit }} CPUQuota=N%`
            {{- else }}Raise the quota{{ end }}, or run fewer threads. It may be a parent's, or a deadline task's budget:
            `waitscope sched {{ $scope }}` names its file.

      # A wait gets its causes when it ends.
      - alert: WaitscopeStarved
        expr: |
          (waitscope_runqueue_longest_pending_seconds > 4)
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
        labels: {severity: critical, pattern: waiting}
        annotations:
          summary: "A thread of {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }} is getting no CPU"
          description: It has waited {{ $value | humanizeDuration }} so far.
          remedy: &starved_remedy >-
            {{- $scope := or (and $labels.pod (print "--pod " $labels.namespace "/" $labels.pod))
            (and $labels.container (print "--container " $labels.container))
            (and $labels.unit (print "--unit " $labels.unit)) (print "--cgroup " $labels.cgroup) -}}
            Look for a real-time task that holds its CPU,
            {{ if $labels.pod }}or a tiny `resources.requests.cpu` or `resources.limits.cpu`
            {{- else if $labels.container }}or a tiny `--cpu-shares` or `--cpus`
            {{- else if $labels.unit }}or a tiny `CPUWeight=` or `CPUQuota=`
            {{- else }}a tiny CPU weight or a tiny quota{{ end }}.
            `waitscope sched {{ $scope }}` names the holder of a thread that still waits.
      - alert: WaitscopeStarved
        expr: |
          (
            (
              waitscope:main_cause_seconds:increase2m
                + on (job, instance, cgroup) group_left (culprit_cgroup) 0 * waitscope:main_neighbour_seconds:increase2m
              or on (job, instance, cgroup) waitscope:main_cause_seconds:increase2m
            ) and on (job, instance, cgroup) waitscope:long_waits:increase2m{over="4s"}
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
          * on (job, instance, culprit_cgroup)
            group_left (culprit, culprit_namespace, culprit_pod, culprit_container, culprit_unit) waitscope:culprits
        keep_firing_for: 5m
        labels: {severity: critical, pattern: ended}
        annotations:
          summary: >-
            A thread of {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }} waited over 4 s
            {{ if $labels.culprit_cgroup }}behind {{ or $labels.culprit $labels.culprit_cgroup }}
            {{- else if eq $labels.cause "throttled" }}for its CPU quota
            {{- else if eq $labels.cause "own" "sibling" }}behind its own cgroup
            {{- else }}for a CPU{{ end }}
          description: That cause cost the cgroup {{ $value | humanizeDuration }} in two minutes.
          remedy: *starved_remedy

      # Every other kind of stall. Waits for a CPU have the alerts above, and a long poll is rest.
      - record: waitscope:stall_seconds:total
        expr: |
          (waitscope_stall_seconds_sum or histogram_sum(waitscope_stall_seconds)) + 0
            and waitscope_stall_longest_pending_seconds{reason!~"throttled|idle|own|sibling|other|long_poll"}
      - record: waitscope:long_stalls:total
        labels: {over: 125ms}
        expr: |
          (
            waitscope_stall_seconds_count - ignoring (le) waitscope_stall_seconds_bucket{le="0.125"}
            or round(histogram_count(waitscope_stall_seconds) * histogram_fraction(0.125, +Inf, waitscope_stall_seconds)) >= 0
            or 0 * waitscope:stall_seconds:total
          ) and waitscope:stall_seconds:total
      - record: waitscope:long_stalls:total
        labels: {over: 1s}
        expr: |
          (
            waitscope_stall_seconds_count - ignoring (le) waitscope_stall_seconds_bucket{le=~"1(\\.0)?"}
            or round(histogram_count(waitscope_stall_seconds) * histogram_fraction(1, +Inf, waitscope_stall_seconds)) >= 0
            or 0 * waitscope:stall_seconds:total
          ) and waitscope:stall_seconds:total
      - record: waitscope:new_stall_series
        expr: |
          count_over_time(waitscope_stall_longest_pending_seconds[2m])
            < on (job, instance) group_left () sum by (job, instance) (count_over_time(waitscope_build_info[2m]))
      - record: waitscope:stall_seconds:increase2m
        expr: |
          (
            waitscope:stall_seconds:total + 0 and on (job, instance, cgroup, reason) waitscope:new_stall_series
            or waitscope:stall_seconds:total - min_over_time(waitscope:stall_seconds:total[2m])
          ) > 0
      - record: waitscope:long_stalls:increase2m
        expr: |
          (
            waitscope:long_stalls:total + 0 and on (job, instance, cgroup, reason) waitscope:new_stall_series
            or waitscope:long_stalls:total - min_over_time(waitscope:long_stalls:total[2m])
          ) > 0
      - record: waitscope:stall_blame_seconds:increase2m
        expr: |
          (
            waitscope_stall_blame_seconds_total + 0
              and count_over_time(waitscope_stall_blame_seconds_total[2m])
                < on (job, instance) group_left () sum by (job, instance) (count_over_time(waitscope_build_info[2m]))
            or waitscope_stall_blame_seconds_total - min_over_time(waitscope_stall_blame_seconds_total[2m])
          ) > 0
      # The heaviest culprit, if culprits account for half of the time: a wait for another machine has none, and must not
      # be put down to a peer on this one. Of a stall that goes on, two minutes of scrapes may hold only one.
      - record: waitscope:stall_culprit
        expr: |
          topk by (job, instance, cgroup, reason) (1, waitscope:stall_blame_seconds:increase2m)
            unless on (job, instance, cgroup, reason)
              2 * sum without (culprit_cgroup) (waitscope:stall_blame_seconds:increase2m{reason=~"peer|backpressure"})
                < (waitscope:stall_seconds:increase2m or 0 * waitscope:stall_seconds:total)
                  + clamp_max(waitscope_stall_longest_pending_seconds, 60)

      # Who has a stall of over 1 s, just ended or under way. Its past tells what is normal for a cgroup.
      - record: waitscope:stalled
        expr: |
          group without (over) (
            waitscope:long_stalls:increase2m{over="1s"}
            or (waitscope_stall_longest_pending_seconds > 1 and waitscope:stall_seconds:total))
      # Those for which that is a fault. A standby waits for its lock on purpose, so a habit of half an hour is none.
      # Watches, long polls and pipelines are waits on purpose too, so the cgroup must have had none for an hour, and
      # either be old enough to show that or wait for another cgroup here.
      - record: waitscope:stalled_unduly
        expr: |
          waitscope:stalled{reason=~"disk|memory|interrupts|steal"}
          or (
            waitscope:stalled{reason=~"lock|stopped|unexplained"}
              unless waitscope_stall_longest_pending_seconds > 30 * 60
              unless (last_over_time(waitscope:stalled[5m] offset 15m) and last_over_time(waitscope:stalled[5m] offset 30m))
          ) or (
            waitscope:stalled{reason=~"peer|backpressure", cgroup!="(overflow)"}
              unless waitscope_stall_longest_pending_seconds > 10 * 60
              unless last_over_time(waitscope:stalled[1h] offset 10m)
              and on (job, instance, cgroup, reason) (
                waitscope:stalled and on (job, instance, cgroup) waitscope:victims offset 30m
                or waitscope:stall_culprit
                  unless label_join(waitscope:stall_culprit, "culprit_cgroup", "", "cgroup"))
          )
      # Seconds a minute, where that is much and a fault: by its reason, by stalls that keep being long, or by having
      # tripled, also against the cgroup's running time, which mere load would raise as well.
      - record: waitscope:stall_seconds:undue_per_minute
        expr: |
          (
            60 * rate(waitscope:stall_seconds:total[3m]) > 3
              > on (job, instance, cgroup) group_left ()
                0.2 * 60 * rate(waitscope_thread_state_seconds_total{state="running"}[3m])
          ) and on (job, instance, cgroup, reason) (
            waitscope:stall_seconds:total{reason=~"memory|interrupts|steal"}
            or waitscope:long_stalls:increase2m{over="125ms", reason="disk"} >= 5
            or (
              waitscope:long_stalls:increase2m{over="125ms", reason=~"lock|peer|backpressure"} >= 5
                and on (job, instance, cgroup, reason) (
                  waitscope:stall_seconds:total{reason="lock"}
                  or waitscope:stall_culprit unless label_join(waitscope:stall_culprit, "culprit_cgroup", "", "cgroup"))
                unless last_over_time(waitscope:long_stalls:increase2m[5m] offset 1h) >= 5
            ) or (
              rate(waitscope:stall_seconds:total{cgroup!="(overflow)"}[3m])
                > 3 * rate(waitscope:stall_seconds:total[20m] offset 10m)
                  * on (job, instance, cgroup) group_left () clamp_min(
                    rate(waitscope_thread_state_seconds_total{state="running"}[3m])
                      / clamp_min(rate(waitscope_thread_state_seconds_total{state="running"}[20m] offset 10m), 1e-6), 1)
                and waitscope:stall_seconds:total offset 30m
            )
          )

      - record: waitscope:undue_stalls
        labels: {pattern: stall}
        expr: |
          waitscope:stall_seconds:increase2m and waitscope:stalled_unduly
            and on (job, instance, cgroup, reason) waitscope:long_stalls:increase2m{over="1s"}
      # Offsets stand in for `for`, which would start anew whenever another culprit is the heaviest.
      - record: waitscope:undue_stalls
        labels: {pattern: sustained}
        expr: |
          waitscope:stall_seconds:undue_per_minute
            and waitscope:stall_seconds:undue_per_minute offset 150s and waitscope:stall_seconds:undue_per_minute offset 5m
      - alert: WaitscopeStalled
        expr: |
          (
            waitscope:undue_stalls
              * on (job, instance, cgroup, reason) group_left (culprit_cgroup) waitscope:stall_culprit ^ 0
            or on (job, instance, cgroup, reason) waitscope:undue_stalls
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
          * on (job, instance, culprit_cgroup)
            group_left (culprit, culprit_namespace, culprit_pod, culprit_container, culprit_unit) waitscope:culprits
        keep_firing_for: 5m
        labels: {severity: warning}
        annotations:
          summary: &stall_summary >-
            {{ or $labels.victim $labels.cgroup }} on {{ $labels.instance }}
            {{ if eq $labels.pattern "stall" }}was stalled for over 1 s
            {{- else if eq $labels.pattern "sustained" }}keeps being stalled
            {{- else }}is stuck{{ end }}:
            {{ if eq $labels.reason "lock" }}waiting for a lock
            {{- else if eq $labels.reason "disk" }}waiting for the disk
            {{- else if eq $labels.reason "memory" }}waiting for memory
            {{- else if eq $labels.reason "peer" }}waiting for a reply
            {{- else if eq $labels.reason "backpressure" }}waiting for a reader
            {{- else if eq $labels.reason "stopped" }}stopped or frozen
            {{- else if eq $labels.reason "interrupts" }}losing its CPU to interrupts
            {{- else if eq $labels.reason "steal" }}losing its CPU to the hypervisor
            {{- else }}blocked in the kernel{{ end }}
            {{- if $labels.culprit_cgroup }}{{ if eq $labels.reason "stopped" }} by{{ else }}, behind{{ end }}
            {{ if eq $labels.culprit_cgroup $labels.cgroup }}its own threads
            {{- else }}{{ or $labels.culprit $labels.culprit_cgroup }}{{ end }}{{ end }}
          description: >-
            That cost its threads {{ $value | humanizeDuration }}
            {{ if eq $labels.pattern "stall" }}in two minutes{{ else }}a minute{{ end }}.
          remedy: &stall_remedy >-
            {{- $scope := or (and $labels.pod (print "--pod " $labels.namespace "/" $labels.pod))
            (and $labels.container (print "--container " $labels.container))
            (and $labels.unit (print "--unit " $labels.unit)) (print "--cgroup " $labels.cgroup) }}
            {{- $culprit := and (ne $labels.culprit_cgroup $labels.cgroup) (or $labels.culprit $labels.culprit_cgroup) }}
            {{- if eq $labels.reason "lock" }}Find what {{ or $culprit "the holder" }} does while it holds the lock, and
            move that out of it.
            {{- else if eq $labels.reason "disk" }}
            {{- if not $culprit }}Sync less often, raise its I/O limit if it has one, or use a faster disk.
            {{- else if $labels.culprit_pod }}Give {{ $culprit }} a volume on another disk, or another node.
            {{- else if $labels.culprit_container }}Limit {{ $culprit }} with `--device-write-bps`, or give it another disk.
            {{- else if $labels.culprit_unit }}Limit {{ $culprit }} with `IOWriteBandwidthMax=`, or give it another disk.
            {{- else }}Limit the I/O of {{ $culprit }}, or give it another disk.{{ end }}
            {{- else if eq $labels.reason "memory" }}Raise
            {{ if $labels.pod }}`resources.limits.memory`
            {{- else if $labels.container }}its limit with
            `{{ if match "libpod" $labels.cgroup }}podman{{ else }}docker{{ end }} update --memory N {{ $labels.container }}`
            {{- else if $labels.unit }}`MemoryHigh=` and `MemoryMax=`
            {{- else }}its memory limit{{ end }}, or free memory on the host.
            {{- else if eq $labels.reason "peer" }}Find why {{ or $culprit "the peer" }} answers late, and set a timeout.
            {{- else if eq $labels.reason "backpressure" }}Find why {{ or $culprit "the reader" }} reads slowly, or write
            without blocking.
            {{- else if eq $labels.reason "stopped" }}If that is not meant, detach the debugger, send SIGCONT, or
            {{ if and $labels.container (not $labels.pod) }}run
            `{{ if match "libpod" $labels.cgroup }}podman{{ else }}docker{{ end }} unpause {{ $labels.container }}`
            {{- else if and $labels.unit (not $labels.pod) }}run `systemctl thaw {{ $labels.unit }}`
            {{- else }}thaw its cgroup{{ end }}.
            {{- else if eq $labels.reason "interrupts" }}Steer the interrupts to other CPUs, or move it away from theirs.
            {{- else if eq $labels.reason "steal" }}Move the machine to a quieter host, or to dedicated CPUs.
            {{- else }}Look in the kernel's log for a device or file system that hangs.{{ end }}
            `waitscope why {{ $scope }}`, or `why -r` on a flight recording, follows the stall to its cause.
      - alert: WaitscopeStuck
        expr: |
          (
            (waitscope_stall_longest_pending_seconds > 4 and waitscope:stalled_unduly)
              * on (job, instance, cgroup, reason) group_left (culprit_cgroup) waitscope:stall_culprit ^ 0
            or on (job, instance, cgroup, reason) (waitscope_stall_longest_pending_seconds > 4 and waitscope:stalled_unduly)
          )
          * on (job, instance, cgroup) group_left (victim, namespace, pod, container, unit) waitscope:victims
          * on (job, instance, culprit_cgroup)
            group_left (culprit, culprit_namespace, culprit_pod, culprit_container, culprit_unit) waitscope:culprits
        labels:
          severity: '{{ if eq $labels.reason "disk" "memory" }}critical{{ else }}warning{{ end }}'
          pattern: waiting
        annotations:
          summary: *stall_summary
          description: A thread has been so for {{ $value | humanizeDuration }}.
          remedy: *stall_remedy

      # Some kernels hide a few switches from every tracer, so those must also leave much of the time unaccounted for.
      - alert: WaitscopeLosingData
        expr: |
          (rate(waitscope_lost_total{reason!="rate_limited"}[5m]) > 1)
            / on (job, instance) group_left () clamp_min(sum by (job, instance) (
                histogram_count(rate(waitscope_runqueue_wait_seconds[5m]))
                or rate(waitscope_runqueue_wait_seconds_count[5m])), 1)
            > 0.01
          unless (
            rate(waitscope_lost_total{reason="missed_switch"}[5m])
              unless on (job, instance) rate(waitscope_unknown_thread_seconds_total[5m])
                > on (job, instance) 0.1 * sum by (job, instance) (rate(waitscope_thread_state_seconds_total[5m]))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "waitscope on {{ $labels.instance }} is losing events to {{ $labels.reason }}"
          description: They come to {{ $value | humanizePercentage }} of the waits counted, so its figures fall short.
          remedy: >-
            {{ if eq $labels.reason "ring_full" }}Only flight recordings have gaps.
            {{- if $labels.pod }} Raise waitscope's `resources.requests.cpu`.
            {{- else }} Give waitscope, and the slice that it is in, more CPU weight.{{ end }}
            {{- else if eq $labels.reason "culprits_full" }}Only blame is incomplete. Narrow the scope, or scrape more often.
            {{- else if eq $labels.reason "no_task_storage" }}Check that the machine has free memory.
            {{- else }}The kernel is leaving out probes. Stop other tracers, or try another kernel.{{ end }}
      - alert: WaitscopeRecordingFailed
        expr: sum without (trigger) (increase(waitscope_flight_recordings_failed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "waitscope on {{ $labels.instance }} could not save a flight recording"
          remedy: Its log gives the reason. Check that --flight-dir has room and can be written.
      - alert: WaitscopeDown
        expr: up == 0 and on (job, instance) last_over_time(waitscope_build_info[1h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "waitscope on {{ $labels.instance }} does not answer"
          remedy: >-
            {{ if $labels.pod }}Check `kubectl describe pod -n {{ $labels.namespace }} {{ $labels.pod }}`.
            {{- else }}Check `systemctl status waitscope` there.{{ end }} Until it is back, no other alert covers that host.
