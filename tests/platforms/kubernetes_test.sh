#!/usr/bin/env bash
# usage: scripts/guest 6.12 --systemd -- tests/platforms/kubernetes_test.sh systemd|cgroupfs [TEST...]
#
# The chart on a kubelet with that cgroup driver.
# shellcheck source=node.sh
source "$(dirname "$0")/node.sh"
# shellcheck source=cluster.sh
source "$checkout/tests/platforms/cluster.sh"

case ${1:-} in
  systemd) pods_cgroup=/kubepods.slice ;;
  cgroupfs) pods_cgroup=/kubepods ;;
  *) fail "no cgroup driver" "give systemd or cgroupfs" 2 ;;
esac

# For the pods' scripts. `act NAME` spins on CPU 1 under that name for 1.5 s, so whatever is known of such a stall was
# seen within 2 s of its pod's start, however slow the guest is. The server watches only the victims' names, or the
# emulated control plane would use up its recordings. `rest` keeps a culprit in that scope too, which gives it series.
# shellcheck disable=SC2016 # for the other shell
readonly acts='now() { read -r up _ </proc/uptime; now=${up%.*}${up#*.}; }
act() {
  now; end=$((now + 150)); read -r pid _ </proc/self/stat; taskset -p 2 $pid
  printf $1 >/proc/self/comm; while now; [ $now -lt $end ]; do :; done; printf sh >/proc/self/comm
}
rest() { sleep inf & printf rest >/proc/self/comm; wait; }
'

# install_chart HELM_FLAG...: returns once a new pod serves.
install_chart() {
  quietly helm upgrade --install waitscope "$dist"/*.tgz -n monitoring --create-namespace --reset-values \
    --set "podLabels.test=${PWD##*/}" "$@"
  await find_server
}

find_server() {
  read -r server server_address < <(api_server get "/api/v1/namespaces/monitoring/pods?labelSelector=test=${PWD##*/}" |
    jq -r '.items[].metadata.name + " " + (.items[] | select(.status.containerStatuses[0].ready).status.podIP)')
}

server_log() {
  pod_says "monitoring/$server/waitscope" '' | cut -d ' ' -f 4-
}

metrics() {
  curl -sS "$server_address:9477/metrics"
}

in_server() {
  kubectl -n monitoring exec "$server" -- waitscope "$@"
}

address_of() {
  api_server get "/api/v1/namespaces/${1%/*}/pods/${1#*/}" | jq -er .status.podIP
}

# label_of NAMESPACE/POD/CONTAINER: the `cgroup` that cgroup_info gives those three labels.
label_of() {
  local namespace pod container
  IFS=/ read -r namespace pod container <<<"$1"
  metrics | grep ^waitscope_cgroup_info | grep -F "namespace=\"$namespace\"" | grep -F "pod=\"$pod\"" |
    grep -F "container=\"$container\"" | grep -oP '\{cgroup="\K[^"]+'
}

