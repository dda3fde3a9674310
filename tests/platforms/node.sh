# shellcheck shell=bash
# shellcheck disable=SC2034 # the tests read them
# What the tests in a guest of `scripts/guest --systemd` begin with.
# shellcheck source=../../scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"
# shellcheck source=../support/cases.sh
source "$checkout/tests/support/cases.sh"

[[ -e /run/job/systemd ]] || fail "it changes the whole machine, so it runs only in a guest" "run: scripts/test platforms" 2
readonly dist=$checkout/build/dist
version=$(dpkg-deb --field "$dist"/*.deb Version)

# await COMMAND...: until it succeeds. The limit is only there to end a test that has failed.
await() {
  local deadline=$((SECONDS + 600))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { "$@" && return; } || { echo "waited in vain for: $*" && journalctl -n 20 -o cat | cut -c -200 && return 1; }
    sleep 1
  done
}

# daemon UNIT COMMAND...
daemon() {
  systemd-run --quiet --collect --unit "$1" "${@:2}"
}

# Prints the archives of waitscope's image, and of localhost/busybox:1, which by default only sleeps.
images() {
  "$checkout/scripts/image" /usr/bin/busybox localhost/busybox:1 amd64 /tmp/busybox.tar sleep inf
  printf '%s\n' /tmp/busybox.tar "$dist"/*.oci.tar
}

# A mutex is known by its frames and its holder by its memory, both of which only their owner may read.
readonly deadlock='bank.service.*[dD]eadlock'
start_deadlock() {
  install -d -m 700 -o nobody /home/ada
  install -m 700 -o nobody "$checkout/build/tests/workloads/actor" /home/ada/
  daemon bank -p User=nobody /home/ada/actor bank deadlock debit credit
}

# Runs the tests named, or all of the file's.
run_named_cases() {
  local names=("$@")
  (($#)) || mapfile -t names < <(all_cases)
  run_cases "${names[@]}"
}

# unwrapped COMMAND...: prints its output with each paragraph on one line.
unwrapped() {
  "$@" | awk -v RS= '{ gsub(/\n */, " "); print }'
}

# throttled_percent FLAG...: the share of a spinning scope's time that a quota takes.
throttled_percent() {
  "$dist/waitscope" why "$@" -d 3 --by none -f json | jq '.rows[0] | 100 * .reasons_ns.throttled / (.time_ns | add) | floor'
}

# follow_remedy PATTERN FLAG...: `why` gives a command that matches for that scope, and running it helps.
follow_remedy() {
  local before after remedy
  before=$(throttled_percent "${@:2}")
  unwrapped "$dist/waitscope" why "${@:2}" -d 2 | tee verdict
  remedy=$(grep -oE -e "$1" verdict | sed -n 1p)
  eval "$remedy"
  after=$(throttled_percent "${@:2}")
  echo "throttled for $before% of the time, and then for $after%"
  ((before > 0 && after < before - 20))
}
