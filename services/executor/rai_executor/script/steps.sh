# shellcheck shell=sh
# Read first by the job's shell: marks where each step begins, and ends the job when one has failed.
# It must hold up under any `set` and `IFS` that the commands choose.

# These keep the way to the executor open when a step redirects the shell's own.
exec 7<&0 8>&1 9>&2 </dev/null
_rai_newline='
'

_rai_marker() {
  printf '\036%s %s %d %d;' "$_rai_nonce" "$1" "$2" "$3"
}

# Each of the next three is given the index of the step that would come next.

_rai_step() {
  _rai_settle $? "$1"
  _rai_end_if_failed
  _rai_marker step "$1" "$_rai_status" >&8
  [ -n "$_rai_terminal" ] || _rai_marker step "$1" "$_rai_status" >&9
}

# Waits until the executor releases it: a node that has run `build`, or a job beside which a shell runs.
_rai_hold() {
  _rai_settle $? "$1"
  _rai_end_if_failed
  _rai_share_variables || :
  _rai_marker held "$1" "$_rai_status" >&8
  read -r _ <&7 || :
}

_rai_finish() {
  _rai_settle $? "$1"
  return "$_rai_status"
}

_rai_end_if_failed() {
  [ "$_rai_status" = 0 ] || [ -n "$_rai_keep_going" ] || exit "$_rai_status"
}

# Keeps the first failure within a step: the last of these statuses that is one.
_rai_failure='' _rai_harmless=0
_rai_note_failure() {
  [ -z "$_rai_failure" ] || return 0
  for _rai_each in "$@"; do
    [ "$_rai_each" = 0 ] || [ "$_rai_each" = "$_rai_harmless" ] || _rai_failure=$_rai_each
  done
}

# Precedes a step that may hold a pipeline. In `yes | head`, SIGPIPE is how `yes` is meant to end.
_rai_piped() {
  _rai_harmless=141
}
