"""Which account belongs to someone whom the provider has signed in. Their first sign-in binds it to them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from rai_gateway.auth.authentication import require_enabled
from rai_shared.errors import Refusal
from rai_shared.models.users import Binding, User
from rai_shared.settings import Settings
from rai_shared.store import Store


class Identity(NamedTuple):
    binding: Binding
    claimed: str  # what the operator's claim says, in lower case; nothing if that cannot be trusted
    domain: str | None

    @classmethod
    def of(cls, claims: Mapping[str, Any], settings: Settings) -> Self:
        value, is_address = claims.get(settings.oidc_claim), settings.oidc_claim == "email"
        # Some providers send "true". Outside ASCII, two names can have the same lower case.
        is_verified = not is_address or claims.get("email_verified") in (True, "true")
        claimed = value.lower() if isinstance(value, str) and value.isascii() and is_verified else ""
        binding = Binding(issuer=claims["iss"], subject=str(claims["sub"]), address=claimed if is_address else "")
        return cls(binding, claimed, settings.oidc_domain)

    def is_bound_to(self, user: User) -> bool:
        ours, theirs = self.binding, user.binding
        return theirs is not None and (theirs.issuer, theirs.subject) == (ours.issuer, ours.subject)

    def has_the_name_of(self, user: User) -> bool:
        name = user.name.lower()
        return self.claimed == name or (self.domain is not None and self.claimed == f"{name}@{self.domain.lower()}")

    def has_the_address_of(self, user: User) -> bool:
        """An instructor's address no longer counts once someone has entered the account: it could be their own."""
        counts = not user.made_by or user.is_unclaimed
        return counts and bool(self.binding.address) and self.binding.address == user.email.lower()


async def account_of(store: Store, identity: Identity) -> User:
    # The first guess spares most sign-ins the reading of every account.
    user = await store.users.get(name=identity.claimed.partition("@")[0])
    if not (user and identity.is_bound_to(user)):
        user = _match(identity, await store.users.find())
    if not (user and user.memberships):
        raise _not_on_a_roster(identity)
    return await _bind(store, identity, user)


async def link(store: Store, identity: Identity, access_key: str) -> User:
    """For someone who is in their account already, and whom the claim would not match."""
    if not (user := await store.users.get(access_key=access_key)):
        raise Refusal(401, "Your keys have changed meanwhile. Sign in again.")
    for other in await store.users.find():
        if other.name != user.name and (identity.is_bound_to(other) or identity.has_the_name_of(other)):
            raise Refusal(409, f"This campus sign-in belongs to {other.name}. Sign out, and sign in with it.")
    return await _bind(store, identity._replace(binding=identity.binding.but(is_linked=True)), user)


def _match(identity: Identity, users: Sequence[User]) -> User | None:
    operators = [user for user in users if not user.made_by]  # first, so that no roster draws someone away from these
    for candidates, fits in (
        (users, identity.is_bound_to),
        (operators, identity.has_the_name_of),
        (operators, identity.has_the_address_of),
        (users, identity.has_the_name_of),
        (users, identity.has_the_address_of),
    ):
        if len(found := list(filter(fits, candidates))) > 1:
            raise Refusal(409, f"Several accounts fit {identity.claimed}. Ask the operator for an invitation to yours.")
        if found:
            return found[0]
    return None


async def _bind(store: Store, identity: Identity, user: User) -> User:
    def bound(stored: User) -> User:
        if stored.binding and not identity.is_bound_to(stored):
            raise Refusal(
                403,
                f"The account {stored.name} belongs to another campus sign-in. "
                f"If it is yours, the operator can run `raid user unbind {stored.name}`.",
            )
        if identity.has_the_name_of(stored):
            stored = stored.vouched_for()
        elif not stored.is_vouched_for:  # this address may admit it to other courses, where nobody else must follow
            stored = stored.without_credentials().but(confirmed_in=stored.confirmed_in or (stored.made_by,))
        return stored.but(binding=identity.binding)

    require_enabled(user)
    if identity.is_bound_to(user):
        return user
    if not (changed := await store.users.update(bound, access_key=user.access_key)):
        raise Refusal(409, f"The account {user.name} has just changed. Sign in again.")
    return changed


def _not_on_a_roster(identity: Identity) -> Refusal:
    if not identity.claimed:
        return Refusal(403, "The provider gave no verified address or name to look for on a roster. Tell the operator.")
    return Refusal(403, f"{identity.claimed} is on no course's roster. Ask your instructor to add you.")
