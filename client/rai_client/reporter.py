"""How the library tells what it is doing, since it prints nothing itself."""


class Reporter:
    """Keeps silent. A program overrides what it wants to show."""

    def say(self, text: str) -> None:
        """Something that was done, or was left out on purpose."""

    def warn(self, text: str) -> None:
        """Something that the user may want to mend."""

    def error(self, text: str) -> None:
        """One job of many went wrong, and the work goes on."""

    def debug(self, text: str) -> None:
        """A request and its answer."""

    def request_failed(self, cause: str) -> None:
        """One try was refused, broke off or timed out. Another may follow."""

    def progress(self, text: str) -> None:
        """What is under way, until the next such line."""

    def transfer(self, verb: str, done: int, total: int) -> None:
        """How many bytes of an upload or a download have passed."""


SILENT = Reporter()
