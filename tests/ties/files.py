"""Notes what robots on the bench do with each of a's files for d, in the terms of FilesTrace.tla.

It sees their stores, their disks and their unsealed frames, and knows none of the five rules. A block counts
as flushed once a flushed note claims it and its bytes would outlast a power cut.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.stack.station import Station
from tests.stack.taps import TappedDisk, Watcher
from tines import Received
from tines.core import wire
from tines.core.files import tree
from tines.core.files import wire as file_wire
from tines.core.files.manifest import manifest_of
from tines.core.files.runs import mask_in
from tines.core.slip import slip_of

RECIPIENT = "d"
_BLOBS = "file/blob/"


class WatchedDisk(TappedDisk):
    def write(self, name, offset, data):
        super().write(name, offset, data)
        self.tell("wrote", name, data)


class WatchedStation(Station):
    """Its only watcher is a `Recorder`."""

    disk_type = WatchedDisk


@dataclass(eq=False)
class File:
    id: bytes
    manifest: object
    blocks: list
    events: list = field(default_factory=list)
    has_begun: bool = False
    """Since its sender flushed it, which is where the model starts."""
    has_receipt: bool = False
    # By robot:
    states: dict = field(default_factory=lambda: defaultdict(lambda: "NONE"))
    flushed: dict = field(default_factory=lambda: defaultdict(set))
    names: dict = field(default_factory=dict)
    unflushed: set = field(default_factory=set)
    has_said: set = field(default_factory=set)

    def note(self, *event):
        if self.has_begun:
            self.events.append(event)


class Recorder(Watcher):
    def __init__(self):
        self.files, self._by_file_id, self._by_bytes, self._tenders = {}, {}, {}, {}
        self._peer, self._touched = {}, defaultdict(set)  # by robot

    @property
    def runs(self):
        return [file.events for file in self.files.values() if file.has_begun]

    # The store

    def inserted(self, who, obs):
        if obs.id not in self.files and (manifest := manifest_of(obs)):
            self._learn(who, obs.id, manifest)
        self.advanced(who, obs.id)

    def _learn(self, who, id, manifest):
        disk, numbers = who.machine.disk, range(tree.block_count(manifest.size))
        (name,) = (
            name for name in disk.names() if tree.hash_of(disk.read(name, 0, tree.HASH)) == manifest.root
        )
        blocks = [disk.read(name, n * tree.BLOCK, tree.length_of(n, manifest.size)) for n in numbers]
        self.files[id] = self._by_file_id[manifest.file] = file = File(id, manifest, blocks)
        self._by_bytes |= {block: (file, number) for number, block in enumerate(blocks)}

    def advanced(self, who, id, _=None):
        if id in self.files:
            self._touched[who.name].add(id)

    removed = rewritten = advanced

    def _catch_up(self, who):
        """Not as the store changes, since it changes a copy by taking it out first."""
        for file in map(self.files.get, sorted(self._touched.pop(who.name, ()))):
            if (state := _state_of(who, file)) != file.states[who.name]:
                file.states[who.name] = state
                file.unflushed.add(who.name)
                file.note("Become", who.name, state, self._peer.get(who.name) or "")

    def flushed(self, who):
        self._catch_up(who)
        for file, blocks in self._read_disk(who).items():
            if blocks - file.flushed[who.name]:
                file.note("FlushBlocks", who.name, blocks)
            file.flushed[who.name] = blocks
            if who.name in file.unflushed:
                file.unflushed.remove(who.name)
                file.note("Flush", who.name)
                if not file.has_begun:
                    file.has_begun = True
                    file.note("Holds", who.name, file.states[who.name], blocks)

    def _read_disk(self, who):
        disk, found = who.machine.disk, {file: set() for file in self.files.values()}
        for key in who.store.note_keys(_BLOBS):
            (size, root, *_, runs), name = who.store.note(key), key.removeprefix(_BLOBS)
            if name in disk.files and (file := self._by_file_id.get(tree.file_id(size, bytes.fromhex(root)))):
                data, claimed, file.names[who.name] = disk.durable(name), mask_in(runs), name
                found[file] |= {
                    number
                    for number, block in enumerate(file.blocks)
                    if claimed >> number & 1 and data.startswith(block, number * tree.BLOCK)
                }
        return found

    def died(self, who):
        self._touched.pop(who.name, None)
        self._peer.pop(who.name, None)
        for file in self.files.values():
            file.unflushed.discard(who.name)
            file.names.pop(who.name, None)
            file.note("Crash", who.name)

    def started(self, who):
        self._catch_up(who)
        for file, blocks in self._read_disk(who).items():
            file.states[who.name] = _state_of(who, file)
            file.note("Holds", who.name, file.states[who.name], blocks)

    # The disk

    def wrote(self, who, name, data):
        self._catch_up(who)
        if known := self._by_bytes.get(bytes(data)):
            file, number = known
            file.names[who.name] = name
            file.note("TakeBlock", who.name, number)

    def dropping(self, who, name):
        self._catch_up(who)
        for file in self.files.values():
            if file.names.get(who.name) == name:
                file.flushed[who.name] = set()
                file.note("DropBlocks", who.name)

    # Frames and replies

    def polled(self, who, event, peer):
        self._catch_up(who)
        self._peer[who.name] = peer
        if event is not None and not isinstance(event, Received):
            for file in self.files.values():
                if {who.name, peer} <= file.has_said:
                    file.note("Part", who.name, peer)

    def sent(self, who, peer, data):
        self._catch_up(who)
        frame = file_wire.decode(data) if file_wire.Waybill.TAG <= data[1] <= file_wire.Piece.TAG else None
        match frame or wire.decode(data):
            case file_wire.Piece(file=id, block=number, offset=0):
                self._by_file_id[id].note("Give", who.name, number)
            case file_wire.Progress(id=id, standing=file_wire.Standing.WHOLE):
                self._say([id], "Whole", who.name, peer)
            case wire.Spare(observation=body):
                self._say([body.id], "Offer", who.name, peer, False)
            case wire.Obs(observation=body) if slip := slip_of(body):
                self._note_receipt(slip)
            case wire.Obs(observation=body):
                self._say([body.id], "Offer", who.name, peer, peer != RECIPIENT)
            case wire.Tender(groups=groups) as tender:
                self._tenders[tender.print()] = [id for group in groups for id in group.ids]
                for group in groups:
                    self._say(group.ids, "Offer", who.name, peer, group.has_custody)
            case wire.Choice(tender=tender, verdicts=verdicts):
                chosen = zip(self._tenders[tender], verdicts, strict=True)
                self._say([id for id, one in chosen if one == wire.Verdict.ACK], "Ack", who.name, peer)
            case wire.Ack(ids=ids):
                self._say(ids, "Ack", who.name, peer)

    def _say(self, ids, kind, name, peer, *rest):
        for file in filter(None, map(self.files.get, ids)):
            file.has_said |= {name, peer}
            file.note(kind, name, peer, *rest)

    def _note_receipt(self, slip):
        for file in self.files.values():
            label = file.manifest.label
            if label.stream == slip.stream and slip.mark(label.number) and not file.has_receipt:
                file.has_receipt = True
                file.note("Receipt")

    def answered(self, who, request, reply):
        self._catch_up(who)
        for item in reply.get("items", ()) if request["op"] == "inbox" else ():
            self.files[bytes.fromhex(item["id"])].note("Show")


def _state_of(who, file):
    state = who.store.mail_state(file.id)
    return state.name if state else "NONE"
