"""A sweep's grid: some variables, each with its values. It has a job for each way to combine them."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Container, Mapping

from rai_client.api import Json
from rai_client.api.results import OWN_COLUMNS
from rai_client.arguments import require
from rai_client.errors import Failure

Grid = Mapping[str, Collection[object]]

_MAX_VARIABLES = 100
_SET_BY_THE_SERVICE = "RAI_JOB_ID", "RAI_EXECUTOR", "RAI_GPUS", "RAI_DEADLINE"


def check_grid(grid: Grid, fixed: Container[str], max_jobs: int) -> None:
    """`fixed` are the variables that all its jobs get."""
    require(grid, Mapping, "grid", 'values by variable, such as {"LR": [0.1, 0.01]}')
    if not 0 < len(grid) <= _MAX_VARIABLES:
        raise Failure(f"A sweep has from 1 to {_MAX_VARIABLES} variables, and this has {len(grid)}.")
    for name, values in grid.items():
        if not re.fullmatch(r"[A-Za-z_]\w{0,255}", str(name), re.ASCII):
            raise Failure(f"{str(name)[:80]!r} is no variable's name. Use letters, digits and _, as in LR.")
        if name in OWN_COLUMNS:
            raise Failure(f"{name} cannot be swept, since the results have such a column. Call it {name.upper()}.")
        if name in _SET_BY_THE_SERVICE:
            raise Failure(f"{name} cannot be swept, since the service sets it in each job. Choose another name.")
        if name in fixed:
            raise Failure(f"{name} is swept, and is also set for all jobs by -e or env. Leave out one of the two.")
        if isinstance(values, (str, bytes)) or not isinstance(values, Collection) or len(values) == 0:
            raise Failure(f"{name} has no list of values to sweep. Give it one, such as [0.1, 0.01].")
    if (jobs := math.prod(map(len, grid.values()))) > max_jobs:
        raise Failure(f"The sweep has {jobs:,} jobs, and the limit is {max_jobs:,}. Sweep fewer values, or split it.")


def members_of(grid: Grid) -> list[Json]:
    """The last variable changes fastest."""
    return [{"environment": dict(zip(grid, map(str, values)))} for values in itertools.product(*grid.values())]
