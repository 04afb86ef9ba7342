# shellcheck shell=sh
# hang_up NONCE [-] ends that enter.sh, and with `-` all that it has started.
file=/dev/shm/.rai-$1
[ -s "$file" ] || sleep 1
read -r process <"$file" && kill -HUP "$2$process"
rm -f "$file"
