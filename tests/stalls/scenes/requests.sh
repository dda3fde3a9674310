# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables
# For `why --in`: a server of which every tenth request meets some trouble.

# serve_requests ROLE [WORD...]
serve_requests() {
  act server "$@"
  scope=(-p "$pid" --in actor::handle_request)
}

scene_in_lock() { serve_requests requests-behind-lock; }
scene_in_timer() { serve_requests requests-backing-off; }
scene_in_code() { serve_requests requests-rehashing; }
scene_in_pipe() { serve_requests requests-over-pipe; }

scene_in_peer() {
  act store answer 127.0.0.1:7001 asleep 30
  serve_requests requests-to-peer 127.0.0.1:7001
}

# The call was entered before any probe was there.
scene_in_hung() {
  serve_requests requests-behind-lock 900000
  await "a request hung" is_in "$pid" futex
}

scene_in_healthy() { serve_requests requests; }
scene_between_calls() { serve_requests requests-beside-lock; }
