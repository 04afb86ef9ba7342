"""Campus sign-in: OpenID Connect's code flow, with PKCE. Authlib and joserfc check the ID token.

Only a gateway that has a provider imports this module.
"""

import json
import time
from typing import Any, TypeVar

import aiohttp
import structlog
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ValidationError

from rai_gateway.auth.flows import Flow
from rai_shared.errors import Misconfigured, Refusal
from rai_shared.settings import SecureAddress, Settings
from rai_shared.units import MIB, MINUTE

log = structlog.get_logger()

M = TypeVar("M", bound=BaseModel)

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]  # with public keys
_CLOCK_SKEW = 120  # seconds
_KEEP_METADATA = 10 * MINUTE
_MAX_ANSWER = MIB
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: SecureAddress
    token_endpoint: SecureAddress
    jwks_uri: SecureAddress
    userinfo_endpoint: SecureAddress | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class _Tokens(BaseModel):
    id_token: str
    access_token: str


class _Keys(BaseModel):
    keys: list[Any]


class _UserInfo(BaseModel, extra="allow"):
    sub: str


class Provider:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession) -> None:
        if not (settings.oidc_issuer and settings.oidc_client_id):
            raise Misconfigured("Campus sign-in needs both RAID_OIDC_ISSUER and RAID_OIDC_CLIENT_ID. Set the other.")
        self._issuer, self._client_id = settings.oidc_issuer, settings.oidc_client_id
        self._settings, self._session = settings, session
        self._cached: tuple[_Metadata, float] | None = None

    async def login_url(self, flow: Flow) -> str:
        return prepare_grant_uri(
            (await self._discover()).authorization_endpoint,
            self._client_id,
            "code",
            flow.redirect_uri,
            " ".join(dict.fromkeys(["openid", *self._settings.oidc_scopes])),
            flow.state,
            nonce=flow.nonce,
            code_challenge=create_s256_code_challenge(flow.verifier),
            code_challenge_method="S256",
        )

    async def claims_for(self, flow: Flow, code: str) -> dict[str, Any]:
        metadata = await self._discover()
        tokens = await self._redeem(metadata, flow, code)
        claims = await self._verified(metadata, flow, tokens)
        claim = self._settings.oidc_claim
        wanted = {claim, "email_verified"} if claim == "email" else {claim}
        if metadata.userinfo_endpoint and not wanted <= claims.keys():  # many providers keep the ID token small
            bearer = {"Authorization": f"Bearer {tokens.access_token}"}
            info = dict(await self._ask(_UserInfo, "GET", metadata.userinfo_endpoint, headers=bearer))
            if info["sub"] != claims["sub"]:
                raise _failure(403, "its user info is about someone else")
            claims |= {name: info.get(name) for name in wanted}  # together, or one address would verify another
        return claims

    async def _discover(self) -> _Metadata:
        if not (self._cached and time.monotonic() < self._cached[1]):
            url = f"{self._issuer.rstrip('/')}/.well-known/openid-configuration"
            metadata = await self._ask(_Metadata, "GET", url)
            if metadata.issuer.rstrip("/") != self._issuer.rstrip("/"):
                raise _failure(502, f"it calls itself {metadata.issuer[:200]}, and RAID_OIDC_ISSUER is {self._issuer}")
            self._cached = metadata, time.monotonic() + _KEEP_METADATA
        return self._cached[0]

    async def _redeem(self, metadata: _Metadata, flow: Flow, code: str) -> _Tokens:
        secret = self._settings.oidc_client_secret
        takes_basic = "client_secret_basic" in metadata.token_endpoint_auth_methods_supported
        method = "none" if not secret else "client_secret_basic" if takes_basic else "client_secret_post"
        url, headers, body = ClientAuth(self._client_id, secret.get_secret_value() if secret else None, method).prepare(
            "POST",
            metadata.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            prepare_token_request(
                "authorization_code", redirect_uri=flow.redirect_uri, code=code, code_verifier=flow.verifier
            ),
        )
        return await self._ask(_Tokens, "POST", url, headers=headers, data=body)

    async def _verified(self, metadata: _Metadata, flow: Flow, tokens: _Tokens) -> dict[str, Any]:
        # Fetched each time, so a new key works at once and a withdrawn one never does.
        keys = await self._ask(_Keys, "GET", metadata.jwks_uri)
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        expected = {"nonce": flow.nonce, "client_id": self._client_id, "access_token": tokens.access_token}
        try:
            token = jwt.decode(tokens.id_token, KeySet.import_key_set({"keys": keys.keys}), registry=registry)
            claims = CodeIDToken(token.claims, token.header, {"iss": {"value": metadata.issuer}}, expected)
            claims.validate(leeway=_CLOCK_SKEW)
        except (JoseError, ValueError, TypeError, KeyError) as error:
            raise _failure(403, f"its ID token is not valid ({error})") from None
        return dict(claims)

    async def _ask(self, model: type[M], method: str, url: str, **options: Any) -> M:
        content = b""
        try:
            async with self._session.request(method, url, timeout=_TIMEOUT, allow_redirects=False, **options) as answer:
                async for block in answer.content.iter_any():
                    if len(content := content + block) > _MAX_ANSWER:
                        raise _failure(502, f"the answer of {url} is too large")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(502, f"{url} does not answer ({type(error).__name__})") from None
        if answer.status != 200:
            raise _failure(502 if answer.status >= 500 else 403, f"{url} answers {answer.status} {_error_in(content)}")
        try:
            return model.model_validate_json(content)
        except ValidationError as error:  # whose own text would quote the tokens
            where = ".".join(map(str, error.errors()[0]["loc"])) or "it is not JSON"
            raise _failure(502, f"{url} does not answer as OpenID Connect requires ({where})") from None


def _error_in(content: bytes) -> str:
    try:
        return str(json.loads(content)["error"])[:60]
    except (ValueError, TypeError, KeyError):
        return "with no reason"


def _failure(status: int, cause: str) -> Refusal:
    log.warning("campus sign-in failed", cause=cause)
    return Refusal(status, f"Signing in with the provider failed: {cause}. Try again, or tell the operator.")
