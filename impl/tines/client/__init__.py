"""Use this robot's tines from Python.

from tines.client import Client

robot = Client()
robot.put("door/3", "open")
robot.send("rover", "task", "inspect door/3", lifetime="2h")
"""

from typing import TYPE_CHECKING

from tines.client.blocking import Client
from tines.client.files import File, Incoming, SentFile
from tines.client.items import Fact, Mail
from tines.client.outcomes import Outcome
from tines.common.errors import TinesError

if TYPE_CHECKING:
    from tines.client.aio import AsyncClient

__all__ = ["AsyncClient", "Client", "Fact", "File", "Incoming", "Mail", "Outcome", "SentFile", "TinesError"]


def __getattr__(name: str) -> object:
    # Importing asyncio would slow every command down.
    if name == "AsyncClient":
        from tines.client.aio import AsyncClient

        return AsyncClient
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
