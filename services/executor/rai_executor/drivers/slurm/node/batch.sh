# shellcheck shell=bash disable=SC2154
# The batch script of every job, after pack.sh, hardware.sh and the variables of batch_script.py.
# job_folder.py has the other end.
# It keeps the job's files on the node's own disk, so that nothing on the shared folder is the job's to shape.
# Times are hundredths of a second since the node booted.

segment_size=33554432
segment=0
free_start=6000 # for Apptainer; what it takes beyond that counts as the job's time

clock() {
  read -r uptime _ </proc/uptime
  now=$((10#${uptime/./}))
}

# tell KIND WORD... The log is closed after each frame, since only then does a network file system pass it on.
tell() {
  echo "$*" >>"$folder/log.$segment" || exit
}

# await FILE SIZE, since a network file system may show it late.
await() {
  for _ in {1..350}; do
    size=$(stat -Lc %s "$1" 2>/dev/null) && ((size >= $2)) && return
    ls "${1%/*}" >/dev/null 2>&1 # which refreshes what the node has cached
    sleep 0.2
  done
  echo "$1 has not appeared on $HOSTNAME" >&2
  return 1
}

# As Slurm starts it

main() {
  await "$folder/log.0" 0 && await "$folder/orders" 0 || exit
  mkdir "$folder/claimed" || exit # Slurm may have taken the job twice
  eval "$setup"
  disk=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}
  if ! { scratch=$(mktemp -d "$disk/rai-$HOSTNAME.XXXXXXXX" 2>&1) && cd "$scratch"; }; then
    tell failed "$scratch"
    exit 1
  fi
  echo "$scratch" >"$folder/claimed/scratch" # for bridge.sh
  exec 9<. && flock 9
  trap clean_up EXIT
  supervise_in_namespaces
}

# Also what another job has left when its node failed, or when it was killed outright.
clean_up() {
  cd / && unshare --map-root-user rm -rf "$scratch" || rm -rf "$scratch"
  find "$disk/" -maxdepth 1 -name "rai-$HOSTNAME.*" -user "$UID" -mmin +1 \
    -exec flock --nonblock {} unshare --map-root-user rm -rf {} \;
}

# As process 1 of its own namespaces, the supervisor can be sure that it has killed all of the job, whatever has
# become of Apptainer. As root there, it can measure and pack files of any mode.
supervise_in_namespaces() {
  set -m # or the job would inherit the ignoring of SIGINT
  unshare --map-root-user --pid --fork --kill-child --mount-proc "$BASH" "$0" supervise >>errors 2>&1 9<&- &
  set +m
  trap 'was_signalled=yes; kill -9 $!' TERM
  wait $! && return
  wait
  [ ! -e segment ] || read -r segment <segment
  [ -z "$was_signalled" ] || { rescue; tell signalled; return; }
  tell failed "$(grep -av ^INFO errors | tail -n 3 | tr '\n\0' '  ' | tail -c 600)"
}

# In the seconds that Slurm leaves a job that it stops. The lock is free once the supervisor has died.
rescue() {
  ((${#to_save[@]})) || return
  trap '' TERM
  flock --wait 10 alive unshare --map-root-user "$BASH" "$0" send_mounts
}

# In its namespaces

supervise() {
  exec 8>alive && flock 8
  tell allocated "$(hardware "$has_gpus")"
  prepare || exit
  set -m
  start_container &
  container=$!
  set +m
  exec 3<>stdin 4<>stdout 5<>stderr 6<>started
  clock
  launched=$now obeyed=0 segments_read=0
  obey lease "$lease"
  keep_measuring &
  enforce_the_lease &
  while kill -0 "$container" 2>/dev/null; do
    clock
    is_busy=''
    [ -n "$overdue" ] || ! read -t 0 -u 6 || tell_ready
    ((now < next_look)) || look_for_orders
    ((segment > segments_read + 1)) || relay_output
    [ -n "$is_busy" ] || sleep 0.05 # before bash 5.2, a `read -t` can miss its timer
  done
  conclude
}

# An image's shell is its owner's, and could do the job's work before it says that it has started.
tell_ready() {
  overdue=$((now > launched + free_start ? now - launched - free_start : 0))
  tell ready "$overdue"
}

# Apart from the rest, which hangs with the shared folder when the node is cut off.
enforce_the_lease() {
  while clock && ((now < $(<deadline))); do sleep 0.5; done
  touch abandoned
  kill -9 -1
}

prepare() {
  mkdir "${folders[@]}" control writable-control overlay shm cgroup temporary || return
  mkfifo stdin stdout stderr started idle control/requests || return
  mount -t tmpfs shm shm && echo 0 >/proc/sys/user/max_user_namespaces && await "$image" 1 || return
  for name in "${!tar_sizes[@]}"; do
    await "$folder/$name.tar" "${tar_sizes[$name]}" && tar -xopf "$folder/$name.tar" -C "$name" || return
  done
  readlink /proc/self/ns/{net,pid,ipc} >control/namespaces-of-the-node
  # Where a job sees all of a node's GPUs, only this says which are its own.
  [ -z "$has_gpus" ] || printf 'export CUDA_VISIBLE_DEVICES=%q\n' "$CUDA_VISIBLE_DEVICES" >>control/environment
  keep_own_cgroup
  mount --bind control writable-control && protect && measure
}

# Of cgroup v1 or else v2, and none if Slurm has made none.
keep_own_cgroup() {
  local own
  while IFS=: read -r _ controllers path; do
    case $controllers:$path in
      memory:*/step_batch*) own=/sys/fs/cgroup/memory$path && break ;;
      :*/step_batch*) own=/sys/fs/cgroup$path ;;
    esac
  done </proc/self/cgroup
  [ ! -d "$own" ] || mount --bind "$own" cgroup
}

# Here and not by Apptainer's flags alone, which follow an image's links to wherever those lead.
# Through /sys/fs, a job could change the account's cgroups and break other jobs' mounts.
protect() {
  mount -t tmpfs -o ro empty /sys/fs || return
  for each in "${read_only[@]}"; do
    mount --rbind "$each" "$each" && mount -o remount,bind,ro "$(realpath "$each")" || return
  done
}

start_container() {
  if [ -n "$has_terminal" ]; then
    SHELL=$BASH BATCH_SCRIPT=$0 script -qefc 'exec "$BASH" "$BATCH_SCRIPT" contain' /dev/null <>idle >stdout
  else
    (contain >stdout)
  fi
}

# With no descriptor and no variable of ours. A site's module may have set APPTAINER_BIND, for one.
contain() {
  for descriptor in /proc/"$BASHPID"/fd/*; do
    descriptor=${descriptor##*/}
    ((descriptor < 3)) || exec {descriptor}>&-
  done
  exec env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" HOME="$PWD/temporary" APPTAINER_TMPDIR="$PWD/temporary" \
    apptainer "${apptainer_arguments[@]}" <stdin 2>>errors 3>stderr 4>started
}

look_for_orders() {
  next_look=$((now + (began ? 50 : 0)))
  local orders=() order
  mapfile -s "$obeyed" orders <"$folder/orders" || [ -e "$folder/orders" ] || exit
  for order in "${orders[@]}"; do
    [[ $order == *$'\n' ]] || break
    obeyed=$((obeyed + 1))
    # shellcheck disable=SC2086
    obey $order
  done
  read -r usage <usage
  [ "$usage" = "$usage_told" ] || tell usage "$usage"
  usage_told=$usage
}

obey() {
  case $1 in
    lease) echo $((now + $2 * 100)) >deadline.new && mv deadline.new deadline ;;
    take) take_private_files "$2" || exit ;;
    begin) began=$((now - overdue)) && echo >&3 && tell began ;;
    resume) echo >&3 ;;
    read) segments_read=$2 ;;
    kill) kill -9 -1 ;;
    stop) touch abandoned && kill -9 -1 ;;
  esac
}

