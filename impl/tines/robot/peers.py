"""Who is in contact and over what path, and where and when the others were last seen."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from itertools import filterfalse

from tines.core.node import Peer
from tines.core.observation import NodeId
from tines.core.transport import Addr
from tines.links.base import LinkStatus, PathStatus
from tines.robot.members import Members
from tines.robot.protocol import Message
from tines.robot.store import RobotStore

_REMEMBERED = 512  # No fewer than can be in contact.


class Peers:
    """`saved` is what `to_save` gave in the last run."""

    def __init__(self, store: RobotStore, members: Members, saved: Message) -> None:
        self._store = store
        self._members = members
        self._seen: dict[str, tuple[str, int]] = dict(saved["seen"])
        self.addresses_in_last_run: list[str] = saved.get("in_contact", [])  # 1.0 did not save them.
        self.in_contact: dict[NodeId, Addr] = {}
        self.contacts: list[Peer] = []
        self._ids: dict[Addr, NodeId] = {}
        self._paths: dict[Addr, PathStatus] = {}
        self._paths_at = 0

    def note_contacts(self, contacts: list[Peer]) -> bool:
        """Take the node's present contacts, and return whether anyone has come, gone or moved."""
        ids = {peer.addr: peer.id for peer in contacts if peer.id is not None}
        if has_changed := ids != self._ids:
            self._remember()
            self._ids, self.in_contact = ids, {node: addr for addr, node in ids.items()}
        self.contacts = contacts
        return has_changed

    def note_paths(self, links: Iterable[LinkStatus], now: int) -> None:
        """Take what the links have measured."""
        self._paths = {peer.address: peer.path for link in links for peer in link.peers if peer.path}
        self._paths_at = now

    def paths(self) -> dict[NodeId, tuple[Addr, PathStatus]]:
        """Of each peer in contact that has a measured path."""
        return {node: (addr, self._paths[addr]) for addr, node in self._ids.items() if addr in self._paths}

    def to_save(self, is_listed: Callable[[str], bool]) -> Message:
        """For a note. A listed peer is left to the next run's list, which may no longer have it."""
        self._remember()
        return {"seen": dict(self._seen), "in_contact": sorted(filterfalse(is_listed, map(str, self._ids)))}

    def status(self, now: int) -> list[Message]:
        """The `peers` of a status, the latest first."""
        self._remember()
        paths = {node.hex(): asdict(path) for node, (_, path) in self.paths().items()}
        peers: list[Message] = [
            {
                "name": self._members.name_of(bytes.fromhex(node)),
                "address": address,
                "in_contact": bytes.fromhex(node) in self.in_contact,
                "last_seen_ms": max(0, self._store.time_at(now) - stamp),
                "path": paths.get(node),
            }
            for node, (address, stamp) in self._seen.items()
        ]
        return sorted(peers, key=lambda peer: peer["last_seen_ms"])

    def _seen_at(self, peer: Peer) -> int:
        """On a measured path frames are rare, and it is the link that knows whether the peer is there."""
        path = self._paths.get(peer.addr)
        return peer.heard_at if path is None else max(peer.heard_at, self._paths_at - path.silent_ms)

    def _remember(self) -> None:
        # Of a peer's several contacts, the one whose path is shown gives the address.
        for peer in sorted(self.contacts, key=lambda peer: (peer.addr in self._paths, peer.heard_at)):
            if peer.id is not None:
                self._seen[peer.id.hex()] = str(peer.addr), self._store.time_at(self._seen_at(peer))
        if len(self._seen) > _REMEMBERED:
            present = {node.hex() for node in self.in_contact}
            ranked = sorted(self._seen.items(), key=lambda seen: (seen[0] not in present, -seen[1][1]))
            self._seen = dict(ranked[:_REMEMBERED])
