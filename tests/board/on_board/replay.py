"""Replays tests/traces in MicroPython, through the public names and on the real flash store."""

import gc

import _tines
from ram_flash import RamFlash

import tines

STATES = (None, "carried", "released", "inbox", "closed")


def octets(text):
    return b"" if text == "-" else bytes.fromhex(text)


def number(text):
    return None if text == "-" else int(text)


def line(values):
    return " ".join((value.hex() or "-") if isinstance(value, bytes) else str(value) for value in values)


class Store(tines.FlashStore):
    def __init__(self, world):
        self.world = world
        quota = tines.Quota(*world.quota)
        # With a record to spare, so that only the quota ever refuses.
        records = quota.facts + quota.mail_records + quota.inbox_reserve + 1
        super().__init__(world.flash, program_size=8, records=records, quota=quota, random=0)

    def flush(self, now):
        if self.world.flush_mode == "undo":
            self._open(0, False)
        if self.world.flush_mode != "ok":
            raise tines.StoreError("the flush failed")
        super().flush(now)


class World(tines.Transport):
    def __init__(self):
        self.limits, self.queue, self.mtus, self.links, self.sent = {}, [], {}, {}, []
        self.flush_mode, self.now = "ok", 0
        # So large that no insert compacts, which would make changes durable before the trace does.
        self.flash = RamFlash(32)

    def poll(self):
        return self.queue.pop(0) if self.queue else None

    def mtu_for(self, addr):
        return self.mtus.get(addr, 1500)

    def send(self, addr, frame):
        if self.links.get(addr) == "busy":
            raise tines.Busy
        self.sent.append(("sent", addr, frame))
        if self.links.get(addr) == "error":
            raise tines.SendError

    def at(self, now):
        self.now = max(self.now, int(now))
        return int(now)

    def do_format(self, version):
        assert version == "1"

    def do_limit(self, name, value):
        self.limits[name] = int(value)

    def do_quota(self, *values):
        self.quota = [int(value) for value in values]

    def do_boot(self, now, id, first_seq, salt, forwarding):
        self.queue, self.node = [], None
        options = {"forwarding": forwarding, "salt_seed": number(salt), "limits": tines.Limits(**self.limits)}
        options.update(carry=True, spare_unsent=False)
        self.node = tines.Node(octets(id), int(first_seq), Store(self), self, sync=False, **options)
        self.node.next_poll(self.at(now))

    def do_contact(self, addr):
        self.queue.append(tines.Contact(addr))

    def do_lost(self, addr):
        self.queue.append(tines.Lost(addr))

    def do_recv(self, addr, frame):
        self.queue.append(tines.Received(addr, octets(frame)))

    def do_mtu(self, addr, mtu):
        self.mtus[addr] = int(mtu)

    def do_link(self, addr, mode):
        self.links[addr] = mode

    def do_flush(self, mode):
        self.flush_mode = mode

    def do_poll(self, now):
        self.sent = []
        took = self.node.poll(self.at(now))
        return self.sent + ([("took", took)] if took else [])

    def do_observe(self, now, topic, payload):
        self.node.next_poll(self.at(now))  # a refused argument never reaches the core
        return [("id", self.node.observe(octets(topic), octets(payload), int(now)))]

    def do_observe_to(self, now, to, topic, payload, lifetime):
        self.node.next_poll(self.at(now))
        return [
            ("id", self.node.observe_to(octets(to), octets(topic), octets(payload), int(lifetime), int(now)))
        ]

    def do_done(self, now, id):
        self.node.done(octets(id), self.at(now))

    def do_trim(self, now, *limits):
        self.node.trim(tines.TrimPolicy(*map(number, limits)), self.at(now))

    def do_events(self):
        for event in self.node.drain_events():
            if isinstance(event, tines.Stored):
                yield "stored", event.id, event.peer
            elif isinstance(event, tines.Delivered):
                yield "delivered", event.peer, event.id
            elif isinstance(event, tines.Refused):
                yield "refused", event.id
            elif isinstance(event, tines.Expired):
                yield "expired", event.id
            elif isinstance(event.reason, tines.VersionMismatch):
                yield "dropped", event.addr, "version", event.reason.version
            else:
                yield "dropped", event.addr, "malformed" if event.reason == tines.Malformed() else "identity"

    def do_inbox(self, now):
        return [("inbox", mail.id, mail.age_ms) for mail in self.node.inbox(self.at(now))]

    def do_belief(self, now, policy, prefix):
        policy = tines.SelfFirst() if policy == "self" else tines.LatestWins()
        found = self.node.belief(octets(prefix), policy, self.at(now))
        return [("belief", found.id, found.age_ms)] if found else []

    def do_get(self, now, id):
        found = self.node.store.get(octets(id), self.at(now))
        return [("body", found.to_bytes())] if found else []

    def do_store(self, now):
        store = self.node.store
        mail = list(store.mail_records(self.at(now)))
        facts = [store.get(id, self.now) for id in store.ids() if store.mail_state(id) is None]
        # Ages saturate, so they cannot give the order.
        born = {record[1]: record[4] - record[5] for record in _tines.records(store._handle, None)}
        for _, _, id, age_ms in sorted(((born[f.id], f.seq, f.id, f.age_ms) for f in facts), reverse=True):
            yield "fact", id, age_ms
        for m in mail:
            yield "mail", m.id, STATES[m.state], m.to, min(self.now - m.born, 2**64 - 1), m.lifetime_ms

    def run(self, command):
        words = command.split(" ")
        try:
            return [line(values) for values in getattr(self, "do_" + words[0])(*words[1:]) or ()]
        except tines.ObserveError:
            return ["error size"]
        except tines.StoreError as error:
            return ["error full" if isinstance(error, tines.StoreFull) else "error flush"]


def replay(path):
    gc.collect()
    gc.threshold(100_000)  # allocation slows as garbage builds up
    world, output, count, commands = World(), [], 0, 0
    with open(path) as file:
        for text in file:
            count += 1
            text = text.split("#")[0].strip()
            if text.startswith("> "):
                assert output and output.pop(0) == text[2:], f"{path}:{count}: other output than {text[:80]}"
            elif text:
                assert not output, f"{path}:{count}: unexpected {output[0][:80]}"
                output = world.run(text)
                commands += 1
    assert not output, f"{path}: unexpected {output[0][:80]}"
    print("replayed", path.split("/")[-1], commands)
