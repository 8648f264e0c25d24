"""The soak's application, with files. It knows only what the client tells it."""

import io
import time
from random import Random

from tests.soak.application import LONG_S, Application, Sent

FILE_SIZES = 100, 20_000, 100_000, 300_000
FILE_SHARE = 0.15
LOOK_SHARE = 0.2


def contents_of(label):
    """Both ends can work it out from the file's name."""
    rng = Random(label)
    return rng.randbytes(rng.choice(FILE_SIZES))


class Program(Application):
    def __init__(self, robot, others, rng):
        super().__init__(robot, others, rng)
        self.files_sent, self.files_saved, self.files_changed = set(), set(), set()
        self.signed, self.unsigned, self.spares = set(), set(), set()

    def produce(self):
        super().produce()
        if self._rng.random() < FILE_SHARE:
            to, label = self._rng.choice(self._others), f"{self._name}-file-{len(self.sent)}"
            self._client.send_file(to, "map", io.BytesIO(contents_of(label)), LONG_S, name=label)
            self.sent[label] = Sent(to, time.monotonic() + LONG_S, must_arrive=True)
            self.files_sent.add(label)
        if self._rng.random() < LOOK_SHARE:
            self.spares |= {mail["id"] for mail in self._client.status()["mail"] if mail["state"] == "spare"}

    def consume(self):
        """A file is closed only once the soak's record has it as shown."""
        for mail in self._client.inbox():
            (self.signed if mail.vouched_by == mail.sender else self.unsigned).add(mail.id)
            if mail.file and mail.text in self.last_shown:
                self._save(mail)
        super().consume()

    def _save(self, mail):
        label, copy = mail.text, io.BytesIO()
        if label in self._done:
            self.shown_twice.add(label)
        self._client.save(mail, copy)
        (self.files_saved if copy.getvalue() == contents_of(label) else self.files_changed).add(label)
        self._client.done(mail)
        self._done.add(label)
