"""Four bytes that stand for a node. A collision may delay something, and never loses it."""

from functools import lru_cache

from .hashing import blake2s
from .observation import NodeId
from .wire import MARK


@lru_cache(maxsize=1024)
def mark_of(node: NodeId) -> bytes:
    return blake2s(node).digest()[:MARK]
