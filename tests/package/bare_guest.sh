# shellcheck shell=dash
# Runs in a guest without libraries, locales, terminal descriptions or accounts.
set -eux
[ ! -e /lib ] && [ ! -e /usr ] && [ ! -e /etc ] || exit 1

waitscope sched -- sleep 0.1 >out
grep '^ *sleep ' out
waitscope syscalls --top all --run-as 1234 -- id -u >out
grep -x 1234 out
grep geteuid out
waitscope why -- sleep 0.1 >out
grep 'sleep 0.1  *timer' out
waitscope stacks -o out.folded -- sleep 0.1
grep 'do_nanosleep' out.folded
waitscope record -e sched,syscalls -o run.wscope -o run.tar.gz -o run.json.gz -- sleep 0.1
gzip -t run.json.gz
for recording in run.wscope run.tar.gz; do
  waitscope report "$recording" >out
  grep nanosleep out
done

# The kernel's own terminal, whose screen can be read back.
TERM=xterm-256color waitscope top -i 200ms <>/dev/tty1 >&0 &
until grep -q REASON /dev/vcs1; do
  kill -0 $!
  sleep 0.2
done
kill $!
wait $!
echo all ran
