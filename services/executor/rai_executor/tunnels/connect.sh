# shellcheck shell=sh
# connect PORT joins stdin and stdout to that port of the job's loopback, by whatever the image has.
if command -v python3 >/dev/null; then
  exec python3 -ISc '
import os, socket, sys, threading
try:
    server = socket.create_connection(("localhost", int(sys.argv[1])))
except OSError as error:
    sys.exit(error.strerror)
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
def send():
    for data in iter(lambda: os.read(0, 1 << 18), b""):
        server.sendall(data)
    server.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
for data in iter(lambda: server.recv(1 << 18), b""):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
os._exit(0)' "$1"
elif command -v bash >/dev/null; then
  # It cannot close one direction, so the server has five seconds to answer once the input has ended.
  exec bash -c 'exec 3<>"/dev/tcp/localhost/$1" 4<&0 || exit
    { cat <&4 >&3; sleep 5; kill $$; } >/dev/null 2>&1 &
    exec cat <&3' bash "$1"
elif command -v nc >/dev/null; then
  exec nc 127.0.0.1 "$1"
fi
echo "the image has neither python3, bash nor nc, by which to connect" >&2
exit 127
