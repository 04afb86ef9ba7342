# shellcheck shell=sh
# Process 1 of a job's container. It may start before its job is known, and needs nothing of the image but sh.

pipes=/.rai/pipes tries=30000
until [ -d $pipes ]; do # the helper starts after us
  [ $((tries -= 1)) -gt 0 ] || exit 1
  sleep 0.02 2>/dev/null
done
exec 3<$pipes/stdin 4<$pipes/kill 5>$pipes/stdout 6>$pipes/stderr 7>$pipes/status
read -r _ <&3 || exit 1
if [ -t 1 ]; then
  echo rai # by which a reader knows that it has missed nothing
  exec 5>&1 6>&1
fi
exec >/dev/null 2>&1

# The helper's death ends this `read` too. The script itself is not in the background, where it would ignore SIGINT.
(read -r _ <&4; kill -9 -1) 5>&- 6>&- 7>&- &
(. /.rai/environment; . /.rai/add-hosts; exec /bin/sh /.rai/supervisor) <&3 >&5 2>&6 3<&- 4<&- 5>&- 6>&- 7>&-
status=$?
kill -9 -1
echo $status >&7
