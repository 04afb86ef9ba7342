# shellcheck shell=busybox
# The helper's commands, with pack.sh and hardware.sh; the arguments name one.
# It shares folders with the job, and no processes.
# Times are hundredths of a second since the node booted.

pipes=/rai/control/pipes
segment_size=33554432
frame_size=262144
port=8640
cd /rai/state || exit

clock() {
  read -r uptime _ </proc/uptime
  now=$((${uptime%.*} * 100 + 1${uptime#*.} - 100))
}

# record FILE TEXT, so that no reader sees half of it.
record() {
  echo "$2" >".$1.$$" && mv ".$1.$$" "$1"
}

# renew SECONDS
renew() {
  clock
  record lease $((now + $1 * 100))
}

# Process 1 of the container

# serve LEASE: for a job.
serve() {
  renew "$1"
  touch stdout.0 stderr.0 && record disk 0
  mkdir $pipes.new && (cd $pipes.new && mkfifo stdin kill stdout stderr status) || exit
  exec 3<>$pipes.new/stdin 4<>$pipes.new/kill
  mv $pipes.new $pipes
  vital await_end &
  vital keep_measuring &
  await_stale_lease
}

# beacon LEASE: answers whoever can reach it.
beacon() {
  renew "$1"
  vital nc -ll -p $port -e echo reached &
  await_stale_lease
}

await_stale_lease() {
  trap 'exit 0' TERM
  trap 'exit 1' USR1
  while clock && read -r end <lease && [ "$now" -lt "$end" ]; do
    sleep 1 &
    wait $!
  done
  exit 75
}

# In the background: the helper ends if this fails.
vital() {
  trap '[ $? = 0 ] || kill -USR1 $$' EXIT
  "$@"
}

# The end of the job's process 1 closes its pipe. A debugger could close it sooner, so the clock also waits for the
# output to close: whatever a job does, nothing that it writes after its time has ended reaches us.
await_end() {
  vital relay stdout &
  vital relay stderr &
  exec <$pipes/status
  touch ready
  status=$(tail -c 4 | tr -cd 0-9)
  wait
  clock
  measure final-disk
  record ended "$now $status"
}

# relay STREAM copies it into numbered segments. With two of them unread, the job waits.
relay() {
  exec <"$pipes/$1"
  segment=0
  while dd bs=65536 count=64 >>"$1.$segment" 2>"$1.counts"; do
    read -r blocks _ <"$1.counts"
    [ "$blocks" != 0+0 ] || return 0
    if [ "$(stat -c %s "$1.$segment")" -ge $segment_size ]; then
      while [ -e "$1.$((segment - 1))" ]; do usleep 20000; done
      segment=$((segment + 1))
      touch "$1.$segment"
    fi
  done
  return 1
}

keep_measuring() {
  until [ -e ended ]; do
    sleep 1
    [ ! -e began ] || [ -e ended ] || measure disk
  done
}

# measure FILE records there the kibibytes that the job holds.
measure() {
  total=$(du -skc /rai/src /rai/build /rai/staff /rai/mount-* 2>/dev/null | tail -n 1 | tr -cd 0-9)
  record "$1" "${total:-0}"
}

# By `exec`

# Obeys the executor for as long as it is connected.
session() {
  uname -m
  while read -r command arguments; do
    # shellcheck disable=SC2086
    case $command in
      poll) poll $arguments & ;;
      signal) signal $arguments && kill -WINCH $! 2>/dev/null ;; # wakes the poll, and would harm nothing else
    esac
  done
}

# signal NAME PIPE, which a second time does nothing.
signal() {
  [ ! -e "$1" ] || return 0
  clock
  record "$1" "$now"
  echo >"$pipes/$2"
}

# poll LEASE WAIT SEEN STDOUT_SEGMENT OFFSET STDERR_SEGMENT OFFSET answers once there is news, or after WAIT.
poll() {
  trap : WINCH
  renew "$1"
  deadline=$((now + $2)) pause=4000
  while :; do
    phase=starting began=0 ended=0 status='' sent=''
    [ ! -e ready ] || phase=ready
    [ ! -e began ] || { phase=running && read -r began <began; }
    read -r disk <disk
    [ ! -e ended ] || { phase=ended && read -r ended status <ended && read -r disk <final-disk; }
    send stdout "$4" "$5"
    send stderr "$6" "$7"
    clock
    [ -z "$sent" ] && [ "$phase,$disk" = "$3" ] && [ "$now" -lt $deadline ] || break
    usleep $pause &
    wait $!
    [ $pause -gt 200000 ] || pause=$((pause * 5 / 4))
  done
  echo "status $phase $disk $((now - began)) $((ended - began)) $status"
}

# send STREAM SEGMENT OFFSET. To ask for a segment is to say that the one before it has arrived.
send() {
  [ ! -e "$1.$(($2 - 1))" ] || rm "$1.$(($2 - 1))"
  [ -e "$1.$2" ] || { sent=yes && echo "dropped $1" && return; }
  is_full=''
  [ ! -e "$1.$(($2 + 1))" ] || is_full=yes
  size=$(($(stat -c %s "$1.$2") - $3))
  if [ $size -gt 0 ]; then
    [ $size -le $frame_size ] || size=$frame_size
    sent=yes && echo "data $1 $size"
    { dd bs=1 skip="$3" count=0 && dd bs=$size count=1; } <"$1.$2" 2>/dev/null
  elif [ -n "$is_full" ]; then
    sent=yes && echo "next $1"
  fi
}

# unpack FOLDER
unpack() {
  tar -xo -C "/rai/$1"
}

# send_build BUDGET FOLDER lives until its input ends, since a runtime drops what is on its way from a dead process.
send_build() {
  pack "$1" "/rai/$2" && cat >/dev/null
}

# Names each version from the cache of volumes that is not there. For a wrong path, the kubelet makes an empty folder.
missing_versions() {
  for version in /rai/cached-*; do
    [ -e "$version/manifest" ] || echo "$version"
  done
}

# probe ADDRESS MICROSECONDS says `reached` if the beacon there answers in that time.
probe() {
  nc "$1" $port </dev/null 2>/dev/null &
  usleep "$2"
  kill $! 2>/dev/null || :
}

# Lists those that lead out of the pod.
addresses() {
  ip -o address >addresses && sed '/^[0-9]*: lo /d' addresses
}

# In an init container. A kernel's own tunnels cannot be deleted, and have no address.
disconnect() {
  for interface in /sys/class/net/*; do
    ip link delete "${interface##*/}" 2>/dev/null || :
  done
}

"$@"
