"""Two real sealers with real gates, on a network that is the attacker's. HandshakeTrace.tla reads this."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count

from tests.links.medium import Medium, Packet
from tests.links.named import Barn, Forger
from tines.links.sealed import envelope, noise, timing
from tines.links.sealed.envelope import HAS_KEYS, KNOWS_BUNDLES, Cipher
from tines.robot.identity.introduction import Introduction
from tines.robot.identity.records import Kind

OTHER, NONE, ITS_OWN = {"a": "b", "b": "a"}, "none", "its own"
OPENS, ACCEPTS = (envelope.OPEN, envelope.NAMED_OPEN), (envelope.ACCEPT, envelope.NAMED_ACCEPT)
REFUSALS = "removed", "foreign", "anonymous"
WAITS_MS = 200, 200, 1000, 5001, 15_000


def side(e, s=NONE, name=NONE, link=NONE, is_signed=False):
    return e, s, (name, link, is_signed)


def posing(name, s=None):
    return side(ITS_OWN, s or name, name, name, True)


def homemade(name):
    return side(ITS_OWN, "x", name, "x", False)


ANONYMOUS = side(ITS_OWN)


class Story:
    """An outsider's: it delays, drops and replays. The events say what the sealers send and hold."""

    def __init__(self, seed):
        self.medium = Medium(seed)
        self.random, self.barn = self.medium.random, Barn(self.medium, "abx", is_new=False, seed=seed)
        self.robots = {name: self.barn.start(name, calls=[other]) for name, other in OTHER.items()}
        self.forger = Forger(self.medium, self.barn.gate("x"))
        self.events, self.flying, self.tape, self.epoch = [], [], [], 0
        self._news = self._make_news()
        self._made, self._sides, self._epochs, self._said = Counter(), {}, {}, set()
        self._calling, self._labels, self._held = {}, {}, {}
        self.wait(0)

    @property
    def weights(self):
        return {
            self.deliver: 12,
            self.replay: 8,
            self.settle: 1,
            self.wait: 5,
            self.hear: 0.4,
            self.pause: 0.3,
        }

    def at_random(self, steps):
        for step in self.random.choices(list(self.weights), list(self.weights.values()), k=steps):
            step()
        return self.events

    def scripted(self, steps):
        for name, *arguments in steps:
            getattr(self, name)(*arguments)
        return self.events

    def deliver(self, among=3):
        """One of the last that were sent."""
        if self.flying:
            self._arrive(self.flying.pop(self.random.randrange(-min(among, len(self.flying)), 0)))

    def replay(self, *kinds):
        kinds = kinds or self.random.choice([OPENS, OPENS, ACCEPTS, (envelope.ANSWER,), range(256)])
        if taped := [packet for packet in self.tape if packet.data[1] in kinds]:
            self._arrive(self.random.choice(taped))

    def settle(self):
        self.flying.clear()
        self.wait(200)
        for _ in range(12):
            if self.flying:
                self._arrive(self.flying.pop(0))

    def wait(self, ms=None):
        self.medium.now += self.random.choice(WAITS_MS) if ms is None else ms
        self.medium.tick()
        self._look()

    def hear(self, name=None, news=None):
        name, news = name or self.random.choice("ab"), news or self.random.choice(list(self._news))
        self.robots[name].gate.members.add(self._news[news])
        self.events.append(("Hear", name, news))
        self._held.pop(name)
        self.wait(0)

    def pause(self):
        if self.epoch == 0:
            self.epoch = 1
            self.events.append(("Pause",))
            self.wait(timing.FRESH_MS + 1000)

    def _make_news(self):
        barn = self.barn
        barn.authority = barn.authority.with_upgrade_ended(0)
        end = next(record for record in barn.authority.roster if record.kind is Kind.END)
        removal = barn.remove("x")
        barn.add("x")
        return {"End": end, "Removal": removal, "Robot": barn.authority.invite("x").record}

    def _arrive(self, packet):
        drops = self.robots[packet.target].sealer.drops
        refusals, cause = sum(drops[cause] for cause in REFUSALS), self._greeting(packet)
        self.medium.deliver(packet)
        if sum(drops[cause] for cause in REFUSALS) > refusals and cause and cause.body in self._sides:
            self._note_refusal(packet.target, cause)
        self._look(cause)

    def _note_refusal(self, name, greeting):
        if bool(greeting.stamp & HAS_KEYS) == (greeting.kind >= envelope.NAMED_OPEN):
            self.events.append(("Refuse", name, self._sides[greeting.body]))

    def _greeting(self, packet):
        return None if packet.data[1] in envelope.RECORD_KINDS else self.forger.fleet.read(packet.data)

    def _look(self, cause=None):
        """`cause` is the greeting that has just come."""
        while self.medium.flying:
            source, _, data = self.medium.flying.popleft()
            packet = Packet(source, OTHER[source], data)
            greeting = self._greeting(packet)
            is_resend = greeting and greeting.kind in OPENS and greeting.body in self._sides
            if greeting:
                self._note_sent(source, greeting, cause)
            if not is_resend:
                self.flying.append(packet)
                self.tape.append(packet)
        for name, robot in self.robots.items():
            self._note_held(name, robot.sealer, cause)

    def _note_sent(self, name, greeting, cause):
        self._epochs[greeting.stamp] = self.epoch
        if greeting.kind in (envelope.KNOCK, envelope.ANSWER):
            is_knock = greeting.kind == envelope.KNOCK
            event = ("Knock", name) if is_knock else ("Answer", name, self._epochs.get(greeting.echo, 0))
            if (event, self.epoch) not in self._said:
                self._said.add((event, self.epoch))
                self.events.append(event)
        elif greeting.body not in self._sides:
            role, is_named = (
                "caller" if greeting.kind in OPENS else "called",
                greeting.kind >= envelope.NAMED_OPEN,
            )
            self._made[name, role] += 1
            e = f"{name}'s key {self._made[name, role]} as {role}"
            self._sides[greeting.body] = side(e, name, name, name, True) if is_named else side(e)
            if role == "caller":
                self._calling[name, greeting.to] = e
                self.events.append(("Open", name, is_named))
            else:
                for label in self.robots[name].sealer._handshakes._accepted:
                    self._labels.setdefault((name, label), e)
                self.events.append(("Accept", name, self._sides[cause.body]))

    def _note_held(self, name, sealer, cause):
        before = self._held.get(name)
        live = set()
        for label, session in sealer._sessions.by_label.items():
            if (name, label) not in self._labels:
                self._labels[name, label] = self._calling[name, session.instance]
                self.events.append(("Finish", name, self._labels[name, label], self._sides[cause.body]))
                self._said.add((name, label))
            elif (name, label) not in self._said:
                self._said.add((name, label))
                self.events.append(("Confirm", name, self._labels[name, label]))
            live.add((self._labels[name, label], session.who.record.name if session.who else NONE))
        self._held[name] = live, {self._labels[name, label] for label in sealer._handshakes._accepted}
        if self._held[name] != before:
            self.events.append(("Holds", name, *self._held[name]))


