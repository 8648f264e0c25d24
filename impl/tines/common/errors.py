"""The one error that the service, the client and the command share."""

from typing import Literal

Code = Literal[
    "invalid",
    "unknown_name",
    "not_found",
    "full",
    "storage",
    "damaged",
    "setup",
    "link",
    "running",
    "unavailable",
    "version",
]


class TinesError(Exception):
    """A request failed. The message names the cause and the next step, and `code` is for programs."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code: Code = code
        """The kind of failure, such as "full"."""

    def __str__(self) -> str:
        return str(self.args[1])
