#!/usr/bin/env bash
# usage: scripts/guest 6.12 --systemd -- tests/platforms/service_test.sh [TEST...]
#
# The Debian package under systemd.
# shellcheck source=node.sh
source "$(dirname "$0")/node.sh"

readonly folder=/var/lib/waitscope

tear_down() {
  local status=$?
  ((status == 0)) || journalctl -u waitscope -n 20
  quietly dpkg --purge waitscope
  rm -rf "$folder" /var/lib/private/waitscope /etc/systemd/system/waitscope.service.d
  sed -i '/^waitscope:/d' /etc/{passwd,group,shadow,gshadow}
}

# as_member GROUP COMMAND...: as an ordinary user.
as_member() {
  setpriv --reuid 1000 --regid 1000 --groups "$(getent group "$1" | cut -d : -f 3)" "${@:2}"
}

# start_service PACKAGE FLAG...
start_service() {
  quietly dpkg --install "$1"
  printf '%s\n' "${@:2}" >>/etc/waitscope.conf
  systemctl start waitscope
}

# Of this start of the service.
journal() {
  journalctl -o cat "_SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID waitscope)"
}

# Prints the path that the journal gives.
save_now() {
  systemctl kill --kill-whom main --signal USR1 waitscope
  await expect 'saved .*-signal' journal >&2
  journal | grep -o '/[^ ]*-signal.wscope'
}

# only_shared_with GROUP FILE
only_shared_with() {
  as_member "$1" waitscope why -r "$2" >/dev/null
  expect_refusal 'hint: .*sudo' as_member users waitscope why -r "$2"
}

test_journal_leads_to_the_verdict_on_a_lock() {
  local line path
  start_service "$dist"/*.deb "--flight-dir $folder" '--trigger 1s' '--comm flock'
  # shellcheck disable=SC2016 # for the other shell
  daemon backup -p User=nobody bash -c 'exec 9>/dev/shm/ledger; flock 9; sleep 1; until grep -q -e "-> FLOCK" /proc/locks; do sleep 1; done; sleep 3'
  await grep FLOCK /proc/locks
  daemon billing --wait flock /dev/shm/ledger true
  await expect 'saved .*billing' journal
  journal
  line=$(journal | grep 'saved .*billing' | tail -n 1)
  path=$(grep -o "$folder/[^ ]*" <<<"$line")
  expect 'billing.service.* lock.*backup.service' unwrapped waitscope why -r "$path"
  only_shared_with waitscope "$path"
  # What the shell of an administrator does before sudo runs.
  expect "^$path$" as_member users sh -c "printf '%s\\n' $folder/*.wscope"
  expect 'stall_seconds_count.*billing.service.*reason="lock"} [1-9]' curl -sS 127.0.0.1:9477/metrics
}

test_service_sees_a_deadlock_in_another_users_program() {
  start_service "$dist"/*.deb "--flight-dir $folder" '--trigger 1s' '--comm debit,credit'
  start_deadlock
  await expect "saved .*$deadlock" journal
  journal
  systemctl stop bank
}

test_another_folder_is_shared_with_its_group() {
  install -d -m 2775 -g staff /srv/flights
  install -D /dev/stdin /etc/systemd/system/waitscope.service.d/flights.conf <<UNIT
[Service]
ReadWritePaths=/srv/flights
SupplementaryGroups=staff
UNIT
  start_service "$dist"/*.deb '--flight-dir /srv/flights'
  only_shared_with staff "$(save_now)"
}

test_upgrade_keeps_the_recordings_of_a_dynamic_user() {
  local before
  dpkg-deb --raw-extract "$dist"/*.deb earlier
  rm earlier/usr/lib/sysusers.d/* earlier/DEBIAN/{postinst,md5sums}
  sed -i 's/^User=.*/DynamicUser=yes/; s/^StateDirectoryMode=.*/StateDirectoryMode=0700/' earlier/usr/lib/systemd/system/*
  quietly dpkg-deb -Znone --build earlier earlier.deb
  systemctl daemon-reload
  start_service earlier.deb "--flight-dir $folder"
  before=$(save_now)
  [[ -L $folder ]]
  quietly dpkg --force-confold --install "$dist"/*.deb
  systemctl is-active waitscope
  only_shared_with waitscope "$before"
  only_shared_with waitscope "$(save_now)"
}

run_named_cases "$@"
