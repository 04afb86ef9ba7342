"""From the names under a spec's `secrets` to the sealed values that its job carries until it ends."""

from collections.abc import Sequence

from rai_shared.crypto.sealing import open_for_user, seal_for_user
from rai_shared.errors import Refusal
from rai_shared.models.jobs import SealedSecrets
from rai_shared.models.secrets import MAX_SECRETS_OF_A_JOB
from rai_shared.models.users import User
from rai_shared.store import Store
from rai_shared.units import size_text


async def sealed_secrets_of(user: User, names: Sequence[str], store: Store, key: bytes) -> SealedSecrets:
    sealed, size = [], 0
    for name in names:
        remedy = f"Run `rai secret set {name}`"
        if not (secret := await store.secrets.get(owner=user.name, name=name)):
            raise Refusal(422, f"You have no secret {name}. {remedy}, or take it out of `secrets:`.")
        if (value := open_for_user(key, user.identity, secret.sealed)) is None:
            raise Refusal(422, f"Your secret {name} was sealed with a key that this service has no more. {remedy}.")
        if (size := size + len(value.encode())) > MAX_SECRETS_OF_A_JOB:
            raise Refusal(422, f"A job's secrets may have {size_text(MAX_SECRETS_OF_A_JOB)} together. Name fewer.")
        sealed.append((name, seal_for_user(key, user.name, value)))  # a scheduler knows only a job's owner's name
    return tuple(sealed)
