"""Limits as `raid` takes and shows them, for a user or for a course."""

import argparse

from rai_admin.bootstrap.configuration import checked, flag_of
from rai_shared.models.users import Grants
from rai_shared.settings import Settings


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
    return ", ".join(f"{name.replace('_', '-')} {text}" for name, text in grants.as_text().items())
