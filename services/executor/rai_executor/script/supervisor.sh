# shellcheck shell=sh
# Runs the job's shell and outlives it, so that the end is marked whatever the commands do to that shell.

exec 3>&2 2>/dev/null # or this shell would add its own word on a signal
ulimit -Sc 0 # a job that wants core files may raise it

# Ends the job even if its executor has died.
( (sleep $((_rai_seconds + 60)) && kill -9 -1) </dev/null >/dev/null 3>&- &)

command -v bash >/dev/null && _rai_shell=bash || _rai_shell=/bin/sh
(
  # Only here is it known when a job has left its engine's queue. The file is for those who enter the job.
  _rai_now=$(date +%s) && export RAI_DEADLINE=$((_rai_now + _rai_seconds)) && echo $RAI_DEADLINE >/dev/shm/.rai-deadline
  exec "$_rai_shell" /.rai/commands 2>&3 3>&-
)
_rai_status=$?

# A shell dies of SIGTERM at once, while the programs that it has started may still be saving their work.
if [ "$_rai_status" = 143 ]; then
  while [ $((_rai_grace -= 1)) -ge 0 ] && grep -q RAI_DEADLINE= /proc/[0-9]*/environ; do sleep 1; done
fi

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
