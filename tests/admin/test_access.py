"""The operator hands an account to its owner, whoever has held it."""

import pytest

from rai_gateway.auth.credentials import find_key, issue
from rai_gateway.auth.invitations import accept, invitation_of
from rai_shared.models.users import Binding, Membership, User

BINDING = Binding(issuer="https://login.example.edu", subject="1")


@pytest.fixture
async def squatters_key(store):
    """An instructor of `default` has made the account cy, and is in it."""
    taken = {"made_by": "default", "confirmed_in": ("default",), "binding": BINDING}
    await store.users.add(user := User.new("cy", memberships=(Membership(course="default"),), **taken))
    key, secret = await issue(store, "key", user)
    return key.id, secret


async def test_a_name_that_was_taken_gives_no_course_until_its_owner_follows_the_link(store, raid, squatters_key):
    await raid("course", "add", "cs", "--instructor", "cy")
    squatter, _ = await find_key(store, *squatters_key)
    assert not squatter.has_joined("cs")
    token = (await raid("user", "invite", "cy")).strip().partition("?token=")[2]
    owner = await accept(store, await invitation_of(store, token, has_provider=True), None)
    assert (owner.has_joined("cs"), owner.binding, await find_key(store, *squatters_key)) == (True, None, None)


@pytest.mark.parametrize("command", ["rotate", "unbind"])
async def test_the_earlier_holder_is_left_no_way_in(store, raid, squatters_key, command):
    await raid("user", command, "cy")
    assert ((await store.users.get(name="cy")).binding, await find_key(store, *squatters_key)) == (None, None)


async def test_new_keys_leave_a_binding_that_the_provider_has_made(store, raid):
    await store.users.add(User.new("ada", memberships=(), binding=BINDING))
    await raid("user", "rotate", "ada")
    assert (await store.users.get(name="ada")).binding == BINDING


async def test_the_copy_of_a_course_is_open_to_the_instructors_who_were_in_the_original(store, raid, squatters_key):
    await raid("course", "add", "cs", "--instructor", "cy")
    await raid("user", "set", "cy", "--course", "default", "--role", "instructor")
    for original in "cs", "default":
        await raid("course", "copy", original, f"{original}2", "--weeks", 1)
    cy = await store.users.get(name="cy")
    assert (cy.has_joined("cs2"), cy.has_joined("default2")) == (False, True)