class ThiefsStory(Story):
    """It also has the fleet key and x's keys, and really runs Noise with them."""

    def __init__(self, seed):
        super().__init__(seed)
        self._stamps = count(1)

    @property
    def weights(self):
        return super().weights | {self.answer: 5, self.open: 8, self.accept: 8, self.strip: 3}

    def answer(self, claim=None):
        """As for the next two, the `claim` is a side that it puts together, by default at random."""
        victim, is_named = self.random.choice("ab"), (claim or self._claim()) != ANONYMOUS
        self._arrive(self._forged(victim, envelope.ANSWER, self._instance(victim), bytes(4), is_named))

    def open(self, claim=None, victim=None):
        """If it can read the Accept, it makes the first record, which is then the last in flight."""
        claim, victim = claim or self._claim(), victim or self.random.choice("ab")
        sender, is_named = self._instance(victim), claim != ANONYMOUS
        prologue = envelope.prologue(sender, self.robots[victim].instance)
        initiator = noise.Initiator(self.forger.fleet.psk, prologue, self._secret(), *self._disguise(claim))
        self._sides[initiator.message], known = claim, len(self.tape)
        self._arrive(packet := self._forged(victim, OPENS[is_named], sender, initiator.message, is_named))
        for reply in filter(None, map(self._greeting, self.tape[known:])):
            with suppress(noise.HandshakeError):
                if reply.kind in ACCEPTS:
                    cipher = Cipher(initiator.finish(reply.body)[1], self.forger.fleet)
                    self.flying.append(packet._replace(data=cipher.seal(envelope.BUNDLE)))

    def accept(self, claim=None):
        if opens := [packet for packet in self.tape if packet.data[1] in OPENS][-2:]:
            open = self._greeting(packet := self.random.choice(opens))
            is_named = open.kind == envelope.NAMED_OPEN
            claim = claim or (self._claim(named_share=1) if is_named else ANONYMOUS)
            static, introduction = self._disguise(claim)
            prologue = envelope.prologue(open.sender, open.to)
            responder = noise.Responder(self.forger.fleet.psk, prologue, open.body, static)
            self._sides[reply := responder.reply(self._secret(), introduction)[0]] = claim
            self._arrive(self._forged(packet.source, ACCEPTS[is_named], open.to, reply, is_named))

    def strip(self):
        """A true greeting goes on with a new stamp, which says that its sender has keys only if it must."""
        if greetings := [packet for packet in self.tape[-6:] if self._greeting(packet)]:
            packet = self.random.choice(greetings)
            kind, sender, *_, body = self._greeting(packet)
            self._arrive(self._forged(packet.target, kind, sender, body, kind >= envelope.NAMED_OPEN))

    def _claim(self, named_share=0.75):
        name, s = self.random.choice("abx"), self.random.choice("abx")
        claims = [posing("x"), posing(name), posing(name, s), homemade(self.random.choice("ab"))]
        return self.random.choice(claims) if self.random.random() < named_share else ANONYMOUS

    def _disguise(self, claim):
        """The static key and the introduction. Whichever public key it shows, the private one is x's."""
        if claim == ANONYMOUS:
            return None, b""
        _, s, (name, _, is_signed) = claim
        gates = {"x": self.forger.gate} | {name: robot.gate for name, robot in self.robots.items()}
        static = noise.KeyPair(gates["x"].secret)
        static.public = noise.KeyPair(gates[s].secret).public
        if is_signed:
            return static, gates[name].introduce()
        record = replace(gates["x"].members.invite.record, name=name, serial=99)
        return static, Introduction(name, record.serial, (b"life",), 0, record).to_bytes()

    def _instance(self, victim):
        return self.random.choice([self.robots[OTHER[victim]].instance, 1, 2**64 - 1])

    def _forged(self, victim, kind, sender, body, has_keys):
        stamp = next(self._stamps) | KNOWS_BUNDLES | HAS_KEYS * has_keys
        data = self.forger.packet(self.robots[victim], kind, sender, body, stamp)
        return Packet(self.random.choice([OTHER[victim], "x"]), victim, data)

    def _secret(self):
        return self.random.randbytes(noise.KEY_BYTES)
