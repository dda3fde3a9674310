#!/usr/bin/env bash
# usage: sudo tests/package/package_test.sh [TEST...]
#
# Tries what scripts/package has left in build/dist, outside the checkout. It reports as GoogleTest does.
# The package is installed under a scratch root, so this machine's own packages and services stay as they are.
# shellcheck source=../../scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"

readonly here=$checkout/tests/package dist=$checkout/build/dist
export LC_ALL=C.UTF-8

# expect PATTERN COMMAND...: it succeeds, and prints a line that matches.
expect() {
  local output
  output=$("${@:2}" 2>&1) || { echo "failed: ${*:2}"$'\n'"$output" && return 1; }
  grep -qE -e "$1" <<<"$output" || { echo "no '$1' from ${*:2}:"$'\n'"$output" && return 1; }
}

scratch_dpkg() {
  dpkg --root="$PWD/root" --log=/dev/null --force-script-chrootless "$@"
}

install_package() {
  mkdir -p root/var/lib/dpkg/{info,updates}
  touch root/var/lib/dpkg/status
  # Slim images tell dpkg to leave out manuals.
  scratch_dpkg --path-include='*' --install "$dist"/*.deb
  PATH=$PWD/root/usr/bin:$PATH
}

command_names() {
  "$dist/waitscope" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

test_dist_holds_the_program_and_its_package() {
  local version
  version=$(dpkg-deb --field "$dist"/*.deb Version)
  diff <(ls -A "$dist") <(printf '%s\n' waitscope "waitscope_${version}_$(dpkg --print-architecture).deb")
  expect "^waitscope $version$" "$dist/waitscope" --version
  expect 'Position-Independent' readelf --file-header "$dist/waitscope"
  [[ $(readelf --wide --sections "$dist/waitscope") != *.symtab* ]]
  diff /dev/null <(dpkg-deb --contents "$dist"/*.deb | sed -E '/^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--) root.root /d')
}

test_installed_package_does_the_main_job() {
  install_package
  expect '^ *sleep ' waitscope sched -- sleep 0.1
  waitscope record -e sched,syscalls -o run.wscope -- sleep 0.1
  expect 'clock_nanosleep' waitscope report run.wscope
  expect '^nobody$' waitscope sched --run-as nobody -- id -un
  expect 'SUCCESS' promtool check rules root/usr/share/waitscope/prometheus/alerts.yml
  cmp root/usr/share/waitscope/grafana/waitscope.json "$checkout/packaging/grafana/waitscope.json"
  cmp root/usr/lib/systemd/system/waitscope.service "$checkout/packaging/waitscope.service"
}

test_package_enables_nothing_and_keeps_an_edited_config() {
  install_package
  diff <(find root/etc ! -type d) - <<<root/etc/waitscope.conf
  echo --syscalls >>root/etc/waitscope.conf
  install_package
  scratch_dpkg --remove waitscope
  expect '^--syscalls$' cat root/etc/waitscope.conf
  mkdir -p root/etc/systemd/system/multi-user.target.wants
  ln -s /usr/lib/systemd/system/waitscope.service root/etc/systemd/system/multi-user.target.wants
  scratch_dpkg --purge waitscope
  diff /dev/null <(find root ! -type d ! -path 'root/var/lib/dpkg/*')
}

test_man_pages_render_and_hold_every_flag() {
  local name page flag
  install_package
  for name in '' $(command_names); do
    page=root/usr/share/man/man8/waitscope${name:+-$name}.8.gz
    zcat "$page" | groff -man -ww -Tutf8 -P-cbou >page.txt 2>warnings.txt
    diff /dev/null warnings.txt
    for flag in $(waitscope help ${name:+"$name"} | grep -oE '^  (-.,|   ) --[a-z-]+' | cut -c 7-); do
      expect "^ +(-., )?$flag( |$)" cat page.txt
    done
  done
  expect '^ +sudo waitscope sched -p [0-9]+' groff -man -Tutf8 -P-cbou <(waitscope --generate man sched)
}

# completes_in SETUP SHELL...: types each line of completions.txt into a terminal, with a Tab for its bar.
completes_in() {
  local name
  mkdir folder
  touch incident.wscope
  grep -v '^#' "$here/completions.txt" >cases
  for name in $(command_names); do echo "$name --hel| => $name --help"; done >>cases
  {
    echo "$1"
    # shellcheck disable=SC2016 # for the other shell
    echo 'waitscope() { echo "${*%/}" >>completed; }'
    sed 's/^/waitscope /; s/ => .*//; s/|/\t/' cases
    echo exit
  } >keys
  HOME=$PWD TERM=vt100 timeout 60 script -qec "${*:2}" /dev/null <keys >screen
  diff <(sed 's/.* => //' cases) completed || { cat -v screen && return 1; }
}

