"""The promise that only a message's sender and its recipient have its topic or its value in the clear.

For a file, that is its name and its contents.
"""

from base64 import b64decode
from collections import defaultdict

from tests.stack.taps import Watcher

_SHORTEST, _SAMPLE = 8, 24


class Privacy(Watcher):
    """For fleets with keys, whose facts share no topic or value with mail. It passes over very short ones.

    It searches every frame before the link seals it, and a robot's files and log whenever it stops.
    """

    def __init__(self):
        self.readers = defaultdict(set)  # by a piece of a topic or a value
        self._uploads = defaultdict(list)  # by token

    def asked(self, who, request):
        if request["op"] == "upload":
            self._uploads[request["upload"]].append(b64decode(request.get("data_base64", "")))
        elif request["op"] == "send":
            keepers = who.fleet.boards or {}
            openers = {keepers.get(to, to) for to in who.fleet.promises.recipients(who, request)}
            texts = request["topic"], request.get("value", request.get("name"))
            for text in *map(str.encode, texts), *self._uploads.pop(request.get("upload"), ()):
                for piece in (text[:_SAMPLE], text[-_SAMPLE:]) if len(text) >= _SHORTEST else ():
                    self.readers[piece] |= {who.name, *openers}

    def answered(self, who, request, reply):
        self._search(who, str(reply).encode(), f"the reply to {request['op']}")

    def sent(self, who, peer, frame):
        if peer in who.fleet.stations:
            is_clear = any(piece in frame for piece in self.readers)
            who.fleet.promises.check(not is_clear, f"{who.name} has put mail in a frame in the clear")

    def died(self, who):
        for name, data in who.backup().items():
            self._search(who, data, name)
        self._search(who, "\n".join(who.machine.journal.lines).encode(), "the log")

    def _search(self, who, data, where):
        found = [
            piece for piece, readers in self.readers.items() if who.name not in readers and piece in data
        ]
        who.fleet.promises.check(not found, f"{who.name} has another's mail in {where}: {found}")
