# shellcheck shell=sh
# enter NONCE FOLDER TERM ROWS COLUMNS PROGRAM... runs the program as the job would, and then marks its end on stderr.
echo $$ >"/dev/shm/.rai-$1"
{ read -r RAI_DEADLINE </dev/shm/.rai-deadline && export RAI_DEADLINE; } 2>/dev/null
. /.rai/variables
cd "$2" 2>/dev/null || cd /
if [ -n "$3" ]; then
  for _rai_file in /lib/terminfo/?/"$3" /usr/share/terminfo/?/"$3"; do
    [ ! -e "$_rai_file" ] || export TERM="$3"
  done
  stty rows "$4" cols "$5" 2>/dev/null # an engine sets the size only once we have begun
fi
_rai_nonce=$1
shift 5
ulimit -Sc 0
trap : INT QUIT
(exec "$@")
printf '\036%s %d;' "$_rai_nonce" $? >&2

# An engine drops what is still on its way from a dead process, so we stay until hang_up.sh comes.
exec sleep 86400 2>/dev/null
