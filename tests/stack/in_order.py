"""Nothing is handed out silently out of order. It goes by when each message was written, and by no label."""

from collections import Counter, defaultdict

from tests.stack.taps import Watcher
from tines_reference import envelope


class InOrder(Watcher):
    def __init__(self, fleet):
        self.fleet = fleet
        self._written = {}  # by id: its sender's life and its place in all writing, if a robot wrote it
        self._lives = Counter()  # by robot: how often it has lost its store
        self._handed = defaultdict(set)  # by robot
        self._latest = defaultdict(dict)  # by robot, and then by sender's life and topic: the last place

    def inserted(self, who, obs):
        if envelope.is_envelope(obs) and obs.id.hex() not in self._written:
            is_own = obs.observer == self.fleet.node_id(who.name)
            life = who.name, self._lives[who.name]
            self._written[obs.id.hex()] = (life, len(self._written)) if is_own else None

    def lost_store(self, who):
        self._lives[who.name] += 1
        self._handed.pop(who.name, None)
        self._latest.pop(who.name, None)

    def answered(self, who, request, reply):
        for mail in reply.get("items", ()) if request["op"] in ("inbox", "next_mail") else ():
            if (written := self._written.get(mail["id"])) and mail["id"] not in self._handed[who.name]:
                self._handed[who.name].add(mail["id"])
                (life, place), latest = written, self._latest[who.name]
                thread = life, mail.get("topic"), mail.get("topic_base64"), bool(mail.get("file"))
                self.fleet.promises.check(
                    place > latest.get(thread, -1) or mail["late"],
                    f"{mail['id']} was handed out after a later message, and does not say so",
                )
                latest[thread] = max(place, latest.get(thread, -1))
