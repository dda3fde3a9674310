# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables
# What every scene stands on: a folder, cgroups, a network and a disk, and ways to start programs and to wait for them.

actor=$build/tests/workloads/actor
readonly patience_s=300

# A program would cost a guest a tenth of a second.
exec {silence}<> <(:)
nap() { read -r -t "$1" -u "$silence" || true; }

# tell NAME VALUE
tell() { echo "$1=$2" >&2; }

give_up() {
  tail -n 15 "$folder"/*.log >&2 || true
  fail "$scene: $1"
}

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + patience_s))
  until "${@:2}"; do
    ((SECONDS < deadline)) || give_up "gave up waiting for $1"
    [[ -z ${pid:-} || -e /proc/$pid ]] || give_up "a program ended before $1"
    nap 0.02
  done
}

# start NAME COMMAND...: in the background, with its output in NAME.log. Sets `pid`.
start() {
  : >"$folder/$1.log"
  "${@:2}" >>"$folder/$1.log" 2>&1 </dev/null &
  pid=$!
}

# said NAME TEXT
said() { [[ $(<"$folder/$1.log") == *"$2"* ]]; }

# launch NAME COMMAND...: starts it, and waits until it says that it is ready.
launch() {
  start "$@"
  await "$1 was ready" said "$1" ready
}

# act NAME ROLE [WORD...]: launches a part of tests/workloads/actor.
act() { launch "$1" "$actor" "$@"; }

# is_in TASK FUNCTION: whether it sleeps in a kernel function whose name holds that.
is_in() { [[ $(<"/proc/$1/wchan") == *"$2"* ]]; }

# Cgroups

# hierarchy CONTROLLER: sets `top` to where it is mounted, and `is_v2`.
hierarchy() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    top=/sys/fs/cgroup is_v2=true
    [[ $1 == freezer ]] || echo "+${1/blkio/io}" >$top/cgroup.subtree_control
  else
    top=/sys/fs/cgroup/$1 is_v2=false
  fi
}

# make_cgroup CONTROLLER: one for a limit. Sets `cgroup` to its folder.
make_cgroup() {
  hierarchy "$1"
  cgroup=$top/${folder##*/}-$1
  mkdir "$cgroup"
  tell cgroup "/${cgroup##*/}"
}

# set_limit FILE VALUE
set_limit() {
  echo "$2" >"$cgroup/$1"
  tell limit_file "$cgroup/$1"
}

# confined COMMAND...: for `start`. Runs it in that cgroup.
confined() {
  echo "$BASHPID" >"$cgroup/cgroup.procs"
  exec "$@"
}

# Networks

# make_host NUMBER: another network namespace, at 10.0.NUMBER.2, behind the veth vethNUMBER at 10.0.NUMBER.1.
make_host() {
  launch "host$1" unshare --net "$actor" "host$1" event-loop
  hosts[$1]=$pid
  ip -batch - <<<"link add veth$1 type veth peer name eth0 netns $pid
    address add 10.0.$1.1/24 dev veth$1
    link set veth$1 up"
  nsenter --net --target "$pid" ip -batch - <<<"address add 10.0.$1.2/24 dev eth0
    link set eth0 up
    link set lo up
    route add default via 10.0.$1.1"
}

# on_host NUMBER COMMAND...: for `start`.
on_host() { exec nsenter --net --target "${hosts[$1]}" "${@:2}"; }

# Disks

# Sets `disk` to a folder on a block device, and `device` to the whole device's numbers.
make_disk() {
  local block
  disk=$folder/disk
  mkdir "$disk"
  if [[ -v WAITSCOPE_TEST_GUEST ]]; then
    quietly mkfs.ext4 -F -b 4096 -E nodiscard,lazy_itable_init,lazy_journal_init /dev/nullb0 512M
    mount -t ext4 -o noinit_itable /dev/nullb0 "$disk"
  fi
  block=/sys/dev/block/$(stat -c %Hd:%Ld "$disk")
  [[ -e $block ]] || give_up "$disk is on no block device: set TMPDIR to a folder on ext4 or XFS"
  [[ ! -e $block/partition ]] || block+=/..
  device=$(<"$block/dev") block=$(realpath "$block")
  tell device "${block##*/}"
}

# slow_disk BYTES_PER_SECOND: for those who write from `cgroup`.
slow_disk() {
  make_disk
  make_cgroup blkio
  if [[ $is_v2 == true ]]; then
    set_limit io.max "$device wbps=$1"
  else
    set_limit blkio.throttle.write_bps_device "$device $1"
  fi
}

# The stage itself

# Every process of a scene is in one of its cgroups, however it has forked.
clear_stage() {
  local cgroup members deadline=$((SECONDS + patience_s))
  local cgroups=(/sys/fs/cgroup/{,cpu/,memory/,blkio/,freezer/}"${STAGE_FOLDER##*/}"{,-memory,-blkio,-freezer})
  for cgroup in "${cgroups[@]}"; do
    # On v1, a frozen process cannot be killed.
    [[ ! -e $cgroup/freezer.state ]] || echo THAWED >"$cgroup/freezer.state"
  done
  for cgroup in "${cgroups[@]}"; do
    while [[ -d $cgroup ]] && ((SECONDS < deadline)); do
      mapfile -t members <"$cgroup/cgroup.procs"
      if ((${#members[@]})); then kill -KILL "${members[@]}" && nap 0.01; else rmdir "$cgroup"; fi 2>/dev/null || true
    done
  done
  rm -rf "$STAGE_FOLDER"
}

# Outside the scene's namespaces and cgroups.
build_stage() {
  # /tmp is often in memory. A guest has no other, and mounts a disk there.
  [[ -v WAITSCOPE_TEST_GUEST ]] || : "${TMPDIR:=/var/tmp}"
  STAGE_FOLDER=$(mktemp -d "${TMPDIR:-/tmp}/stall-XXXXXX")
  export STAGE_FOLDER
  # In a process group of its own, this one clears up even after a SIGKILL.
  set -m
  (while [[ -e /proc/$$ ]]; do nap 1; done && clear_stage) </dev/null &>/dev/null &
  sweeper=$!
  set +m
  disown
  trap 'clear_stage; kill "$sweeper"' EXIT
}

# Inside the namespaces. The greatest weight keeps the rest of the machine from making stalls of its own.
enter_stage() {
  folder=$STAGE_FOLDER victim=victim$$
  cd "$folder" || exit
  hierarchy cpu
  mkdir "$top/${folder##*/}"
  if [[ $is_v2 == true ]]; then echo 10000 >"$top/${folder##*/}/cpu.weight"; else echo 102400 >"$top/${folder##*/}/cpu.shares"; fi
  echo $$ >"$top/${folder##*/}/cgroup.procs"
  busybox ip link set lo up
  tell victim "$victim"
}
