# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables

# log_to ADDRESS
log_to() {
  act reader read-slowly "$1"
  act "$victim" log "$1"
  scope=(-p "$pid")
}

scene_full_pipe() {
  mkfifo lines
  log_to fifo:lines
}

scene_full_socket() { log_to 127.0.0.1:5140; }

scene_full_unix_socket() { log_to unix:lines; }

scene_tcp_chain() {
  act store answer 127.0.0.1:7002 computing 50
  act proxy relay 127.0.0.1:7001 127.0.0.1:7002
  act "$victim" ask 127.0.0.1:7001
  scope=(-p "$pid")
}

# front_redis APP_IP REDIS_IP: once both are up.
front_redis() {
  quietly redis-cli -h "$2" debug populate 300000
  start_nginx "proxy_pass http://$1:8000"
  browse 1000
  scope=(-p "$nginx" --children)
}

scene_redis_keys() {
  start_redis 127.0.0.1
  launch app "${python[@]}" app 127.0.0.1 127.0.0.1
  front_redis 127.0.0.1 127.0.0.1
}

scene_redis_keys_veth() {
  make_host 1
  make_host 2
  # This setting belongs to the scene's own network namespace.
  echo 1 >/proc/sys/net/ipv4/ip_forward
  start_redis 10.0.2.2 on_host 2
  launch app on_host 1 "${python[@]}" app 10.0.1.2 10.0.2.2
  front_redis 10.0.1.2 10.0.2.2
}

scene_silent_dns() {
  act dns ignore udp:127.0.0.1:53
  printf 'nameserver 127.0.0.1\noptions timeout:1\n' >resolv.conf
  echo 'hosts: dns' >nsswitch.conf
  launch resolver unshare --mount sh -c \
    'mount --bind resolv.conf /etc/resolv.conf && mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@"' \
    sh "${python[@]}" resolve
  scope=(-p "$pid")
}

scene_full_accept_queue() {
  # Without this, connect gives up after two minutes. It is the scene's own network namespace's setting.
  echo 20 >/proc/sys/net/ipv4/tcp_syn_retries
  act server fill-accept-queue 127.0.0.1:7001
  act "$victim" dial 127.0.0.1:7001
  scope=(-p "$pid")
}

scene_slow_remote() {
  make_host 1
  launch remote on_host 1 "$actor" remote answer 10.0.1.2:7001 asleep 200
  act "$victim" ask 10.0.1.2:7001
  scope=(-p "$pid")
}

# No process is behind this address: its packets leave by the veth, and are dropped at the other end.
scene_dead_remote() {
  make_host 1
  echo 20 >/proc/sys/net/ipv4/tcp_syn_retries
  ip neighbour add 10.0.1.9 lladdr 02:00:00:00:00:09 dev veth1
  act "$victim" dial 10.0.1.9:7001
  scope=(-p "$pid")
}

scene_make() {
  act mirror ignore 127.0.0.1:8081
  act sync-cache hold-flock-past cache.lock fetched 3000
  command=(make --silent -j4 -f "$stalls/programs/build.mk" "ACTOR=$actor")
}

scene_crowded_loop() {
  act store answer 127.0.0.1:7001 asleep 20
  launch loop "${python[@]}" crowded_loop
  scope=(-p "$pid")
}

# The request was read before the run, and a Unix socket keeps no note of it.
scene_unix_request_held() {
  act store answer unix:store asleep 900000
  local store=$pid
  start "$victim" "$actor" "$victim" ask unix:store
  await "the store slept" is_in "$store" nanosleep
  scope=(-p "$pid")
}
