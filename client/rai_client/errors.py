"""How the client fails: with a sentence that names the cause and the next step, and status 125."""

REFUSED = 125
INTERRUPTED = 130


class Failure(Exception):
    pass


class Refused(Failure):
    """The service answered, and said no."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
