# shellcheck shell=sh disable=SC2154
# Runs in the container from its start. Only a descendant of the launcher has the job's seccomp filter and cgroup.
# bridge.sh lays out /.rai/processes/ID, and then writes the ID to /.rai/requests.

_rai_serve() {
  trap : HUP INT QUIT TERM USR1 USR2 # of a job's `kill 0`. A child would inherit it if they were ignored
  export _rai_shell="$SHELL" _rai_preload="${LD_PRELOAD-}" SHELL=/bin/sh # which suits the node's programs
  unset LD_PRELOAD
  while :; do
    # By `command`, the shell outlives a fork that fails.
    read -r _rai_id && command eval '(_rai_tool setsid --fork /bin/sh /.rai/spawner connect "$_rai_id")'
  done <>/.rai/requests >/dev/null
}

# Becomes one of the node's programs, which an image need not have.
_rai_tool() {
  _rai_name=$1 && shift
  exec /.rai/tools/loader --library-path /.rai/tools "/.rai/tools/$_rai_name" "$@"
}

_rai_connect() {
  exec <"$_rai_folder/stdin" >"$_rai_folder/stdout" 2>"$_rai_folder/stderr"
  [ -p "$_rai_folder/sizes" ] || _rai_become
  _rai_tool script -qfc "exec /bin/sh /.rai/spawner take_terminal $_rai_id" /dev/null
}

_rai_take_terminal() {
  exec 3<"$_rai_folder/sizes"
  _rai_resize
  ( (trap '' TSTP TTOU && while _rai_resize; do :; done) &)
  exec 3<&-
  _rai_become
}

_rai_resize() {
  read -r _rai_rows _rai_columns <&3 && (_rai_tool stty rows "$_rai_rows" cols "$_rai_columns" <&1)
}

_rai_become() {
  SHELL=$_rai_shell
  [ -z "$_rai_preload" ] || export LD_PRELOAD="$_rai_preload"
  unset _rai_shell _rai_preload
  # shellcheck disable=SC1091
  . "$_rai_folder/command"
}

_rai_id=${2-} _rai_folder=/.rai/processes/${2-}
case ${1-} in
  connect) _rai_connect ;;
  take_terminal) _rai_take_terminal ;;
  *) _rai_serve | kill -9 $$ ;; # into the background. After `&`, all that it starts would ignore SIGINT for good
esac
