# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables

scene_mutex_timer() {
  act holder hold-mutex-asleep "$victim"
  scope=(--comm "$victim")
}

scene_mutex_disk() {
  slow_disk 1048576
  launch holder confined "$actor" holder hold-mutex-writing "$victim" "$disk/journal.dat"
  scope=(--comm "$victim")
}

scene_mutex_hog() {
  act hog hog
  act holder hold-mutex-meekly "$victim"
  scope=(--comm "$victim")
}

scene_deadlock() {
  local task
  act bank deadlock debit credit
  for task in "/proc/$pid"/task/*; do
    [[ ${task##*/} == "$pid" ]] || await "the deadlock" is_in "${task##*/}" futex
  done
  scope=(-p "$pid")
}

scene_flock() {
  act holder take-flock cache.lock 100
  act "$victim" take-flock cache.lock 0
  scope=(-p "$pid")
}

is_refused_a_lock() { [[ $(</proc/locks) == *"-> FLOCK  ADVISORY  WRITE $1 "* ]]; }

scene_flock_held() {
  act holder hold-flock-past cache.lock never 0
  start flock flock cache.lock true
  await "flock had to wait" is_refused_a_lock "$pid"
  scope=(-p "$pid")
}

scene_mmap_lock() {
  act holder hold-mmap-lock "$victim"
  scope=(--comm "$victim")
}

scene_inode_lock() {
  act holder overwrite shared.log $((32 << 20)) 0 last
  act "$victim" overwrite shared.log 100 1 first
  scope=(-p "$pid")
}

# contend_for_row SECONDS: one session holds the row for that long at a time, and three others want it.
contend_for_row() {
  local update='UPDATE accounts SET balance = balance + 1;'
  start_postgres "$folder"
  # A commit that waits for no disk leaves the lock as the only stall.
  export PGOPTIONS='-c synchronous_commit=off'
  start_sessions holder 1 "wait_event = 'PgSleep'" "BEGIN; $update SELECT pg_sleep($1); COMMIT;"
  tell holder "$backends"
  start_sessions victims 3 "wait_event_type = 'Lock'" "$update"
  scope=(-p "$backends")
}

scene_postgres_row_held() { contend_for_row 900; }

scene_postgres_row_released() { contend_for_row 0.3; }

scene_java_monitor() {
  launch java "${java[@]}" Scenes monitor "$victim"
  scope=(--comm "$victim")
}

scene_java_gc() {
  launch java "${java[@]}" -XX:+UseSerialGC Scenes gc "$victim"
  scope=(--comm "$victim")
}

scene_python_gil() {
  launch python "${python[@]}" gil "$victim"
  scope=(--comm "$victim")
}

scene_python_lock() {
  launch python "${python[@]}" lock "$victim"
  scope=(--comm "$victim")
}
