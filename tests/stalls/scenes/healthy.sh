# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables
# Nothing holds these up. Each `_light` scene is its `_idle` one with some 20 requests a second.

# watch_actor ROLE [WORD...]
watch_actor() {
  act "$victim" "$@"
  scope=(-p "$pid" --children)
}

scene_event_loop() { watch_actor event-loop; }

scene_ticker() { watch_actor tick; }

scene_thread_pool() { watch_actor pool; }

scene_idle_children() { watch_actor parent; }

scene_slow_client() {
  watch_actor answer 127.0.0.1:7001 computing 0
  act client ask-slowly 127.0.0.1:7001
}

scene_subscriber() {
  start_redis 127.0.0.1
  start subscriber redis-cli subscribe news
  scope=(-p "$pid")
  start publisher redis-cli -r 3000 -i 0.3 publish news headline
  await "the first message" said subscriber headline
}

scene_tail() {
  mkfifo lines
  start tail sh -c 'exec tail -f <lines'
  scope=(-p "$pid")
  act writer tell fifo:lines 300
  await "tail read" is_in "${scope[1]}" pipe
}

scene_postgres_idle() {
  start_postgres "$folder"
  start_sessions clients 2 "state = 'idle'" $'SELECT 1;\n\\sleep 900 s'
  scope=(-p "$postmaster" --children)
}

scene_postgres_light() {
  start_postgres "$folder"
  start_sessions clients 2 true 'SELECT balance FROM accounts WHERE id = 1;' --rate 20
  scope=(-p "$postmaster" --children)
}

scene_redis_idle() {
  start_redis 127.0.0.1
  scope=(-p "$pid")
}

scene_redis_light() {
  scene_redis_idle
  start client redis-cli -r 18000 -i 0.05 incr visits
  await "the first answers" said client 3
}

scene_nginx_idle() {
  echo ok >index.html
  start_nginx "root $folder"
  scope=(-p "$nginx" --children)
}

scene_nginx_light() {
  scene_nginx_idle
  browse 20
}

scene_java_idle() {
  launch java "${java[@]}" Scenes serve 8080
  scope=(-p "$pid")
}

scene_java_light() {
  scene_java_idle
  browse 20
}

scene_go_idle() {
  launch server "$build/tests/workloads/go_server" 127.0.0.1:8080
  scope=(-p "$pid")
}

scene_go_light() {
  scene_go_idle
  browse 20
}

scene_spare_sockets() {
  launch loop "${python[@]}" spare_sockets
  scope=(-p "$pid")
}

# `why` says that this may be a long poll. An always-on server must take it for one.
scene_long_poll() {
  start_redis 127.0.0.1
  start consumer redis-cli -r 3000 blpop jobs 0.3
  scope=(-p "$pid")
  await "the first poll" is_in "$pid" wait_woken
}
