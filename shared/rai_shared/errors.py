"""The failures that cross module boundaries. Each message is a sentence for a person."""


class Refusal(Exception):
    """A request that will not be served. The message names the cause and the next step."""

    def __init__(self, status: int, detail: str, *, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.retry_after = retry_after


class Unavailable(Exception):
    """A part that we depend on did not answer. The call may or may not have taken effect."""


class Misconfigured(Exception):
    """Something that only the operator can mend."""