# take_private_files SIZE moves them off the shared folder.
take_private_files() {
  await "$folder/private.tar" "$1" && tar -xopf "$folder/private.tar" -C writable-control && rm "$folder/private.tar"
}

relay_output() {
  relay stdout 4
  relay stderr 5
  if ((in_segment >= segment_size)); then
    tell next
    segment=$((segment + 1)) in_segment=0
    echo "$segment" >segment
  fi
}

# relay STREAM DESCRIPTOR passes on what is in its pipe. A checksum tells the reader when all of that has arrived.
relay() {
  read -t 0 -u "$2" || return 0
  dd iflag=nonblock bs=65536 count=64 <&"$2" >chunk 2>/dev/null
  size=$(stat -c %s chunk) && checksum=$(sha256sum <chunk) || exit
  { echo "$1 $size ${checksum%% *}" && cat chunk; } >>"$folder/log.$segment" || exit
  in_segment=$((in_segment + size))
  ((size < 32768)) || is_busy=yes
}

keep_measuring() {
  while clock && before=$now && measure && clock; do
    sleep $((1 + (now - before) / 25)) # a job with many files is measured less often
  done
}

# Kibibytes of disk, and the peak of memory in bytes.
measure() {
  kibibytes=$(du -skc "${folders[@]}" overlay errors 2>/dev/null | tail -n 1)
  peak=$(cat cgroup/memory.peak cgroup/memory.max_usage_in_bytes 2>/dev/null)
  echo "${kibibytes%%[!0-9]*} ${peak:-0}" >usage.new && mv usage.new usage
}

conclude() {
  wait "$container"
  status=$?
  clock
  while kill -9 -1 2>/dev/null; do sleep 0.01; done
  [ ! -e abandoned ] || { tell abandoned && exit; }
  ((began)) || exit 1
  relay_output
  measure && tell usage "$(<usage)"
  tell ended "$status" $((now - began)) "$(grep -s '^oom_kill [1-9]' cgroup/memory.{events,oom_control} | wc -l)"
  send_mounts
  send build packed
}

send_mounts() {
  [ ! -e segment ] || read -r segment <segment
  for name in "${to_save[@]}"; do
    [ -e "sent-$name" ] || { send "$name" "packed-$name" && touch "sent-$name"; }
  done
}

# send FOLDER FILE, which is also the kind of the frame that tells of it.
send() {
  export LC_ALL=C TAR_OPTIONS='--format=posix --pax-option=delete=atime,delete=ctime' # for exact times
  pack "$disk_limit" "$1" >"$folder/$2" && tell "$2" "$(stat -c %s "$folder/$2")"
}

"${1:-main}"
