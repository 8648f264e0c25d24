"""Which node of a run does what."""

from typing import NamedTuple

from ..common.errors import TinesError
from .settings import Settings
from .trace import Trace


class Role(NamedTuple):
    forwarding: str
    syncs: bool
    measures: bool
    carries: bool

    @property
    def deals_in_spares(self) -> bool:
        return self.syncs and self.forwarding != "custody"


def roles(trace: Trace, settings: Settings) -> list[Role]:
    """Each node's. An unknown name in `no_carry` raises `TinesError`."""
    nodes = range(len(trace.names))

    def nodes_with(feature: str, mode: str) -> set[int]:
        if mode == "mixed":
            return set(settings.random(feature).sample(nodes, len(nodes) // 2))
        return set(nodes if mode == "on" else ())

    try:
        declining = set(map(trace.node, settings.no_carry))
    except KeyError as error:
        raise TinesError("invalid", f"no-carry: {error.args[0]}") from None
    epidemic = nodes_with("forwarding", settings.forwarding)
    others = "custody" if settings.forwarding == "mixed" else settings.forwarding
    syncing = nodes_with("sync", settings.sync)
    measuring = nodes_with("measured", settings.measured) & syncing
    return [
        Role("epidemic" if n in epidemic else others, n in syncing, n in measuring, n not in declining)
        for n in nodes
    ]
