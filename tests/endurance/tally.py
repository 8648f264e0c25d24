"""What the robots of a bench really did, so that a campaign can show what it has exercised."""

from collections import Counter

from tests.stack.taps import Watcher
from tines import MailState


class Tally(Watcher):
    def __init__(self):
        self.counts = Counter()
        self._seen = set()

    def inserted(self, who, obs):
        self.counts["spares taken"] += who.store.mail_state(obs.id) is MailState.SPARE
        self.counts["signed records stored"] += obs.sig is not None

    def advanced(self, who, id, _):
        is_unread = who.store.purging and who.store.mail_state(id) is MailState.INBOX
        self.counts["expiries in an inbox"] += is_unread

    def answered(self, who, request, reply):
        if request["op"] == "inbox":
            for item in reply.get("items", ()):
                self._once("messages shown", item)
        elif request["op"] == "read_file" and "error" not in reply:
            self._once("files read back", reply)
        elif request["op"] == "sent":
            for item in reply.get("items", ()):
                if item["outcome"] in ("delivered", "done"):  # Of private mail, only a receipt says so.
                    self._once("receipts heard", item)

    def _once(self, name, item):
        if (name, item["id"]) not in self._seen:
            self._seen.add((name, item["id"]))
            self.counts[name] += 1
