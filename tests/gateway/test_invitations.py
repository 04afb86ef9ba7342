"""Invitations work once, and give no instructor a way into an account or into another course."""

import asyncio

import pytest

from rai_gateway.auth.invitations import invite
from rai_shared.models.users import Role
from tests.harness.clients import basic
from tests.harness.gateways import two_gateways


@pytest.fixture
async def ask(tmp_path):
    async with two_gateways(tmp_path) as ask:
        ask.instructors = {course: await ask.add(f"prof-{course}", course, Role.INSTRUCTOR) for course in "ab"}
        await ask.enrol("cy", "a", "cy@a.example")
        yield ask


async def invitations(ask, course, **body):
    return (await ask("POST", f"/v1/courses/{course}/invitations", ask.instructors[course], **body)).json


async def token_from(ask, course):
    (link,) = (await invitations(ask, course))["invitations"]
    return link["url"].partition("?token=")[2]


async def test_an_invitation_works_once_and_a_new_one_replaces_it(ask):
    replaced, token = await token_from(ask, "a"), await token_from(ask, "a")
    assert (await ask("POST", "/v1/sign-in/invitation", token=replaced)).status == 404
    invited = (await ask("POST", "/v1/sign-in/invitation/check", token=token)).json
    assert invited == {"user": "cy", "course": "a", "needs_sign_in": False}
    won, *lost = sorted(
        await asyncio.gather(*(ask("POST", "/v1/sign-in/invitation", token=token) for _ in range(4))),
        key=lambda answer: answer.status,
    )
    assert await ask.courses_of(won.bearer) == ["a"]
    assert [answer.status for answer in lost] == [404] * 3


async def test_no_invitation_is_made_for_an_account_that_someone_holds(ask):
    await ask("POST", "/v1/sign-in/invitation", token=await token_from(ask, "a"))
    await ask.enrol("prof-b", "a")
    await ask.add("di", "b")
    answer = await invitations(ask, "a", users=["cy", "prof-b", "di"])
    assert (answer["invitations"], [each["user"] for each in answer["skipped"]]) == ([], ["cy", "prof-b", "di"])


async def test_the_invitation_of_someone_who_was_dropped_is_void(ask):
    token = await token_from(ask, "a")
    await ask.store.users.update(lambda user: user.without_membership("a"), name="cy")
    assert "no longer on the roster" in (await ask("POST", "/v1/sign-in/invitation", token=token)).detail


async def test_a_second_course_cannot_open_the_account_and_is_joined_from_within(ask):
    await ask.enrol("cy", "b", "cy@b.example")
    assert (await invitations(ask, "b"))["invitations"][0]["email"] == "cy@b.example"
    token = await token_from(ask, "b")
    assert (await ask("POST", "/v1/sign-in/invitation", token=token)).status == 403
    assert (await ask("POST", "/v1/account/invitation", ask.instructors["b"], token=token)).status == 403

    session = (await ask("POST", "/v1/sign-in/invitation", token=await token_from(ask, "a"))).bearer
    made = (await ask("POST", "/v1/account/keys", session, name="kept by the first instructor")).json
    key = basic(made["access_key"], made["secret_key"])
    assert await ask.courses_of(key) == ["a"]
    joined = (await ask("POST", "/v1/account/invitation", session, token=token)).bearer
    assert [await ask.courses_of(each) for each in (joined, session, key)] == [["a", "b"], None, None]


async def test_whoever_has_claimed_a_name_gets_into_no_later_course_and_the_operator_can_take_it_back(ask):
    squatter = (await ask("POST", "/v1/sign-in/invitation", token=await token_from(ask, "a"))).bearer
    await ask.enrol("cy", "b")
    assert (await ask("GET", "/v1/courses/b", squatter)).status == 404

    url, _ = await invite(ask.store, await ask.store.users.get(name="cy"), "")
    owner = (await ask("POST", "/v1/sign-in/invitation", token=url.partition("?token=")[2])).bearer
    assert [await ask.courses_of(each) for each in (owner, squatter)] == [["a", "b"], None]