test_bash_completes() {
  install_package
  completes_in 'source root/usr/share/bash-completion/completions/waitscope' bash --norc -i
}

test_bash_completion_loads_ours_on_demand() {
  install_package
  XDG_DATA_DIRS=$PWD/root/usr/share completes_in 'source /usr/share/bash-completion/bash_completion' bash --norc -i
}

test_zsh_completes() {
  install_package
  # shellcheck disable=SC2016 # for the other shell
  completes_in 'fpath+=($PWD/root/usr/share/zsh/vendor-completions); autoload compinit; compinit -u -D' zsh -f -i
}

test_notices_cover_every_archive_that_is_linked() {
  local archives package source
  install_package
  waitscope --licenses >notices
  cmp notices root/usr/share/doc/waitscope/copyright
  diff /dev/null <(sed -nE '/was missing where|version unknown/p' notices)
  expect 'The waitscope authors' cat notices
  expect 'GNU LESSER GENERAL PUBLIC LICENSE' cat notices
  mapfile -t archives < <(grep -oE '^/[^ (]*\.a\(' "$checkout/build/waitscope.map" | tr -d '(' | sort -u)
  ((${#archives[@]} > 10))
  # dpkg knows a file by one of the two paths that a merged /usr gives it.
  mapfile -t archives < <(realpath "${archives[@]}" | sed 's|^/usr|*|')
  dpkg-query --search "${archives[@]}" >owners
  sed 's/: .*//' owners | sort -u | while read -r package; do
    source=$(dpkg-query --show -f '${source:Package}=${source:Version}' "$package")
    grep -qF "($source)" notices || { echo "cmake/notices.cmake lacks $package" && return 1; }
  done
}

test_program_runs_where_there_is_only_busybox() {
  expect '^all ran$' as_owner "$checkout/scripts/guest" 6.1 --timeout 200 --bare "$dist/waitscope" \
    --bare "$here/bare_guest.sh" -- sh /bin/bare_guest.sh
}

# It records the whole machine, so that is a guest.
test_installed_collector_saves_an_archive() {
  install_package
  chmod a+rx .
  # shellcheck disable=SC2016 # for the other shell
  expect 'sched_switch' as_owner "$checkout/scripts/guest" 6.1 --timeout 200 -- bash -ec '
    PATH=$PWD/root/usr/bin:$PATH
    root/usr/share/waitscope/scripts/trace.sh -out /tmp/out -capture_seconds 0.2
    waitscope replay /tmp/out/trace.tar.gz'
}

# Only by name, since it compiles everything that the compiler's cache lacks.
test_a_clone_builds_and_installs() {
  chown --reference="$checkout" .
  as_owner git clone --quiet "file://$checkout" clone
  clone/scripts/build
  cmake --install clone/build --prefix "$PWD/prefix"
  rm -rf clone
  expect '^ *sleep ' prefix/bin/waitscope sched -- sleep 0.1
  expect "^ExecStart=$PWD/prefix/bin/waitscope serve --config $PWD/prefix/etc/waitscope.conf$" \
    cat prefix/lib/systemd/system/waitscope.service
  ls prefix/etc/waitscope.conf prefix/share/{man/man8/waitscope-sched.8.gz,zsh/site-functions/_waitscope}
}

[[ ${1:-} != @(-h|--help) ]] || { usage && exit; }
[[ -x $dist/waitscope ]] || fail "there is no $dist/waitscope" "run scripts/package"
tests=("$@")
(($#)) || mapfile -t tests < <(compgen -A function test_ | cut -c 6- | grep -v a_clone)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod a+rx "$scratch"
failures=0
for name in "${tests[@]}"; do
  echo "[ RUN      ] $name"
  mkdir -m 755 "$scratch/$name"
  started=$SECONDS
  # In the background, as a subshell in a condition would go on after a failure.
  (
    set -E
    trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
    cd "$scratch/$name"
    "test_$name"
  ) 2>&1 &
  if wait $!; then
    echo "[       OK ] $name ($((SECONDS - started)) s)"
  else
    echo "[  FAILED  ] $name"
    failures=$((failures + 1))
  fi
done
echo "[  PASSED  ] $((${#tests[@]} - failures)) tests."
((failures == 0)) || { echo "[  FAILED  ] $failures tests." && exit 1; }
