"""Where the standalone `rai` starts."""

import os
import signal
from typing import NoReturn

from rai_client.cli import main

# The bundled OpenSSL looks for authorities where the system that built it keeps them. Windows has its own store.
_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


def _interrupt_once(*_: object) -> NoReturn:
    """The launcher passes on the Ctrl-C that the terminal has sent already, which would cut the clean-up short."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


signal.signal(signal.SIGINT, _interrupt_once)
if found := next(filter(os.path.isfile, _AUTHORITIES), None):
    os.environ.setdefault("SSL_CERT_FILE", found)
main()
