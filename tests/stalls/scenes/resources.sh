# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables

scene_postgres_fio() {
  make_disk
  start_postgres "$disk"
  start fio fio --name load --filename "$disk/load" --size 64M --rw write --bs 1M --direct 1 --ioengine libaio \
    --iodepth 32 --time_based --runtime 300 --thread --status-interval 100ms
  await "fio wrote" said fio "write: IOPS"
  start_sessions victims 1 true 'INSERT INTO accounts VALUES (2, 0);'
  scope=(-p "$backends")
}

scene_io_limit() {
  slow_disk 1048576
  launch "$victim" confined "$actor" "$victim" write-direct "$disk/table.dat"
  scope=(-p "$pid")
}

scene_memory_limit() {
  make_disk
  # Written past the cache, so that the victim's cgroup is charged for every page that it reads.
  dd if=/dev/zero of="$disk/index.dat" bs=1M count=24 oflag=direct status=none
  make_cgroup memory
  if [[ $is_v2 == true ]]; then set_limit memory.max 16M; else set_limit memory.limit_in_bytes 16M; fi
  launch "$victim" confined "$actor" "$victim" scan "$disk/index.dat"
  scope=(-p "$pid")
}

has_passed_high() { [[ $(<"$cgroup/memory.events") != *$'\nhigh 0\n'* ]]; }

scene_memory_high() {
  make_cgroup memory
  [[ $is_v2 == true ]] || give_up "memory.high needs cgroup v2: run it under scripts/guest"
  set_limit memory.high 16M
  launch "$victim" confined "$actor" "$victim" allocate 24
  await "the victim passed memory.high" has_passed_high
  scope=(-p "$pid")
}

scene_sigstop() {
  act "$victim" tick
  scope=(-p "$pid")
  act stopper stop-and-continue "$pid" 250 50
}

scene_sigstop_held() {
  act "$victim" tick
  kill -STOP "$pid"
  await "the stop" is_in "$pid" signal
  scope=(-p "$pid")
}

is_frozen() {
  if [[ $is_v2 == true ]]; then
    [[ $(<"$cgroup/cgroup.events") == *"frozen 1"* ]]
  else
    [[ $(<"$cgroup/freezer.state") == FROZEN ]]
  fi
}

scene_frozen() {
  make_cgroup freezer
  launch "$victim" confined "$actor" "$victim" tick
  if [[ $is_v2 == true ]]; then echo 1 >"$cgroup/cgroup.freeze"; else echo FROZEN >"$cgroup/freezer.state"; fi
  await "the freeze" is_frozen
  scope=(-p "$pid")
}

# Any 2 s hold 950 ms of the pause, and some ten waits of 14 ms.
scene_pause_among_waits() {
  act neighbour work-in-bursts 14 86 -20
  act "$victim" work-in-bursts 1 1 19
  scope=(-p "$pid")
  act stopper stop-and-continue "$pid" 950 1050
}

# From the first CPU to the last, by RPS on the scene's own veth.
start_flood() {
  local cpus last mask
  cpus=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status) last=${cpus##*[-,]}
  printf -v mask %x $((1 << last % 32))
  for (( ; last >= 32; last -= 32)); do mask+=,00000000; done
  make_host 1
  # A sysfs shows the network of whoever mounted it.
  mkdir sys
  mount -t sysfs sysfs sys
  echo "$mask" >sys/class/net/veth1/queues/rx-0/rps_cpus
  act sink sift udp:10.0.1.1:9000
  launch flooder on_host 1 "$actor" flooder flood udp:10.0.1.1:9000
}

scene_flood() {
  start_flood
  act "$victim" hog
  scope=(-p "$pid")
}

# In these two the victim prints the kernel's own counts for its life.
scene_flood_counted() {
  start_flood
  command=("$actor" "$victim" spin-and-count 2000)
}

scene_hog_counted() {
  act hog hog
  command=("$actor" "$victim" spin-and-count 1000)
}

scene_straced() {
  start strace strace -o /dev/null dd if=/dev/zero of=copy bs=1 count=20M
  await "dd ran" test -s copy
  read -r pid <"/proc/$pid/task/$pid/children" || true
  scope=(-p "$pid")
}
