"""What the links have been doing: peers, outages and drops. It is logged, and saved for `tines status`."""

from collections import Counter
from dataclasses import asdict
from logging import Logger

from tines.core.events import Dropped, IdentityChanged, Refused, VersionMismatch
from tines.core.node import Peer
from tines.core.observation import NodeId
from tines.core.store import StoreError
from tines.core.transport import Addr
from tines.links.base import DROP_CAUSES
from tines.robot.host import NodeHost
from tines.robot.members import Members
from tines.robot.protocol import Message
from tines.robot.store import RobotStore

_PEERS_REMEMBERED = 256
QUIET_MS = 60_000
_LOOK_MS = 1000
_MEANINGS = DROP_CAUSES | {
    "wire_version": "met a robot on another wire version: update tines on one of the two",
    "malformed": "a member sent a frame that does not decode",
    "identity_changed": "a frame named the wrong sender: have two robots joined with one invite?",
    "refused": "offered while this robot had no room; the sender keeps it and tries again",
}


class Activity:
    """Peers are remembered across restarts. Counts are those of the present run, or else of the last."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        log: Logger,
        *,
        running: bool,
    ) -> None:
        self._store = store
        self._host = host
        self._members = members
        self._log = log
        self.running = running
        saved = self._store.note("activity") or {"seen": {}, "links": [], "drops": []}
        self._saved_links, self._saved_drops = saved["links"], saved["drops"]
        self._seen: dict[str, tuple[str, int]] = dict(saved["seen"])
        self.in_contact: dict[NodeId, Addr] = {}
        self._peers: list[Peer] = []
        self.storage_error: str | None = None
        self._drops: Counter[str] = Counter()
        self._last_from: dict[str, str] = {}
        self._outages: dict[str, str | None] = {}
        self._drops_logged: Counter[str] = Counter()
        self._warned_at: dict[str, int] = {}
        self._next_look = 0
        self.look_at: int | None = None
        """When the links need a look that was put off, if they do."""

    def look_at_peers(self) -> bool:
        """Note who is in contact, and return whether that has changed."""
        earlier, self._peers = self._peers, self._host.node.peers()
        present = {peer.id: peer.addr for peer in self._peers if peer.id is not None}
        before, self.in_contact = self.in_contact, present
        if present.keys() == before.keys():
            return False
        self._remember(earlier)
        for node in present.keys() - before.keys():
            self._log.info("met %s at %s", self._members.name_of(node), present[node])
        for node in before.keys() - present.keys():
            self._log.info("lost %s", self._members.name_of(node))
        return True

    def look_at_links(self, now: int) -> None:
        """Log the links that have gone down or come up, and new drops. It looks once a second at most."""
        if now < self._next_look:
            self.look_at = self._next_look
            return
        self._next_look, self.look_at = now + _LOOK_MS, None
        links = self._host.links.status()
        if not (links or self._drops):
            return
        outages = {link.name: link.down for link in links}
        for name, why in outages.items() - self._outages.items():
            if why is None:
                self._log.info("%s is up", name)
            else:
                self._log.warning("%s is down: %s", name, why)
        self._outages = outages
        for drop in self.drops():
            cause, new = drop["cause"], drop["count"] - self._drops_logged[drop["cause"]]
            if new > 0 and self.warn(cause, now, f"dropped {new} as {cause}: {drop['meaning']}"):
                self._drops_logged[cause] = drop["count"]

    def warn(self, kind: str, now: int, message: str) -> bool:
        """Log at most one warning of a kind each minute, so that no flood can fill the journal."""
        if kind in self._warned_at and now - self._warned_at[kind] < QUIET_MS:
            return False
        self._warned_at[kind] = now
        self._log.warning("%s", message)
        return True

    def note_storage(self, error: StoreError | None) -> None:
        """How the last write to the store went."""
        self.storage_error = None if error is None else str(error)

    def count_refused(self, event: Refused, now: int) -> None:
        """Count something that the store had no room for."""
        self._drops["refused"] += 1
        self.warn("refusing", now, f"refusing what peers offer: {event.error}")

    def count_dropped(self, event: Dropped) -> None:
        """Count a frame that the node dropped."""
        causes = {VersionMismatch: "wire_version", IdentityChanged: "identity_changed"}
        cause = causes.get(type(event.reason), "malformed")
        self._drops[cause] += 1
        self._last_from[cause] = str(event.addr)

    def save(self) -> None:
        """Note all this, for the next flush. What the last run saved outlasts the commands that follow it."""
        if self.running:
            self._remember(self._peers)
            activity = {"seen": dict(self._seen), "links": self.links(), "drops": self.drops()}
            self._store.set_note("activity", activity)

    def links(self) -> list[Message]:
        """The `links` of a status."""
        if self.running:
            return [asdict(link) for link in self._host.links.status()]
        return [link | {"down": "the service is not running", "peers": []} for link in self._saved_links]

    def peers(self, now: int) -> list[Message]:
        """The `peers` of a status, the latest first."""
        self._remember(self._peers)
        peers: list[Message] = [
            {
                "name": self._members.name_of(bytes.fromhex(node)),
                "address": address,
                "in_contact": bytes.fromhex(node) in self.in_contact,
                "last_seen_ms": max(0, self._store.stamp(now) - stamp),
            }
            for node, (address, stamp) in self._seen.items()
        ]
        return sorted(peers, key=lambda peer: peer["last_seen_ms"])

    def drops(self) -> list[Message]:
        """The `drops` of a status."""
        if not self.running:
            return list(self._saved_drops)
        counts = sum((Counter(link.drops) for link in self._host.links.status()), self._drops)
        return [
            {
                "cause": cause,
                "count": count,
                "meaning": _MEANINGS[cause],
                "last_from": self._last_from.get(cause),
            }
            for cause, count in sorted(counts.items())
        ]

    def _remember(self, peers: list[Peer]) -> None:
        for peer in peers:
            if peer.id is not None:
                self._seen[peer.id.hex()] = str(peer.addr), self._store.stamp(peer.heard_at)
        if len(self._seen) > _PEERS_REMEMBERED:
            self._seen = dict(sorted(self._seen.items(), key=lambda seen: -seen[1][1])[:_PEERS_REMEMBERED])
