"""Whoever stores a manifest as mail has the whole file on disk, and a file reads back as it was sent.

`Promises` sees to it that a manifest has a custodian. A test may damage a disk, so only what a robot does
counts here.
"""

from base64 import b64decode
from collections import defaultdict
from contextlib import suppress

from tests.stack.taps import Watcher
from tines import MailState
from tines_reference import blocks, manifest, wire
from tines_reference.blocks import BLOCK
from tines_reference.rules import Malformed


def manifest_in(obs):
    """As the reference reads it, or None."""
    with suppress(Malformed):
        return obs.dest and manifest.read_manifest(wire.decode_observation(obs.to_bytes()))


def blocks_in(data, file):
    """Those that check, by number, if these bytes of a disk are of that manifest's file."""
    kept = {}
    for number in range(blocks.count(file.size)):
        block = bytes(data[BLOCK * number : BLOCK * number + blocks.length(file.size, number)])
        if blocks.checks(file.size, file.root, kept, number, block):
            kept[number] = block
        elif not kept:
            break
    return kept


def whole_on(disk, file):
    """The name under which every block would outlast a power cut, or None."""
    count = blocks.count(file.size)
    whole = (name for name in disk.names() if len(blocks_in(disk.durable(name), file)) == count)
    return next(whole, None) if count else ""


class FilePromises(Watcher):
    def __init__(self, fleet):
        self._check = fleet.promises.check
        self.manifests, self.files_read = {}, 0
        self._touched = defaultdict(set)  # by robot: the manifests that have changed since its last flush
        self._stored = defaultdict(
            dict
        )  # by robot: where the blocks are of each that is flushed as open mail
        self._uploads = defaultdict(dict)  # by token: the hash of what lies at each block's offset
        self._sent = {}  # each size and upload: by id, and by sender and name in case no reply comes

    def inserted(self, who, obs):
        if obs.id in self.manifests or (file := manifest_in(obs)):
            self.manifests[obs.id] = self.manifests.get(obs.id) or file
            self._touched[who.name].add(obs.id)

    def advanced(self, who, id, _=None):
        if id in self.manifests:
            self._touched[who.name].add(id)

    removed = rewritten = advanced

    def flushed(self, who):
        stored = self._stored[who.name]
        for id in self._touched.pop(who.name, ()):
            if not _is_open(who, id):
                stored.pop(id, None)
            elif id not in stored:
                stored[id] = whole_on(who.machine.disk, self.manifests[id])
                is_whole = stored[id] is not None or who.fleet.authority is None
                self._check(is_whole, f"{who.name} has stored a manifest, and not flushed all of its file")

    def dropping(self, who, name):
        is_needed = name in self._stored[who.name].values()
        self._check(
            not is_needed, f"{who.name} has dropped a file whose manifest is on its disk as open mail"
        )

    def lost_store(self, who):
        self._stored.pop(who.name, None)

    def started(self, who):
        stored = self._stored[who.name]
        for id, file in self.manifests.items():
            if id not in stored and _is_open(who, id):  # from a backup
                stored[id] = whole_on(who.machine.disk, file)

    def asked(self, who, request):
        if request["op"] == "send" and "upload" in request:
            self._sent[who.name, str(request.get("name"))] = self._file_of(request)

    def answered(self, who, request, reply):
        if "error" in reply:
            return
        if request["op"] == "upload":
            self._note_upload(request, reply["received"])
        elif request["op"] == "send" and "upload" in request:
            self._sent |= {one["id"]: self._file_of(request) for one in reply["sent"] if "id" in one}
        elif request["op"] in ("inbox", "next_mail"):
            for item in reply["items"]:
                self._check_shown(item)
        elif request["op"] == "read_file" and reply["id"] in self._sent:
            self._check_read(reply, request.get("offset", 0))

    def _file_of(self, send):
        return send.get("size"), self._uploads[str(send["upload"])]

    def _note_upload(self, request, received):
        if request.get("abandon"):
            self._uploads.pop(request["upload"], None)
        elif data := b64decode(request.get("data_base64", "")):
            for at, hash in (
                _hashes(data, request["offset"]) if received == request["offset"] + len(data) else ()
            ):
                self._uploads[request["upload"]].setdefault(at, hash)

    def _check_shown(self, item):
        is_file = bytes.fromhex(item["id"]) in self.manifests
        self._check(is_file == bool(item.get("file")), f"{item} is a file, or says so, but not both")
        if sent := is_file and self._sent.get(
            item["id"], self._sent.get((item["sender"], item.get("value")))
        ):
            self._sent[item["id"]] = sent
            self._check(item["file"]["size"] == sent[0], f"{item} is shown with another size")

    def _check_read(self, reply, offset):
        (size, hashes), data = self._sent[reply["id"]], b64decode(reply["data_base64"])
        is_true = all(hashes.get(at, hash) == hash for at, hash in _hashes(data, offset))
        is_all = reply["size"] == size and (data or offset == size)
        self._check(is_true and is_all, f"the file {reply['id']} reads back changed")
        self.files_read += 1


def _hashes(data, offset):
    return [(offset + BLOCK * place, blocks.hash_of(block)) for place, block in enumerate(blocks.cut(data))]


def _is_open(who, id):
    return who.store.mail_state(id) not in (None, MailState.CLOSED)