# counts METRIC VICTIM LABELS [CULPRIT]: a series of that container is above zero.
counts() {
  local victim culprit=''
  victim=$(label_of "$2") || return
  [[ -z ${4:-} ]] || culprit=$(label_of "$4") || return
  [[ $victim == "$pods_cgroup"/* && -d /sys/fs/cgroup$victim ]] || return
  metrics | grep -F "waitscope_$1{cgroup=\"$victim\"" | grep -F -e "$3" | grep -F -e "$culprit" | grep -v ' 0$'
}

# begin_why COMM: it traces from now until `is_told`.
begin_why() {
  "$dist/waitscope" why --all --comm "$1" -o "$1.txt" -- sh -c "touch $1.began; until [ -e $1.end ]; do sleep 1; done" &
  await test -e "$1.began"
}

# is_told COMM PATTERN: by `why`, by the server's log, and by the recording that the log names.
is_told() {
  local path
  await expect "saved .*$2" server_log
  touch "$1.end"
  wait
  expect "$2" unwrapped cat "$1.txt"
  path=$(server_log | grep -E "saved .*$2" | grep -o '/var/lib/waitscope/[^ ]*' | tail -n 1)
  unwrapped in_server why -r "$path" | tee "$1.recorded"
  expect "$2" cat "$1.recorded"
}

tear_down() {
  local status=$?
  ((status == 0)) || { kubectl get pods -A && cat /var/log/containers/waitscope*; } || true
  jobs -p | xargs -r kill
  wait
  systemctl set-property --runtime system.slice AllowedCPUs=0-1
}

# The kubelet, containerd and the shims keep watches and idle streams open, which last for minutes.
test_idle_node_has_no_stall() {
  install_chart --set flightRecorder.trigger=10s
  start_pod shop/idle/app 'sleep inf'
  sleep 30
  metrics | grep -E '^waitscope_stall_(longest_pending_seconds|blame_seconds_total|seconds_(sum|count))' | grep -v ' 0$' >stalls
  cat stalls
  expect 'cgroup="/system.slice/kubelet.service"' cat stalls
  diff /dev/null <(awk '/longest_pending/ && !/long_poll/ && $NF > 10' stalls)
  [[ $(server_log) != *@(saved|no flight recording)* ]]
}

test_pods_are_named_from_their_start() {
  local address
  install_chart --set flightRecorder.trigger=50ms,flightRecorder.window=2s \
    --set-json "extraArgs=[\"--cgroup=$pods_cgroup\", \"--comm=checkout,web,wget,rest\"]"
  start_pod shop/web/nginx "$acts nc -l -p 80 -e true; act web; sleep inf"
  start_pod shop/db/postgres \
    "$acts nc -l -p 80 -e sh -c 'read -r request; sleep 1.5; printf \"HTTP/1.0 200 OK\\r\\n\\r\\n\"'; rest"
  # Or the emulated control plane would be the noisiest neighbour.
  systemctl set-property --runtime system.slice AllowedCPUs=0

  begin_why checkout
  start_pod shop/checkout/app "$acts act checkout; sleep inf" 'limits: {cpu: 200m}'
  is_told checkout 'shop/checkout/app.* throttled'
  expect 'resources.limits.cpu of shop/checkout/app \(now 200m\)' cat checkout.recorded
  await counts stall_seconds_sum shop/checkout/app 'reason="throttled"'

  await address_of shop/web
  address=$(address_of shop/web)
  begin_why web
  start_pod batch/cruncher/job "$acts nc $address 80 </dev/null; act cruncher; rest" 'requests: {cpu: 1}'
  is_told web 'shop/web/nginx.*batch/cruncher/job'
  expect 'resources.requests.cpu of shop/web/nginx' cat web.recorded
  await counts runqueue_blame_seconds_total shop/web/nginx '' batch/cruncher/job

  await address_of shop/db
  address=$(address_of shop/db)
  begin_why wget
  start_pod shop/front/client "$acts wget -q -O - http://$address/; rest"
  is_told wget 'shop/front/client.*shop/db/postgres'
  await counts stall_blame_seconds_total shop/front/client 'reason="peer"' shop/db/postgres
}

test_scope_flags_work_in_the_pod_and_in_kubectl_debug() {
  local scope told='shop/busy/app.* throttled.*resources.limits.cpu of shop/busy/app \(now 100m\)'
  install_chart --set flightRecorder.enabled=false
  start_pod shop/busy/app 'while :; do :; done' 'limits: {cpu: 100m}'
  for scope in --pod=shop/busy --container=shop/busy/app "--cgroup=$pods_cgroup"; do
    expect "$told" unwrapped in_server why "$scope" -d 2
  done
  expect '^/system.slice/kubelet.service$' jq -r '.rows[].key.cgroup' <(in_server why --unit kubelet --by cgroup -d 2 -f json)
  kubectl debug node/node1 -it --profile=sysadmin "--image=localhost/waitscope:$version" -- waitscope why --pod shop/busy </dev/null
  await expect "$told" unwrapped kubectl logs -l app.kubernetes.io/managed-by=kubectl-debug --tail -1
  api_server delete /api/v1/namespaces/shop/pods/busy >/dev/null
}

test_server_sees_a_deadlock_on_the_node() {
  install_chart --set flightRecorder.trigger=1s --set-json 'extraArgs=["--comm=debit,credit"]'
  start_deadlock
  await expect "saved .*$deadlock" server_log
  systemctl stop bank
}

test_least_privileges_give_metrics() {
  install_chart --set names=false,cgroups=false,hostPID=false,userFrames=false,flightRecorder.enabled=false
  await expect '^waitscope_stall_seconds_count.cgroup="/system.slice/kubelet.service"' metrics
  server_log
}

start_cluster "$1"
run_named_cases "${@:2}"
