#!/usr/bin/env bash
# usage: sudo tests/package/package_test.sh [TEST...]
#
# Tries what scripts/package has left in build/dist, outside the checkout. It reports as GoogleTest does.
# The package is installed under a scratch root, so this machine's own packages and services stay as they are.
# shellcheck source=../../scripts/lib/common.sh
source "$(dirname "$0")/../../scripts/lib/common.sh"
# shellcheck source=../support/cases.sh
source "$checkout/tests/support/cases.sh"

readonly here=$checkout/tests/package dist=$checkout/build/dist
export LC_ALL=C.UTF-8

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

test_dist_holds_the_program_and_its_packages() {
  diff <(ls -A "$dist") <(printf '%s\n' waitscope "waitscope-$version.tgz" "waitscope_${version}_$architecture".{deb,oci.tar})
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

# skopeo has Podman's reader, and checks every digest.
test_image_holds_the_program_in_both_formats() {
  local format layer
  for format in oci-archive docker-archive; do
    skopeo --insecure-policy copy --quiet "$format:$image:localhost/waitscope:$version" "dir:$format"
    skopeo inspect --config "dir:$format" | jq -c '[.os, .architecture, .config.Entrypoint]' |
      diff - <(echo "[\"linux\",\"$architecture\",[\"/usr/bin/waitscope\"]]")
    layer=$format/$(jq -r '.layers[].digest | ltrimstr("sha256:")' "$format/manifest.json")
    tar -xOf "$layer" usr/bin/waitscope | cmp - "$dist/waitscope"
  done
}

test_image_depends_only_on_the_program() {
  install -m 700 -o nobody "$dist/waitscope" .
  (umask 077 && TZ=Asia/Tokyo "$checkout/scripts/image" waitscope "localhost/waitscope:$version" "$architecture" again.tar)
  cmp again.tar "$image"
}

need_helm() {
  PATH=$checkout/build/helm/bin:$PATH
  command -v helm >/dev/null || skip "there is no helm, and no micromamba to fetch it"
}

# rendered KIND FILTER [HELM_FLAG...]: prints what jq makes of the chart's object of that kind.
rendered() {
  helm template waitscope "$chart" "${@:3}" | yq -c "select(.kind == \"$1\") | $2"
}

test_chart_passes_lint_and_refuses_bad_values() {
  need_helm
  helm lint --strict "$chart" --set podMonitor.enabled=true,prometheusRule.enabled=true
  expect "^version: $version$" helm show chart "$chart"
  expect "^.localhost/waitscope:$version.$" rendered DaemonSet '.spec.template.spec.containers[].image'
  expect_refusal 'userFrames needs hostPID' helm template "$chart" --set hostPID=false
  expect_refusal 'hostPid' helm template "$chart" --set hostPid=false
}

test_chart_grants_each_feature_only_what_it_needs() {
  local values wanted none=names=false,cgroups=false,hostPID=false,userFrames=false,flightRecorder.enabled=false
  # shellcheck disable=SC2016 # for jq
  local grants='.spec.template.spec | .containers[0] as $it | $it.securityContext as $context |
    [$context.capabilities.add[], (select(.hostPID) | "hostPID"), $context.appArmorProfile.type // empty,
     ($it.volumeMounts[]? | .mountPath + if .readOnly then ":ro" else "" end)] | join(" ")'
  need_helm
  while read -r values wanted; do
    diff <(rendered DaemonSet "$grants" --set "$none,$values") - <<<"\"$wanted\""
  done <<GRANTS
names=false BPF PERFMON
names=true BPF PERFMON /var/log/containers:ro /var/log/pods:ro
cgroups=true BPF PERFMON /sys/fs/cgroup:ro
hostPID=true BPF PERFMON hostPID
hostPID=true,userFrames=true BPF PERFMON SYS_PTRACE DAC_READ_SEARCH hostPID Unconfined
flightRecorder.enabled=true BPF PERFMON /var/lib/waitscope
GRANTS
  expect true rendered DaemonSet '.spec.template.spec | .automountServiceAccountToken == false and
    (.containers[0].securityContext | .capabilities.drop == ["ALL"] and .seccompProfile.type == "RuntimeDefault" and
     .readOnlyRootFilesystem and .privileged == false and .allowPrivilegeEscalation == false)'
}

test_chart_has_the_rules_only_for_a_cluster_that_knows_them() {
  local operator=--api-versions=monitoring.coreos.com/v1
  need_helm
  diff <(helm template "$chart" | grep '^kind:') - <<<'kind: DaemonSet'
  expect true rendered PodMonitor '.spec.podMetricsEndpoints[].honorLabels' "$operator/PodMonitor"
  rendered PrometheusRule .spec "$operator/PrometheusRule" | jq -S . >rules.yml
  yq -S . "$checkout/packaging/prometheus/alerts.yml" | diff - rules.yml
  expect SUCCESS promtool check rules rules.yml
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
version=$(dpkg-deb --field "$dist"/*.deb Version) architecture=$(dpkg --print-architecture)
image=$dist/waitscope_${version}_$architecture.oci.tar chart=$dist/waitscope-$version.tgz
tests=("$@")
(($#)) || mapfile -t tests < <(all_cases | grep -v a_clone)
run_cases "${tests[@]}"
