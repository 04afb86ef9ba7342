"""The read-only mounts that show a job the operator's data sets."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from rai_executor.drivers import Mount
from rai_executor.verdict import JobOver
from rai_shared.mounts import own_mounts


def refuse_overlaps(mounts: Iterable[Mount], operators_paths: Iterable[str]) -> None:
    """The gateway cannot, since each executor has data sets of its own."""
    for taken in operators_paths:
        for mount in mounts:
            if Path(mount.path).is_relative_to(taken) or Path(taken).is_relative_to(mount.path):
                raise JobOver(f"{mount.path} overlaps {taken}, which its machine gives every job; choose another path")


def data_set_mounts(data_sets: Mapping[str, Path]) -> dict[str, Path]:
    return read_only_mounts({f"/data/{name}": folder for name, folder in data_sets.items()})


def read_only_mounts(folders: Mapping[str, Path]) -> dict[str, Path]:
    """Each folder by its path in the job. A disk or share inside one is listed too, because with Apptainer, and
    before Docker 25 and Linux 5.12, a read-only mount leaves the mounts below it writable.
    """
    mount_points = [mount.point for mount in own_mounts()]
    return {
        str(Path(target, source.relative_to(folder))): source
        for target, folder in folders.items()
        for source in (folder, *(point for point in mount_points if folder in point.parents and not _is_gone(point)))
    }


def _is_gone(mount_point: Path) -> bool:
    """As when a later mount covers it. One that we may not look at is still there for a job's root."""
    try:
        mount_point.lstat()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
