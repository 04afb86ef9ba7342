"""What a job asks for besides its files and its spec."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rai_client.api import Json
from rai_client.profile import Profile, home
from rai_client.project.identity import as_label, identity_of
from rai_client.textfile import read_text

if TYPE_CHECKING:
    from rai_client.project.folder import Spec


class JobOptions(NamedTuple):
    architecture: str | None = None
    queue: str | None = None
    keep_going: bool = False
    terminal: bool = False  # whether the output will be shown on one
    assignment: str | None = None
    app_secret: str | None = None  # the original service's, which opens its ==AES32== values
    folder: Path | None = None  # of its project
    name: str | None = None
    environment: Mapping[str, object] = {}
    clean: bool = False
    image: str | None = None
    gpus: int | None = None
    parents: Mapping[str, object] = {}  # as `parents_for` has found them
    course: str | None = None  # in place of the client's


def request_for(source: str, spec: Spec, options: JobOptions, profile: Profile) -> Json:
    """The fields that a job and a group have in common."""
    return {
        "source": source,
        "spec_name": spec.name,
        "spec": spec.text,
        "keep_going": options.keep_going,
        "architecture": options.architecture,
        "queue": options.queue,
        "credentials": _registry_credentials(profile, spec, options.app_secret),
        **name_and_variables(options),
        **options.parents,
        **_given(clean=options.clean or None, image=options.image, gpus=options.gpus),
    }


def name_and_variables(options: JobOptions) -> Json:
    variables = {name: str(value) for name, value in options.environment.items()}
    return _given(name=options.name and as_label(str(options.name)), environment=variables or None)


def origin_of(options: JobOptions, profile: Profile) -> Json:
    """For the request's query, which the service of an earlier release passes over."""
    project = dict(identity_of(options.folder)) if options.folder else {}
    return project | _given(course=options.course or profile.course)


def _given(**fields: object) -> Json:
    """The service of an earlier release refuses a field that it does not know."""
    return {name: value for name, value in fields.items() if value is not None}


def _registry_credentials(profile: Profile, spec: Spec, app_secret: str | None) -> dict[str, str]:
    """The secret is sent only if there is a value for it to open."""
    username, password = profile.dockerhub
    credentials = {"username": username, "password": password}
    if "==AES32==" in spec.text + username + password:
        path = home() / ".rai_secret"
        credentials["app_secret"] = app_secret or (read_text(path).strip() if path.is_file() else "")
    return credentials
