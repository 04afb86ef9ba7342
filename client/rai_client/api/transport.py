"""The connection to the service, and how long to keep trying when it breaks."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Callable, Optional, Union
from urllib.parse import urlencode, urlsplit

from rai_client.api import Json
from rai_client.errors import Failure, Refused, Unreachable
from rai_client.profile import Profile
from rai_client.reporter import Reporter
from rai_client.version import __version__

Body = Union[bytes, Callable[[], Iterable[bytes]], None]  # a callable, so that it can be sent again
Headers = Optional[dict[str, str]]

BROKEN = (OSError, http.client.HTTPException)
SILENCE = 20  # seconds without a byte; a stream that is alive sends one every few
_FIRST_CONTACT = 3  # seconds for which a service that has never answered is tried
_SYSTEM_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


class Outage:
    """Paces the tries, and ends them when the service has stayed away for too long."""

    def __init__(self, transport: Transport, advice: str) -> None:
        self._transport, self._advice = transport, advice
        self._since: float | None = None
        self._announced = False

    def over(self) -> None:
        self._since, self._announced = None, False

    def endure(self, error: BaseException) -> None:
        transport, now = self._transport, time.monotonic()
        transport.close()
        if isinstance(error, ssl.SSLCertVerificationError):
            raise Failure(
                f"The certificate of {transport.url} is not trusted ({error.verify_message}). "
                "Ask for a new profile, or set SSL_CERT_FILE to the certificate of its authority."
            )
        self._since = self._since or now
        patience = transport.patience if transport.has_answered else min(transport.patience, _FIRST_CONTACT)
        if now - self._since > patience:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise Unreachable(f"The service at {transport.url} is not answering ({cause.rstrip('.')}). {self._advice}")
        if now - self._since > 1 and transport.has_answered and not self._announced:
            self._announced = True
            transport.reporter.warn(f"the connection to the service is lost; trying again for {patience:g}s")
        time.sleep(min(0.05 + (now - self._since) / 2, 2))


class Transport:
    """A connection is kept for the next request, and one that is made while an answer is being read gets its own."""

    def __init__(self, profile: Profile, reporter: Reporter) -> None:
        self._idle: list[http.client.HTTPConnection] = []
        self.reporter, self.url = reporter, profile.url.rstrip("/")
        self.has_answered = False
        try:
            self.patience = float(os.environ.get("RAI_PATIENCE") or 60)
        except ValueError:
            raise Failure("RAI_PATIENCE must be a number of seconds.") from None
        self._new_connection, self._prefix = _connector_for(profile)
        keys = base64.b64encode(f"{profile.access_key}:{profile.secret_key}".encode(errors="replace")).decode()
        self._headers = {"Authorization": f"Basic {keys}", "User-Agent": f"rai/{__version__}"}

    def __del__(self) -> None:
        self.close()  # `Client().submit(...)` leaves nobody to do it

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def post(
        self, path: str, document: Json, *, query: Json | None = None, headers: Headers = None, silence: float = SILENCE
    ) -> Json:
        headers = {"Content-Type": "application/json"} | (headers or {})
        return self.call(
            "POST", path, query=query, body=json.dumps(document).encode(), headers=headers, silence=silence
        )

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Json | None = None,
        body: Body = None,
        headers: Headers = None,
        silence: float = SILENCE,
    ) -> Json:
        answer = self.fetch(method, with_query(path, query or {}), body, headers, silence)
        try:
            return dict(json.loads(answer))
        except (ValueError, TypeError):
            raise Failure(f"{self.url} does not answer as a RAI service. Check the address.") from None

    def fetch(
        self, method: str, target: str, body: Body = None, headers: Headers = None, silence: float = SILENCE
    ) -> bytes:
        """Tries until the whole answer has come. Every request that we make is safe to repeat."""
        outage = Outage(self, "Check the address and your connection, or try again later.")
        while True:
            try:
                with self.open(method, target, body, headers, silence) as response:
                    return response.read()
            except BROKEN as error:
                outage.endure(error)

    def websocket(self, path: str) -> socket.socket:
        """A connection of its own, just past the handshake."""
        key = base64.b64encode(os.urandom(16)).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        outage = Outage(self, "Check the address and your connection, or try again later.")
        while True:
            try:
                with contextlib.closing(self._new_connection()) as connection:
                    connection.connect()
                    connection.sock.settimeout(SILENCE)
                    with self._exchange(connection, "GET", path, None, upgrade | {"Sec-WebSocket-Key": key}):
                        upgraded: socket.socket = connection.sock
                        connection.sock = None
                    return upgraded
            except BROKEN as error:
                outage.endure(error)

    @contextlib.contextmanager
    def open(
        self, method: str, target: str, body: Body = None, headers: Headers = None, silence: float = SILENCE
    ) -> Iterator[http.client.HTTPResponse]:
        """One try, whose answer must be read to its end. Raises Refused, or one of BROKEN if another try may help."""
        try:
            with (
                self._connection(silence) as connection,
                self._exchange(connection, method, target, body, headers) as answer,
            ):
                yield answer
        except (Refused, *BROKEN) as error:
            if not isinstance(error, ConnectionResetError):  # which is how we learn that an idle connection is closed
                self.reporter.request_failed(str(error) or type(error).__name__)
            raise

    @contextlib.contextmanager
    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, target: str, body: Body, headers: Headers
    ) -> Iterator[http.client.HTTPResponse]:
        started = time.monotonic()
        # The service may refuse an upload before it has all of it, and its answer then says why.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.request(
                method, self._prefix + target, body() if callable(body) else body, self._headers | (headers or {})
            )
        with connection.getresponse() as response:
            self.has_answered = True
            route = target.partition("?")[0]  # the query may be a link's signature
            took = 1000 * (time.monotonic() - started)
            self.reporter.debug(f"{method} {route}: {response.status} in {took:.0f}ms")
            if response.status in (408, 502, 503, 504):
                raise ConnectionError(self._detail_of(response))
            if response.status >= 300:
                raise Refused(response.status, self._detail_of(response))
            yield response

    @contextlib.contextmanager
    def _connection(self, silence: float) -> Iterator[http.client.HTTPConnection]:
        try:
            connection = self._idle.pop()  # in one step, since threads may share us
        except IndexError:
            connection = self._new_connection()
        try:
            if connection.sock is None:
                connection.connect()
            connection.sock.settimeout(silence)
            yield connection
        except BaseException:  # a part of the answer may be left in it
            connection.close()
            raise
        self._idle.append(connection)

    def _detail_of(self, response: http.client.HTTPResponse) -> str:
        try:
            return str(json.loads(response.read(1 << 16))["detail"])
        except (ValueError, TypeError, KeyError):
            return f"{self.url} answered {response.status}, and not as a RAI service. Check the address."


def with_query(path: str, query: Json) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def _connector_for(profile: Profile) -> tuple[Callable[[], http.client.HTTPConnection], str]:
    """What makes a connection, and the path that comes before every route."""
    try:
        url = urlsplit(profile.url)
        host, port, prefix = url.hostname or "", url.port, url.path.rstrip("/")
        if url.scheme not in ("http", "https") or not host.encode("idna") or not prefix.isascii() or " " in profile.url:
            raise ValueError(profile.url)
    except ValueError:
        raise Failure(f"The service's address is {profile.url!r}. Write it like https://rai.example.edu") from None
    if url.scheme == "https":
        return partial(http.client.HTTPSConnection, host, port, timeout=10, context=_trust(profile)), prefix
    if not (profile.allow_http or _is_loopback(host)):
        raise Failure(
            f"{profile.url} is not encrypted, so your keys were not sent. Use https, or set RAI_ALLOW_HTTP=1."
        )
    return partial(http.client.HTTPConnection, host, port, timeout=10), prefix


def _trust(profile: Profile) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # python.org's build for macOS comes with no authorities, and the standalone rai looks where its builder kept them.
    is_chosen = os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}
    bundle = next(filter(os.path.isfile, _SYSTEM_AUTHORITIES), None)
    if bundle and not is_chosen and not context.cert_store_stats()["x509_ca"]:
        context.load_verify_locations(bundle)
    if profile.certificate:
        try:
            context.load_verify_locations(cadata=profile.certificate)
        except (ssl.SSLError, ValueError, TypeError):
            raise Failure(
                f"The certificate in {profile.path} is damaged. Save the profile again as you got it."
            ) from None
        context.verify_flags |= 0x80000  # X509_V_FLAG_PARTIAL_CHAIN: trust it even if it is not a root
    return context


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
