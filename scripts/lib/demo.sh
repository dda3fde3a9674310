#!/usr/bin/env bash
# What scripts/run traces: short jobs that share one CPU with a hog, and a lock with a job that sleeps.
set -euo pipefail

first_cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
taskset -cp "$first_cpu" $$ >/dev/null
lock=$(mktemp --suffix .lock)
trap 'rm -f "$lock"' EXIT

timeout 2 sha256sum /dev/zero &
hog=$!
flock "$lock" sleep 1.2 &
while kill -0 "$hog" 2>/dev/null; do
  flock "$lock" ls -l /etc >/dev/null
  sleep 0.02
done
wait
