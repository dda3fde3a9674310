#!/usr/bin/env bash
# usage: scripts/guest 6.12 --systemd -- tests/platforms/engines_test.sh [TEST...]
#
# Docker's and Podman's containers, and systemd's units.
# shellcheck source=node.sh
source "$(dirname "$0")/node.sh"

readonly spin='while :; do :; done'

tear_down() {
  [[ -z ${engine:-} ]] || "$engine" kill checkout >/dev/null
  ! systemctl is-active --quiet checkout || systemctl stop checkout
}

# serves_by_name ENGINE FLAG...: the flags are those that show waitscope's container the engine's names.
serves_by_name() {
  local image
  for image in $(images); do "$1" load --quiet --input "$image"; done
  "$1" run --detach --network none --name checkout --cpus 0.5 localhost/busybox:1 sh -c "$spin"
  engine=$1
  expect 'checkout.* throttled' unwrapped "$1" run --rm --network none --read-only --pid host \
    --cap-drop ALL --cap-add BPF --cap-add PERFMON "${@:2}" "localhost/waitscope:$version" why --container checkout -d 2
  follow_remedy "$1 update --cpus [0-9.]+ checkout" --container checkout
}

test_docker() {
  # The guest's kernel has no modules for a firewall.
  mkdir -p /etc/docker
  echo '{"iptables": false, "bridge": "none"}' >/etc/docker/daemon.json
  systemctl start docker
  serves_by_name docker -v /var/lib/docker/containers:/var/lib/docker/containers:ro
}

test_podman() {
  serves_by_name podman -v /var/lib/containers/storage:/host/var/lib/containers/storage:ro
}

test_unit() {
  daemon checkout -p CPUQuota=50% sh -c "$spin"
  follow_remedy 'systemctl set-property checkout.service CPUQuota=[0-9]+%' --unit checkout
}

run_named_cases "$@"
