# shellcheck shell=sh
# The one instruction of a derived image: runs a job's script, in /src and with one stream of output.

exec 2>&1
mkdir -p /src /build && cd /src || exit
before=$(ls -A /src /build)
/bin/sh /.rai/supervisor || exit
[ "$(ls -A /src /build)" = "$before" ] || echo '[rai: No job sees what this has written to /src or /build.]'
