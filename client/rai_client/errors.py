"""How the client fails: with a sentence that names the cause and the next step."""

import contextlib
from collections.abc import Iterator

REFUSED = 125  # the exit status for any Failure
INTERRUPTED = 130


class Failure(Exception):
    """The base of the client's errors."""


class Refused(Failure):
    """The service answered, and said no."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Unreachable(Failure):
    """The service has stayed away for too long."""


class WrongType(Failure, TypeError):
    """Of an argument to the library."""


class NotRunning(Failure):
    """The job that was to be entered has ended, or has yet to start."""


class ConnectionLost(Failure):
    """Of a tunnel into a job."""


@contextlib.contextmanager
def file_errors_as_failures() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # whoever reads our output has left, which is no fault of a file
        raise
    except OSError as error:
        raise Failure(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.") from error
