# shellcheck shell=sh
# Runs the job's shell and outlives it, so that the end is marked whatever the commands do to that shell.

exec 3>&2 2>/dev/null # or this shell would add its own word on a signal
ulimit -Sc 0 # a job that wants core files may raise it

# Ends the job even if its executor has died.
( (sleep "$_rai_orphan_seconds" && kill -9 -1) </dev/null >/dev/null 3>&- &)

command -v bash >/dev/null && _rai_shell=bash || _rai_shell=/bin/sh
(exec "$_rai_shell" /.rai/commands 2>&3 3>&-)
_rai_status=$?

_rai_oom_kills=0
for _rai_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
  while read -r _rai_name _rai_count; do
    [ "$_rai_name" != oom_kill ] || _rai_oom_kills=$_rai_count
  done <"$_rai_file"
done
read -r _rai_peak </sys/fs/cgroup/memory.peak || read -r _rai_peak </sys/fs/cgroup/memory/memory.max_usage_in_bytes
printf '\036%s end %d 0;' "$_rai_nonce" "${_rai_peak:-0}"

if [ "$_rai_oom_kills" != 0 ]; then
  # The cgroup goes with the container, and only its counters tell whose limit was reached. Wait until they are read.
  printf '\036%s oom 0 0;' "$_rai_nonce"
  read -r _
fi
exit "$_rai_status"
