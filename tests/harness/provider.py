"""An OpenID Connect provider that is not ours, oidc-provider-mock, on loopback."""

import contextlib
import json
import urllib.request
import warnings
from unittest import mock

with warnings.catch_warnings():
    import authlib.deprecate  # noqa: F401 (it turns its own warnings on)

    warnings.simplefilter("ignore")  # the provider stands on a deprecated part of Authlib
    import oidc_provider_mock
    from authlib.oauth2 import OAuth2Request
    from oidc_provider_mock._app import OpenIDCode

# The provider's last release for Python 3.11 was written for an older Authlib, which had other names for these.
if hasattr(OpenIDCode, "get_jwt_config"):
    OAuth2Request.data = property(lambda request: request.payload.data)
    OAuth2Request.redirect_uri = property(lambda request: request.payload.redirect_uri)
    OpenIDCode.resolve_client_private_key = lambda self, client: self.get_jwt_config(None)["key"]
    OpenIDCode.get_client_claims = lambda self, client: {"iss": self.get_jwt_config(None)["iss"], "aud": client.id}

ITS_WARNINGS = "ignore::DeprecationWarning"


class Provider:
    def __init__(self, server):
        self._server, self.url = server, f"http://localhost:{server.server_port}"

    @property
    def settings(self):
        return {"oidc_issuer": self.url, "oidc_client_id": "rai", "oidc_client_secret": "secret"}

    def knows(self, subject, **claims):
        headers, body = {"Content-Type": "application/json"}, json.dumps(claims).encode()
        request = urllib.request.Request(f"{self.url}/users/{subject}", body, headers, method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def misstating(self, **claims):
        """In the ID tokens that it signs meanwhile."""
        truth = OpenIDCode.get_client_claims
        return mock.patch.object(OpenIDCode, "get_client_claims", lambda *arguments: truth(*arguments) | claims)

    def keeping_claims_out_of_id_tokens(self):
        return mock.patch.object(OpenIDCode, "generate_user_info", lambda self, user, *_, **__: {"sub": user.sub})

    def rotate_key(self):
        self._server.app = oidc_provider_mock.app()

    @contextlib.contextmanager
    def publishing_another_key(self):
        signer, other = self._server.app, oidc_provider_mock.app()
        self._server.app = lambda environ, start: (other if environ["PATH_INFO"] == "/jwks" else signer)(environ, start)
        yield
        self._server.app = signer


@contextlib.contextmanager
def running_provider():
    with oidc_provider_mock.run_server_in_thread() as server:
        yield Provider(server)
