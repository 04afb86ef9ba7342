# shellcheck shell=bash disable=SC2154
# A step of the job, outside its sandbox, that carries the bytes of all further processes. bridge.py has the other end.
# The job can write into the pipes under `control` and can change nothing else there. What we read of them is only data.
# Only so much of each stream is under way, so a process that is slow, or has a slow reader, holds up no other.

window=16 # chunks of output

main() {
  trap exit TERM # which process 1 would ignore, and so keep the job from completing
  export LC_ALL=C
  read -r scratch <"$folder/claimed/scratch" && cd "$scratch" || exit
  exec 3<>control/requests
  [ -d control/tools ] || lend_tools || exit
  mkdir -p control/processes chunks || exit
  exec > >(send_all)
  echo open 0 0
  while read -r order id first second; do
    [[ $id$first$second =~ ^[0-9]+$ ]] || exit
    own=chunks/$id shared=control/processes/$id
    case $order in
      start) start ;;
      write) receive "$own/stdin" && echo write 1<>"$own/feed" ;;
      end) echo end 1<>"$own/feed" ;;
      stdout | stderr) echo 1<>"$own/$order.wanted" ;;
      resize) echo "$first $second" | dd oflag=nonblock conv=nocreat of="$shared/sizes" 2>/dev/null || : ;;
      close) close ;;
      nudge) ;;
      *) false ;;
    esac || exit # or the rest of a chunk would be taken for orders
  done
}

# For spawner.sh, with their libraries.
lend_tools() {
  local tools draft file name
  draft=$(mktemp -d control/tools.XXXXXX) && mapfile -t tools < <(type -P setsid script stty) || return
  cp "${tools[@]}" "$draft" || return
  for file in $(ldd "${tools[@]}" | sed -n 's|^\s.*\s\(/\S*\) (.*|\1|p; s|^\s\(/\S*\) (.*|\1|p' | sort -u); do
    name=${file##*/}
    [[ $name != ld* ]] || name=loader
    cp "$file" "$draft/$name" || return
  done
  mv -T "$draft" control/tools
}

receive() {
  head -c "$first" >"$1"
}

start() {
  mkdir "$own" "$shared" && receive "$shared/command" || return
  mkfifo "$own"/{feed,stdout.wanted,stderr.wanted} "$shared"/std{in,out,err} ${second:+"$shared/sizes"} || return
  set -m # for a process group
  { carry & } 4<>"$own/feed" 5<>"$own/stdout.wanted" 6<>"$own/stderr.wanted"
  groups[id]=$!
  disown
  set +m
  echo "$id" | dd oflag=nonblock conv=nocreat of=control/requests 2>/dev/null || :
}

close() {
  kill -9 -- "-${groups[id]}" 2>/dev/null
  unset 'groups[id]'
  rm -rf "$own" "$shared"
}

carry() {
  exec </dev/null 2>/dev/null
  [ -z "$second" ] || exec 7<>"$shared/sizes"
  relay stdout 5 &
  relay stderr 6 &
  exec 8>"$shared/stdin"
  echo started "$id" 0
  while read -r -u 4 order && [ "$order" = write ]; do
    cat "$own/stdin" >&8
    rm "$own/stdin"
    echo taken "$id" 0
  done
  exec 8>&-
  read -r -u 4 _ # so that `close` finds its group, and no other with that number
}

# relay STREAM DESCRIPTOR. It truncates no file, since ext4 would then write each chunk to the disk.
relay() {
  exec <"$shared/$1"
  for ((count = 0; ; count++)); do
    ((count < window)) || read -r -u "$2" _
    chunk=$own/$1.$((count % window))
    dd bs=64K count=1 conv=notrunc of="$chunk" 2<>"$own/$1.counts" || break
    { read -r _ && read -r _ && read -r size _; } <"$own/$1.counts" && [ "$size" -gt 0 ] || break
    echo "$1" "$id" "$size" "$chunk"
  done
  echo "$1" "$id" 0
}

# The only writer, so that no two frames mix. A process that has been closed has no chunks.
send_all() {
  while read -r kind id size chunk; do
    if [ -n "$chunk" ]; then
      { echo "$kind $id $size" && head -c "$size"; } <"$chunk"
    else
      echo "$kind $id 0"
    fi
  done 2>/dev/null
}

main
