"""Keys, sessions and devices, across two gateways."""

import hmac
import time

import pytest

from rai_gateway.auth import credentials
from tests.harness.campus import SIGNER
from tests.harness.clients import basic
from tests.harness.gateways import bearer, two_gateways


@pytest.fixture
async def ask(tmp_path):
    async with two_gateways(tmp_path, max_sign_ins=3) as gateways:
        yield gateways


async def scope_of(ask, headers):
    return (await ask("GET", "/v1/whoami", headers)).json.get("scope")


async def ticket(ask, keys, query=""):
    return bearer((await ask("POST", f"/v1/tickets{query}", keys)).json["url"].partition("#ticket=")[2])


def released_token(purpose, user, lifetime=60):
    parts = [purpose, user.access_key, str(round(time.time()) + lifetime), f"{purpose}nonce"]
    signed = " ".join(["token", *parts, user.secret_hash]).encode()
    return bearer(".".join([*parts, hmac.digest(SIGNER.sealing_key, signed, "sha256").hex()]))


async def test_a_token_that_was_issued_to_read_and_cancel_gains_nothing(ask):
    keys = await ask.add("ada", "cs")
    ada = await ask.store.users.get(name="ada")
    for session in (
        (await ask("POST", "/v1/session", keys)).bearer,
        (await ask("POST", "/v1/session?scope=full", await ticket(ask, keys))).bearer,
        (await ask("POST", "/v1/session?scope=full", released_token("ticket", ada))).bearer,
        released_token("session", ada),
    ):
        assert await scope_of(ask, session) == "read"
        for path in "session?scope=full", "tickets", "jobs", "account/keys", "account/devices/X", "account/provider":
            assert (await ask("POST", f"/v1/{path}", session, name="mine", approve=True)).status == 403
        assert (await ask("DELETE", "/v1/session", session)).status == 200
        assert await scope_of(ask, session) is None
    assert (await ask("POST", "/v1/session", released_token("ticket", ada))).status == 401


async def test_what_has_expired_or_is_of_another_kind_is_refused(ask):
    keys = await ask.add("ada", "cs")
    assert await scope_of(ask, released_token("session", await ask.store.users.get(name="ada"), -1)) is None
    link = await ticket(ask, keys, "?scope=full")
    token = (await ask("POST", "/v1/session", link)).json["token"]
    assert await scope_of(ask, bearer(token)) == "full"
    assert "works once" in (await ask("POST", "/v1/session", link)).detail
    _, public, secret = token.split(".")
    assert await scope_of(ask, basic(public, secret)) is None
    await ask.store.credentials.update(lambda session: session.but(expires_at=time.time()), id=public)
    assert await scope_of(ask, bearer(token)) is None


async def test_people_see_and_revoke_their_own_keys_and_sessions(ask):
    first, other = await ask.add("ada", "cs"), await ask.add("bo", "cs")
    made = (await ask("POST", "/v1/account/keys", first, name="laptop")).json
    laptop = basic(made["access_key"], made["secret_key"])
    assert f"secret_key: {made['secret_key']}\n  url: https://rai.example.edu" in made["profile"]
    assert (await ask("GET", "/v1/whoami", laptop)).json["access_key"] == made["access_key"]
    from_first, from_laptop = [(await ask("POST", "/v1/session?scope=full", keys)).bearer for keys in (first, laptop)]
    rows = (await ask("GET", "/v1/account/credentials", from_laptop)).json["credentials"]
    assert [(row["scope"], row["is_current"]) for row in rows] == [
        ("keys", False), ("keys", False), ("full", False), ("full", True),
    ]  # fmt: skip

    path = f"/v1/account/credentials/{rows[0]['id']}"
    assert [(await ask("DELETE", path, keys)).status for keys in (other, from_laptop)] == [404, 200]
    everything = first, from_first, laptop, from_laptop
    assert [await scope_of(ask, each) for each in everything] == [None, None, "keys", "full"]
    await ask.store.users.update(lambda user: user.without_credentials(), name="ada")
    assert [await scope_of(ask, each) for each in everything] == [None] * 4


async def test_keys_and_sessions_are_limited(ask, monkeypatch):
    monkeypatch.setattr(credentials, "MAX_KEYS", 2)
    monkeypatch.setattr(credentials, "MAX_SESSIONS", 2)
    keys = await ask.add("ada", "cs")
    assert [(await ask("POST", "/v1/account/keys", keys, name="more")).status for _ in range(2)] == [201, 409]
    sessions = [(await ask("POST", "/v1/session", keys)).bearer for _ in range(3)]
    assert [await scope_of(ask, each) for each in sessions] == [None, "read", "read"]
    assert [(await ask("POST", "/v1/sign-in/devices", name="pc")).status for _ in range(7)] == [201] * 6 + [429]


@pytest.mark.parametrize(("approve", "state", "scope"), [(True, "approved", "keys"), (False, "refused", None)])
async def test_a_devices_key_works_once_its_code_is_approved(ask, approve, state, scope):
    ada, bo = await ask.add("ada", "cs"), await ask.add("bo", "cs")
    device = (await ask("POST", "/v1/sign-in/devices", name="lab-7")).json
    keys, polled = basic(device["access_key"], device["secret_key"]), f"/v1/sign-in/devices/{device['access_key']}"
    assert ((await ask("GET", polled)).json["state"], await scope_of(ask, keys)) == ("waiting", None)

    as_typed = f"/v1/account/devices/{device['code'].lower().replace('-', ' ')}"
    assert (await ask("GET", as_typed, ada)).json == {"name": "lab-7", "address": "127.0.0.1"}
    assert [(await ask("POST", as_typed, each, approve=approve)).status for each in (ada, bo)] == [200, 404]
    assert ((await ask("GET", polled)).json["state"], await scope_of(ask, keys)) == (state, scope)
