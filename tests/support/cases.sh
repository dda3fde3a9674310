# shellcheck shell=bash
# Tests that are shell functions named test_*. They are reported as GoogleTest does it.

readonly skipped_status=77

# expect PATTERN COMMAND...: it succeeds, and prints a line that matches.
expect() {
  local output
  output=$("${@:2}" 2>&1) || { echo "failed: ${*:2}"$'\n'"$output" && return 1; }
  grep -qE -e "$1" <<<"$output" || { echo "no '$1' from ${*:2}:"$'\n'"$output" && return 1; }
}

# expect_refusal PATTERN COMMAND...: it fails, and prints a line that matches.
expect_refusal() {
  local output
  if output=$("${@:2}" 2>&1); then echo "did not fail: ${*:2}"$'\n'"$output" && return 1; fi
  grep -qE -e "$1" <<<"$output" || { echo "no '$1' from ${*:2}:"$'\n'"$output" && return 1; }
}

skip() {
  echo "$1"
  exit "$skipped_status"
}

# Prints their names in the order in which they are written.
all_cases() {
  sed -n 's/^test_\([a-z0-9_]*\)() {$/\1/p' "$0"
}

# run_cases NAME...: each in an empty folder, and followed by `tear_down` if there is such a function.
run_cases() {
  local name started status failures=0 skips=0
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  chmod a+rx "$scratch"
  for name; do
    echo "[ RUN      ] $name"
    mkdir -m 755 "$scratch/$name"
    started=$SECONDS status=0
    # In the background, as a subshell in a condition would go on after a failure.
    (
      set -E
      trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
      if declare -F tear_down >/dev/null; then trap tear_down EXIT; fi
      cd "$scratch/$name" || exit
      "test_$name"
    ) 2>&1 &
    wait $! || status=$?
    case $status in
      0) echo "[       OK ] $name ($((SECONDS - started)) s)" ;;
      "$skipped_status") echo "[  SKIPPED ] $name" && skips=$((skips + 1)) ;;
      *) echo "[  FAILED  ] $name" && failures=$((failures + 1)) ;;
    esac
  done
  echo "[  PASSED  ] $(($# - failures - skips)) tests."
  ((skips == 0)) || echo "[  SKIPPED ] $skips tests."
  ((failures == 0)) || { echo "[  FAILED  ] $failures tests." && exit 1; }
}
