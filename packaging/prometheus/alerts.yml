# Alerts on the metrics of `waitscope serve`, for Prometheus 2.42 or later, with native or classic histograms.
# The rules of a group run in order, and later ones read what earlier ones record.
groups:
  - name: waitscope
    rules:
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
          waitscope:main_neighbour_seconds:increase2m{cgroup!="/"}
            and on (job, instance, cgroup) waitscope:long_waits:increase2m{over="125ms"}
        keep_firing_for: 5m
        labels: {severity: warning, cause: other, pattern: stall}
        annotations:
          summary: "{{ $labels.culprit_cgroup }} stalled {{ $labels.cgroup }} on {{ $labels.instance }}"
          description: >-
            A thread waited over 125 ms for a CPU. This neighbour cost the cgroup
            {{ $value | humanizeDuration }} in two minutes.
          # Weights count only among siblings, so $rival is the culprit's ancestor just below where the two paths part.
          remedy: &neighbour_remedy >-
            {{- $culprit := $labels.culprit_cgroup }}{{ $rest := printf "%s/" $labels.cgroup }}{{ $rival := "" }}
            {{- range $depth := (args "1" "2" "3" "4" "5" "6" "7" "8" "9") }}
            {{- $pattern := printf "^((?:/[^/]+){%s})/.*" $depth }}
            {{- if and (not $rival) (match $pattern (printf "%s/" $culprit)) }}
            {{- $ancestor := reReplaceAll $pattern "$1" (printf "%s/" $culprit) }}
            {{- if ne $ancestor (reReplaceAll $pattern "$1" $rest) }}{{ $rival = $ancestor }}{{ end }}
            {{- end }}{{ end }}
            {{- if eq $culprit "(others)" }}These are cgroups without a series of their own.
            {{- else if $rival }}Lower the CPU weight of {{ $rival }}, or move {{ $culprit }} to other CPUs.
            {{- else }}No cgroup's weight sets the two apart, so move the task to other CPUs.{{ end }}
            A weight does nothing against a real-time task, or without the CPU controller:
            `waitscope sched --cgroup {{ $labels.cgroup }}`, or `report` on a flight recording, names the process and what works.
      # The next two use rate(), since growth over two minutes spans only one when scrapes are a minute apart.
      # 3 s a minute is 5% of one thread's time. Each neighbour has its own alert, or two alike would take turns.
      - alert: WaitscopeNoisyNeighbour
        expr: |
          (60 * rate(waitscope_runqueue_blame_seconds_total{cgroup!="/"}[3m]) and waitscope:neighbour_seconds:increase2m)
            > 3
            > on (job, instance, cgroup) group_left ()
              0.2 * 60 * rate(waitscope_thread_state_seconds_total{state="running"}[3m])
        for: 5m
        labels: {severity: warning, cause: other, pattern: sustained}
        annotations:
          summary: "{{ $labels.culprit_cgroup }} keeps delaying {{ $labels.cgroup }} on {{ $labels.instance }}"
          description: This neighbour costs the cgroup {{ $value | humanizeDuration }} a minute.
          remedy: *neighbour_remedy

      - alert: WaitscopeThrottled
        expr: |
          60 * rate(waitscope_runqueue_wait_cause_seconds_total{cause="throttled"}[3m]) > 3
            > on (job, instance, cgroup) group_left ()
              0.1 * 60 * rate(waitscope_thread_state_seconds_total{state="running"}[3m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota is holding back {{ $labels.cgroup }} on {{ $labels.instance }}"
          description: Its threads are throttled for {{ $value | humanizeDuration }} a minute.
          remedy: >-
            Raise the quota, or run fewer threads. It may be a parent's, or a deadline task's budget:
            `waitscope sched --cgroup {{ $labels.cgroup }}` names its file.

      # A wait gets its causes when it ends.
      - alert: WaitscopeStarved
        expr: waitscope_runqueue_longest_pending_seconds > 4
        labels: {severity: critical, pattern: waiting}
        annotations:
          summary: "A thread of {{ $labels.cgroup }} on {{ $labels.instance }} is getting no CPU"
          description: It has waited {{ $value | humanizeDuration }} so far.
          remedy: &starved_remedy >-
            Look for a real-time task that holds its CPU, a tiny CPU weight or a tiny quota.
            `waitscope sched --cgroup {{ $labels.cgroup }}` names the holder of a thread that still waits.
      - alert: WaitscopeStarved
        expr: |
          (
            waitscope:main_cause_seconds:increase2m
              + on (job, instance, cgroup) group_left (culprit_cgroup) 0 * waitscope:main_neighbour_seconds:increase2m
            or on (job, instance, cgroup) waitscope:main_cause_seconds:increase2m
          ) and on (job, instance, cgroup) waitscope:long_waits:increase2m{over="4s"}
        keep_firing_for: 5m
        labels: {severity: critical, pattern: ended}
        annotations:
          summary: >-
            A thread of {{ $labels.cgroup }} on {{ $labels.instance }} waited over 4 s
            {{ if $labels.culprit_cgroup }}behind {{ $labels.culprit_cgroup }}
            {{- else if eq $labels.cause "throttled" }}for its CPU quota
            {{- else if eq $labels.cause "own" "sibling" }}behind its own cgroup
            {{- else }}for a CPU{{ end }}
          description: That cause cost the cgroup {{ $value | humanizeDuration }} in two minutes.
          remedy: *starved_remedy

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
            {{ if eq $labels.reason "ring_full" }}Only flight recordings have gaps. Give waitscope, and the slice that it is in, more CPU weight.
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
          remedy: Check `systemctl status waitscope` there. Until it is back, no other alert covers that host.
