"""The wire rules of docs/blocks.md. `file_promises.py` has rules 2 and 3, which every run checks.

It reads frames with the reference's codec, and sets them beside each robot's disk.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.stack.file_promises import blocks_in, manifest_in, whole_on
from tests.stack.taps import Watcher
from tests.stack.wire_rules import decoded
from tines import Received
from tines.robot.post.clerk import PostClerk
from tines_reference import blocks, file_wire, slips, wire
from tines_reference.doubt import read_manifest
from tines_reference.file_wire import (
    FILES,
    URGENT,
    WITHDRAWN,
    Holds,
    Lacks,
    Manifest,
    Piece,
    Progress,
    Standing,
    Want,
    Waybill,
)
from tines_reference.spread_wire import Spare, SpareFrag, Tender
from tines_reference.sync_features import Notice, read_notice
from tines_reference.sync_wire import mark_of
from tines_reference.wire import Frag, Observation


@dataclass
class Talk:
    """What one robot has heard and said in its present contact with one peer. A block is (file, number)."""

    notice: Notice = field(default_factory=lambda: Notice(False, 0, True))
    has_files: bool = False  # the peer has sent a frame of the feature
    offered: set = field(default_factory=set)  # ids, by the peer
    withdrawn: set = field(default_factory=set)  # files, by the peer
    standings: set = field(default_factory=set)  # each (id, standing) that the peer has said
    serials: dict = field(default_factory=dict)  # the last that the robot has sent, by id
    listed: set = field(default_factory=set)  # by the peer
    wanted: set = field(default_factory=set)  # by the peer
    asked: dict = field(default_factory=dict)  # by the robot, each to the offsets that have yet to come
    shown: dict = field(default_factory=dict)  # what it has sent of a manifest, by id
    had: set = field(default_factory=set)  # A frame may have been made before the robot dropped these,
    had_whole: set = field(default_factory=set)  # or these files.


class FileRules(Watcher):
    """`census` counts what was checked, so that a test can show it was not idle."""

    def __init__(self):
        self.talks, self.census = defaultdict(lambda: defaultdict(Talk)), Counter()  # by robot and peer
        self.mail, self.manifests = {}, {}  # by id
        self.files, self.trees = {}, {}  # by file: one of its manifests, and its true blocks
        self.unflushed, self.flushed_by = defaultdict(set), defaultdict(set)  # ids, by robot

    def check_parts_have_gone(self, fleet):
        """Rule 5, for slips and expiry. Call it once the robots have been at rest for a while."""
        for who in fleet:
            kept = PostClerk(who.store, None, None).kept_slips(who.machine.now())
            held = [slips.read_slip(wire.decode_observation(obs.to_bytes())) for obs, _ in kept]
            needed = {
                self.manifests[id].file
                for id, mail in self.mail.items()
                for message in [fleet.promises.mail[id]]
                if fleet.promises.least_age(message) <= message.lifetime_ms
                if who.store.stored_mail(id, who.machine.now())
                or not any(slips.covers(it, mail) for it in held)
            }
            left = {file for file, _ in self._on_disk(who, who.machine.disk.names())} - needed
            _check(who, not left, "keeps blocks that nobody needs")

    # What the bench tells

    def inserted(self, who, obs):
        if file := manifest_in(obs):
            self.unflushed[who.name].add(obs.id)
            self.mail[obs.id], self.manifests[obs.id] = wire.decode_observation(obs.to_bytes()), file
            if self.files.setdefault(file.file, file) is file:
                found = (blocks_in(data, file) for data in who.machine.disk.files.values())
                self.trees[file.file] = max(found, key=len, default={})

    def flushed(self, who):
        self.flushed_by[who.name] |= self.unflushed.pop(who.name, set())

    def rolled_back(self, who):
        self.unflushed.pop(who.name, None)

    def died(self, who):
        self.talks.pop(who.name, None)
        self.unflushed.pop(who.name, None)

    def dropping(self, who, name):
        had = self._on_disk(who, [name])
        whole = {file for file, _ in had if whole_on(who.machine.disk, self.files[file]) is not None}
        self.census["dropped"] += bool(had)
        for talk in self.talks[who.name].values():
            talk.had |= had
            talk.had_whole |= whole

    def polled(self, who, event, peer):
        if not isinstance(event, Received):
            self.talks[who.name].pop(peer, None)  # A contact has begun or ended.
            return
        talk, frame = self.talks[who.name][peer], decoded(event.frame)
        talk.notice = read_notice(frame) or talk.notice
        talk.has_files |= isinstance(frame, file_wire.Frame)
        match frame:
            case Waybill():
                talk.offered.add(frame.id)
                talk.withdrawn |= {frame.file} if frame.flags & WITHDRAWN else set()
            case Progress():
                talk.standings.add((frame.id, frame.standing))
            case Holds():
                talk.listed |= _blocks(frame)
            case Want():
                talk.wanted |= _blocks(frame)
            case Lacks():
                talk.asked = {block: due for block, due in talk.asked.items() if block not in _blocks(frame)}
            case Piece(file, number, offset, data) if (file, number) in talk.asked:
                talk.asked[file, number] -= _span(offset, len(data)) & talk.asked[file, number]

    def sent(self, who, peer, data):
        talk, frame = self.talks[who.name][peer], decoded(data)
        if isinstance(frame, file_wire.Frame):
            self.census[type(frame).__name__] += 1
            is_reply = talk.has_files and isinstance(frame, Progress | Want)
            is_listed = talk.notice.features >> FILES & 1
            _check(who, is_listed or is_reply, f"used feature 5 before {peer} had listed it")
        match frame:
            case Observation() | Frag():
                self._check_mail(who, talk, [frame.id])
            case Spare(body) | SpareFrag(body):
                self._check_mail(who, talk, [body.id])
            case Tender(groups):
                self._check_mail(who, talk, [id for group in groups for id, _ in group.items])
            case Waybill():
                self._check_waybill(who, peer, talk, frame)
            case Progress():
                self._check_progress(who, talk, frame)
            case Manifest():
                self._check_manifest(who, talk, frame)
            case Holds():
                self._check_holds(who, talk, frame)
            case Want():
                self._check_want(who, talk, frame)
            case Lacks():
                _check(who, _blocks(frame) <= talk.wanted, "lacks what it was not asked for")
            case Piece(file, number, offset, piece):
                _check(who, (file, number) in talk.wanted, "sent a block that it was not asked for")
                _check(who, self.trees[file][number][offset:].startswith(piece), "sent a false piece")

    # The checks

    def _on_disk(self, who, names):
        disk = who.machine.disk.files
        return {
            (file, number)
            for name in names
            for file, manifest in self.files.items()
            for number in blocks_in(disk.get(name, b""), manifest)
        }

    def _check_mail(self, who, talk, ids):
        """Rule 1."""
        for id in filter(self.mail.__contains__, ids):
            self.census["as mail"] += 1
            _check(
                who,
                (id, Standing.WHOLE) in talk.standings,
                "gave a manifest to one that had not said `whole`",
            )

    def _check_waybill(self, who, peer, talk, waybill):
        is_flushed = any(waybill.id in ids for ids in self.flushed_by.values())
        _check(who, is_flushed, "offered a file before its manifest was flushed")
        mail, file = self.mail[waybill.id], self.manifests[waybill.id]
        truth = file.file, mark_of(mail.dest.to), mark_of(mail.observer), file.size, file.label.flags & URGENT
        _check(who, (*waybill[1:5], waybill.flags & URGENT) == truth, "misdescribed a file")
        is_for_it = mail.dest.to == who.fleet.node_id(peer)
        _check(who, is_for_it or talk.notice.carries, "offered a file to one that does not carry")
        self.census["withdrawn"] += bool(waybill.flags & WITHDRAWN)

    def _check_progress(self, who, talk, progress):
        id, standing = progress.id, Standing(progress.standing)
        self.census[standing.name.lower()] += 1
        _check(who, id in talk.offered, "answered a Waybill that it was not sent")
        _check(who, progress.serial > talk.serials.get(id, -1), "did not raise its `serial`")
        talk.serials[id], file = progress.serial, self.manifests[id]
        if self.mail[id].dest.to == who.fleet.node_id(who.name):  # Rule 4.
            has_arrived = id in self.flushed_by[who.name]
            _check(who, has_arrived or standing is not Standing.WHOLE, "said `whole` before it had arrived")
            return
        is_taken = standing in (Standing.MANIFEST, Standing.TAKING, Standing.WHOLE)
        _check(who, who.settings.carry or not is_taken, "takes a file, though it does not carry")
        if standing is Standing.WHOLE:
            is_whole = file.file in talk.had_whole or whole_on(who.machine.disk, file) is not None
            _check(who, is_whole, "said `whole` before it had flushed every block")

    def _check_manifest(self, who, talk, piece):
        _check(who, (piece.id, Standing.MANIFEST) in talk.standings, "sent a manifest unasked")
        shown = talk.shown[piece.id] = talk.shown.get(piece.id, b"")[: piece.offset] + piece.data
        if len(shown) == piece.length:
            mail, true = read_manifest(shown)[0], self.mail[piece.id]
            _check(who, mail._replace(age_ms=true.age_ms) == true, "changed a manifest")
            promises = who.fleet.promises
            _check(who, mail.age_ms <= promises.most_age(promises.mail[piece.id]), "overstated a file's age")

    def _check_holds(self, who, talk, holds):
        taken = {self.manifests[id].file for id, standing in talk.standings if standing == Standing.TAKING}
        _check(who, holds.file in taken, "listed blocks to one that was not taking them")
        disk, file = who.machine.disk.files, self.files[holds.file]
        held = {(holds.file, number) for data in disk.values() for number in blocks_in(data, file)}
        _check(who, _blocks(holds) <= held | talk.had, "listed blocks that it lacks")

    def _check_want(self, who, talk, want):
        _check(who, _blocks(want) <= talk.listed, "asked for blocks that were not listed")
        for block in _blocks(want):
            _check(who, not talk.asked.get(block) or want.file in talk.withdrawn, "asked for a block twice")
            talk.asked[block] = _span(0, blocks.length(self.files[want.file].size, block[1]))


def _blocks(frame):
    return {(frame.file, number) for run in file_wire.ranges(frame.runs) for number in run}


def _span(offset, length):
    """A bit for each byte."""
    return (1 << length) - 1 << offset


def _check(who, holds, broken):
    who.fleet.promises.check(holds, f"{who.name} {broken}")
