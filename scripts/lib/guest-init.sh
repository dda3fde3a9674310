#!/bin/busybox sh
# shellcheck shell=dash
# The first process of a guest. /job holds what scripts/guest asks for, and takes the answers.
set -eu
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT

for module in /modules/*.ko; do
  case $module in
    # A disk that takes 2 ms for each of four requests at a time, however fast the CPU is.
    *-null_blk.ko) insmod "$module" gb=1 memory_backed=1 irqmode=2 completion_nsec=2000000 hw_queue_depth=4 ;;
    *) insmod "$module" ;;
  esac
done

# share TAG FOLDER OPTIONS
share() {
  mkdir -p "$2"
  mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}
share job /job rw

if [ -f /job/bare ]; then
  mkdir -p /proc /sys /tmp /run/job
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  mount -t devtmpfs devtmpfs /dev
  mkdir /dev/pts
  mount -t devpts devpts /dev/pts
  [ ! -f /job/out ] || share out "$(cat /job/out)" rw
  mount -o bind /job /run/job
  cd /tmp
  exec sh /run/job/script
fi

use_host_files() {
  if [ -f /job/root ]; then
    root=/host$(cat /job/root)
    mount -t tmpfs -o mode=755 tmpfs /guest
    cp -a "$root/bin" "$root/lib" "$root/sbin" /guest/
    mkdir -p /guest/var/log
    for folder in etc usr; do
      mkdir "/guest/$folder"
      mount -o bind "$root/$folder" "/guest/$folder"
    done
  else
    mount -o bind /host /guest
  fi
  while read -r type folder; do
    mkdir -p "/guest$folder"
    mount -t "$type" "$type" "/guest$folder"
  done <<MOUNTS
proc /proc
sysfs /sys
cgroup2 /sys/fs/cgroup
tracefs /sys/kernel/tracing
debugfs /sys/kernel/debug
devtmpfs /dev
devpts /dev/pts
tmpfs /dev/shm
tmpfs /run
tmpfs /tmp
MOUNTS
  ln -s /proc/self/fd /guest/dev/fd
  ln -s fd/0 /guest/dev/stdin
  ln -s fd/1 /guest/dev/stdout
  ln -s fd/2 /guest/dev/stderr
  ip link set lo up
}

# systemd mounts the rest, with its own options.
use_disk() {
  mount -t devtmpfs devtmpfs /dev
  mount -t ext4 /dev/vda /guest
  mount -t tmpfs -o mode=755 tmpfs /guest/run
  mount -t tmpfs tmpfs /guest/tmp
  cat >/guest/etc/systemd/system/job.service <<UNIT
[Unit]
Wants=dbus.service apparmor.service
After=dbus.service apparmor.service
[Service]
ExecStart=/bin/bash /run/job/script
UNIT
}

share host /host ro,cache=loose
mkdir /guest
if [ -f /job/systemd ]; then
  use_disk
  set -- /usr/lib/systemd/systemd --unit=job.service
else
  use_host_files
  set -- /bin/bash /run/job/script
fi

# The mounts above hide whatever the host keeps under them, such as a checkout in /tmp.
while IFS= read -r folder; do
  [ -d "/guest$folder" ] && continue
  mkdir -p "/guest$folder"
  mount -o bind "/host$folder" "/guest$folder"
done </job/visible
[ ! -f /job/out ] || share out "/guest$(cat /job/out)" rw

mkdir /guest/run/job
mount -o move /job /guest/run/job
# Not chroot: the kernel refuses user namespaces to a process whose root is not that of its mount namespace.
exec switch_root /guest "$@"
