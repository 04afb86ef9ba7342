"""A TCP relay on loopback that can cut connections and counts what passes."""

import contextlib
import selectors
import socket
import threading


class Relay:
    def __init__(self, port, cut_after=None):
        """With `cut_after`, each connection is cut once the server has sent that many bytes."""
        self._target, self._cut_after = ("127.0.0.1", port), cut_after
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open, self._near = True, []
        self._thread = threading.Thread(target=self._run)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.cuts = self.uploaded = 0

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        """Each connection that is open now."""
        for near in self._near:
            with contextlib.suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._open = False
        self._thread.join()

    def _run(self):
        with selectors.DefaultSelector() as selector, contextlib.ExitStack() as sockets:
            selector.register(sockets.enter_context(self._listener), selectors.EVENT_READ)
            budgets = {}  # for the sockets that face the server
            while self._open:
                for key, _ in selector.select(0.05):
                    if key.fileobj is self._listener:
                        near = sockets.enter_context(self._listener.accept()[0])
                        self._near.append(near)
                        far = sockets.enter_context(socket.create_connection(self._target))
                        selector.register(near, selectors.EVENT_READ, far)
                        selector.register(far, selectors.EVENT_READ, near)
                        budgets[far] = self._cut_after or 1 << 60
                    elif key.fileobj.fileno() >= 0 and not self._pass_on(key.fileobj, key.data, budgets):
                        for end in (key.fileobj, key.data):
                            selector.unregister(end)
                            end.close()

    def _pass_on(self, source, sink, budgets):
        try:
            data = source.recv(min(budgets.get(source, 65536), 65536))
            sink.sendall(data)
        except OSError:
            return False
        if source not in budgets:
            self.uploaded += len(data)
            return bool(data)
        budgets[source] -= len(data)
        self.cuts += not budgets[source]
        return bool(data and budgets[source])
