"""Limits as `raid` takes and shows them, for a user or for a course."""

import argparse
from typing import Any

from rai_admin.bootstrap.configuration import checked, flag_of
from rai_shared.models.users import Grants
from rai_shared.settings import Settings
from rai_shared.units import duration_text, size_text


def add_grant_flags(parser: argparse.ArgumentParser) -> None:
    for grant, field in Grants.model_fields.items():
        description = Settings.model_fields[grant].description
        if field.annotation == bool | None:
            parser.add_argument(flag_of(grant), action=argparse.BooleanOptionalAction, help=description)
        else:
            parser.add_argument(flag_of(grant), metavar="X", help=description)


def granted(grants: Grants, arguments: argparse.Namespace) -> Grants:
    """A grant is checked as the setting that it overrides. `default` takes it back."""
    given = {name: value for name in Grants.model_fields if (value := getattr(arguments, name)) is not None}
    valid = checked({name: value for name, value in given.items() if value != "default"})
    return grants.but(**{name: None if value == "default" else getattr(valid, name) for name, value in given.items()})


def grants_text(grants: Grants) -> str:
    return ", ".join(f"{name.replace('_', '-')} {_grant_text(name, value)}" for name, value in grants.given.items())


def _grant_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    shown = {"max_time": duration_text, "max_memory": size_text, "max_disk": size_text, "max_storage": size_text}
    return shown.get(name, "{:.15g}".format)(value)
