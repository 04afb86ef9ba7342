"""The text of a user's `.rai_profile`, which is the only place where a secret key is ever written."""

import yaml

from rai_shared.models.fleet import Address


def profile_text(name: str, access_key: str, secret_key: str, address: Address, team: str | None = None) -> str:
    profile = {"username": name, "access_key": access_key, "secret_key": secret_key, "url": address.url}
    text = yaml.safe_dump({"profile": profile | ({"team": {"name": team}} if team else {})}, sort_keys=False)
    if address.certificate:
        text += "  certificate: |\n" + "".join(f"    {line}\n" for line in address.certificate.splitlines())
    return text
