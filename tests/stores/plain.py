"""A store that implements the abstract methods and overrides nothing."""

from dataclasses import replace
from itertools import count

from tines import MailRecord, MailState, Store


class PlainStore(Store):
    def __init__(self):
        self.now, self.bodies, self.records, self.serials = 0, {}, {}, count(1)

    def insert(self, obs, now, state=MailState.CARRIED, grace_ms=0):
        self.now = max(self.now, now)
        if self.knows(obs.id):
            return False
        born = self.now - obs.age_ms
        self.bodies[obs.id] = obs, born
        if dest := obs.dest:
            serial = next(self.serials)
            self.records[obs.id] = MailRecord(
                obs.id, serial, state, dest.to, born, dest.lifetime_ms, grace_ms
            )
        return True

    def get(self, id, now):
        self.now = max(self.now, now)
        if id not in self.bodies:
            return None
        obs, born = self.bodies[id]
        return obs.with_age(min(self.now - born, 2**64 - 1))

    def contains(self, id):
        return id in self.bodies

    def ids(self):
        return iter(self.bodies)

    def mail_records(self, now):
        return iter(self.records.values())

    def mail_state(self, id):
        return self.records[id].state if id in self.records else None

    def advance(self, id, state):
        if id in self.records and self.records[id].state.leads_to(state):
            self.records[id] = replace(self.records[id], state=state)
            if state is MailState.CLOSED:
                del self.bodies[id]

    def remove(self, id):
        self.bodies.pop(id, None)
        self.records.pop(id, None)

    def flush(self, now):
        pass  # A durable store makes its writes safe here.
