"""What each robot's software does during a soak, and its record of what tines told it."""

import time
from dataclasses import dataclass

LONG_S = 3600


@dataclass(frozen=True)
class Sent:
    to: str
    expires_by: float
    """By the true clock, which all the robots here share."""
    must_arrive: bool


class Application:
    """It carries on while its service is down, as the client allows."""

    def __init__(self, robot, others, rng):
        self._client, self._name, self._others, self._rng = robot.client, robot.name, others, rng
        self.facts = set()
        self.sent = {}
        self.last_shown = {}
        self.shown_twice = set()
        self._ids = {}
        self._done = set()

    def produce(self):
        rng, label = self._rng, f"{self._name}-{len(self.sent)}"
        value = label.ljust(rng.choice([20, 200, 1024]))
        self.facts.add(self._client.put(f"cell/{rng.randrange(500)}", value))
        to, brief = rng.choice(self._others), rng.random() < 0.3
        lifetime = rng.uniform(0.5, 4) if brief else LONG_S
        self._client.send(to, "brief" if brief else "task", value, lifetime)
        self.sent[label] = Sent(to, time.monotonic() + lifetime, must_arrive=not brief)

    def consume(self):
        """Close most tasks at once. Brief mail is left to expire in the inbox."""
        asked_at = time.monotonic()
        for mail in self._client.inbox():
            label = mail.text.strip()
            # A send that was repeated across a kill would show as one label with two ids.
            if label in self._done or self._ids.setdefault(label, mail.id) != mail.id:
                self.shown_twice.add(label)
            self.last_shown[label] = asked_at
            if mail.topic == "task" and self._rng.random() < 0.7:
                self._client.done(mail)
                self._done.add(label)
