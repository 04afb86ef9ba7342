"""The earlier jobs that a new one waits for, or takes files from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Callable, Union

from rai_client.api import Json
from rai_client.api.group import Group
from rai_client.api.job import Job
from rai_client.arguments import require
from rai_client.errors import Failure

Parent = Union[Job, Group, str, int]  # text is read as `rai` reads an id, and a number is a group's
_PARENTS = Job, Group, str, int


def parents_for(
    named: Callable[[str], Job | Group],
    after: Parent | Sequence[Parent] | None,
    inputs: Mapping[str, Parent] | None,
    resume: Parent | None,
) -> Json:
    """The fields of a request. Names are looked up now, so that a typo costs no upload and `last` stays what it is."""

    def id_of(parent: Parent) -> str | int:
        require(parent, _PARENTS, "An earlier job", "a job, a group, an id or a group's number")
        found = named(str(parent)) if isinstance(parent, (str, int)) else parent
        return found.number if isinstance(found, Group) else str(found.record["id"])

    require(inputs or {}, Mapping, "inputs", 'jobs by path, such as {"/model": job}')
    awaited = [] if after is None else [after] if isinstance(after, _PARENTS) else after
    require(awaited, Iterable, "after", "a job, a group or a list of them")
    fields = {
        "after": [id_of(parent) for parent in awaited],
        "inputs": {path: id_of(parent) for path, parent in (inputs or {}).items()},
        "resume": None if resume is None else id_of(resume),
    }
    if isinstance(number := fields["resume"], int):
        raise Failure(f"Only one job can be resumed, and {number} is a group. `rai results {number}` lists its jobs.")
    return {name: value for name, value in fields.items() if value}
