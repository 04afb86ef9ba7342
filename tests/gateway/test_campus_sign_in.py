"""OpenID Connect, against a provider that is not ours. Each sign-in begins on one gateway and ends on the other."""

import subprocess
import sys

import pytest
from yarl import URL

from rai_shared.models.users import Role
from tests.harness.gateways import two_gateways
from tests.harness.provider import ITS_WARNINGS, running_provider

pytestmark = pytest.mark.filterwarnings(ITS_WARNINGS)

ADA = {"email": "Ada@Example.edu", "email_verified": True}


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
async def ask(request, tmp_path, provider):
    async with two_gateways(tmp_path, **provider.settings | getattr(request, "param", {})) as ask:
        ask.provider = provider
        await ask.add("ada", "a", email="ada@example.edu")
        yield ask


async def visit_provider(ask, subject, claims, linking=None, **tampered):
    """What the page then sends back."""
    ask.provider.knows(subject, **claims)
    begun = (await ask("POST", "/v1/account/provider" if linking else "/v1/sign-in/provider", linking)).json
    url = URL(begun["url"]).update_query(tampered)
    async with ask.session.post(url, data={"sub": subject}, allow_redirects=False) as answer:
        back = URL(answer.headers["Location"])
    assert str(back.with_query(None)) == "https://rai.example.edu/"
    return {"flow": begun["flow"], **back.query}


async def sign_in(ask, subject, claims, linking=None, **tampered):
    returned = await visit_provider(ask, subject, claims, linking, **tampered)
    return await ask("POST", "/v1/sign-in/provider/return", **returned)


async def name_of(ask, answer):
    return (await ask("GET", "/v1/whoami", answer.bearer)).json["username"]


def verified(address):
    return {"email": address, "email_verified": True}


async def test_the_first_sign_in_binds_the_subject(ask):
    returned = await visit_provider(ask, "1", ADA)
    assert await name_of(ask, await ask("POST", "/v1/sign-in/provider/return", **returned)) == "ada"
    assert "has been used" in (await ask("POST", "/v1/sign-in/provider/return", **returned)).detail
    assert await name_of(ask, await sign_in(ask, "1", verified("married@example.edu"))) == "ada"
    assert "another campus sign-in" in (await sign_in(ask, "2", ADA)).detail
    await ask.store.users.update(lambda user: user.but(disabled=True), name="ada")
    assert "disabled" in (await sign_in(ask, "1", ADA)).detail
    await ask.store.users.update(lambda user: user.but(disabled=False, memberships=()), name="ada")
    assert "no course's roster" in (await sign_in(ask, "1", ADA)).detail


async def test_what_is_wrong_in_any_one_part_is_refused(ask, provider):
    for claim, wrong, cause in (
        ("iss", "https://other.example", "'iss'"),
        ("aud", "other", "'aud'"),
        ("exp", 1, "expired"),
    ):
        with provider.misstating(**{claim: wrong}):
            answer = await sign_in(ask, "1", ADA)
        assert (answer.status, cause in answer.detail) == (403, True), answer.detail
    for claims, tampered, cause in [
        (ADA, {"nonce": "another"}, "'nonce'"),
        (ADA, {"state": "another"}, "state is wrong"),
        (ADA, {"client_id": "another-client"}, "invalid_grant"),
        (ADA | {"email_verified": False}, {}, "no verified address"),
        ({"email": ADA["email"]}, {}, "no verified address"),
        (verified("ada@elsewhere.example"), {}, "no course's roster"),
    ]:
        answer = await sign_in(ask, "1", claims, **tampered)
        assert (answer.status, cause in answer.detail) == (403, True), answer.detail
    assert (await ask.store.users.get(name="ada")).binding is None


async def test_a_claim_that_the_id_token_lacks_is_asked_for(ask, provider):
    with provider.keeping_claims_out_of_id_tokens():
        assert (await sign_in(ask, "1", ADA | {"email_verified": False})).status == 403
        assert await name_of(ask, await sign_in(ask, "1", ADA)) == "ada"


async def test_a_rotated_key_works_at_once_and_one_that_is_not_published_never(ask, provider):
    assert (await sign_in(ask, "1", ADA)).status == 201
    with provider.publishing_another_key():
        assert "ID token is not valid" in (await sign_in(ask, "1", ADA)).detail
    provider.rotate_key()
    assert (await sign_in(ask, "1", ADA)).status == 201


async def test_an_issuer_that_is_no_provider_is_named(tmp_path, provider):
    async with two_gateways(tmp_path, **provider.settings | {"oidc_issuer": f"{provider.url}/typo"}) as ask:
        assert (
            "/typo/.well-known/openid-configuration answers 404" in (await ask("POST", "/v1/sign-in/provider")).detail
        )


@pytest.mark.parametrize("ask", [{"oidc_claim": "preferred_username", "oidc_domain": "example.edu"}], indirect=True)
async def test_the_claim_that_the_operator_names_is_a_user_name(ask):
    await ask.add("prof", "b")
    await ask.enrol("cy", "a")
    await ask.enrol("cy", "b")
    for claims in ADA, {"preferred_username": "cy@elsewhere.example"}:
        assert (await sign_in(ask, "1", claims)).status == 403
    assert await name_of(ask, await sign_in(ask, "1", {"preferred_username": "ADA"})) == "ada"
    assert await ask.courses_of((await sign_in(ask, "2", {"preferred_username": "cy@example.edu"})).bearer) == [
        "a",
        "b",
    ]


async def test_an_address_from_a_roster_opens_only_the_courses_that_give_it(ask):
    instructor = await ask.add("prof", "b", Role.INSTRUCTOR)
    for name, first_address in ("cy", "cy@example.edu"), ("di", "instructor-of-a@example.edu"):
        await ask.enrol(name, "a", first_address)
        await ask.enrol(name, "b", f"{name}@example.edu")
    assert await ask.courses_of((await sign_in(ask, "1", verified("cy@example.edu"))).bearer) == ["a", "b"]
    squatter = verified("instructor-of-a@example.edu")
    assert await ask.courses_of((await sign_in(ask, "2", squatter)).bearer) == ["a"]
    await ask.store.users.update(lambda user: user.vouched_for(), name="di")  # as the operator's invitation does
    assert (await sign_in(ask, "2", squatter)).status == 403

    await ask.enrol("decoy", "b", "ada@example.edu")
    assert await name_of(ask, await sign_in(ask, "3", ADA)) == "ada"
    assert (await ask("POST", "/v1/courses/b/invitations", instructor)).json["invitations"] == []


async def test_someone_whom_the_claim_misses_links_their_sign_in_until_their_keys_are_rotated(ask):
    keys, guest = await ask.add("guest", "a"), verified("someone@example.edu")
    await sign_in(ask, "1", ADA)
    assert (await sign_in(ask, "1", ADA, linking=keys)).status == 409
    await sign_in(ask, "2", guest, linking=keys)
    assert await name_of(ask, await sign_in(ask, "2", guest)) == "guest"
    await ask.store.users.update(lambda user: user.without_credentials(), name="guest")
    assert (await sign_in(ask, "2", guest)).status == 403


def test_a_gateway_with_no_provider_does_not_load_the_library():
    script = "import sys, rai_gateway.service; sys.exit(any(name in sys.modules for name in ('authlib', 'joserfc')))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
