"""Sealers with real gates, and a removed robot that makes greetings in others' names."""

from dataclasses import replace
from random import Random

from tests.links.medium import KEY, Packet
from tines.links.sealed import envelope, noise
from tines.links.sealed.envelope import FleetKeys, Greeting
from tines.robot.identity.authority import Authority
from tines.robot.identity.gate import RosterGate
from tines.robot.identity.life import Life
from tines.robot.identity.sightings import Sightings
from tines.robot.invite import Fleet
from tines.robot.machine import Machine
from tines.robot.members import Members

NAMED = envelope.KNOWS_BUNDLES | envelope.HAS_KEYS
TOP_STAMP = 2**64 - 1


class Card:
    """As much of a store and of a machine as a gate needs."""

    keys_of, verifies = Machine.keys_of, Machine.verifies

    def __init__(self, medium):
        self.notes, self.medium = {}, medium
        self.note, self.set_note = self.notes.get, self.notes.__setitem__

    def note_keys(self, prefix):
        return [key for key in self.notes if key.startswith(prefix)]

    def know_boards(self, *_, **__):
        pass

    def now(self):
        return self.medium.now

    def random_bits(self, count):
        return self.medium.random.getrandbits(count)


class Barn:
    """A fleet's folder. `twins` has each robot that has found evidence, with the name that it is against."""

    def __init__(self, medium, names=("a", "b", "c", "thief"), is_new=True, seed=0):
        self.medium, self.random_bytes = medium, Random(seed).randbytes
        fleet = replace(Fleet.found("barn", names, self.random_bytes), id=bytes(range(16)), key=KEY)
        self.authority = Authority.over(fleet, self.random_bytes, {}, is_new=is_new)
        self.twins = set()

    def id(self, name):
        return self.authority.fleet.node_id(name)

    def add(self, name):
        self.authority = self.authority.with_robots([name], self.random_bytes, 0)

    def remove(self, name):
        """Returns the record that says so."""
        self.authority = self.authority.without([name], 0)
        return self.authority.roster.removal(self.id(name))

    def gate(self, name, invite=None, card=None):
        card = card or Card(self.medium)
        members = Members(invite or self.authority.invite(name), card, card)
        life = Life(card, card, may_be_a_copy=False)
        life.begin()
        sightings = Sightings(card, card.now, lambda twin, _: self.twins.add((name, twin)))
        gate = RosterGate(members, members.keys, life, sightings)
        gate.members = members
        return gate

    def start(self, name, calls=(), place=None, **options):
        gate = self.gate(name, **options)
        robot = self.medium.start(place or name, calls, gate=gate)
        robot.gate, robot.instance = gate, robot.sealer._greetings.instance
        return robot


class Forger:
    """It has the fleet key, the keys of `gate`, and every member's public ones. It can send from anywhere."""

    def __init__(self, medium, gate):
        self.medium, self.gate, self.fleet = medium, gate, FleetKeys(KEY)

    def packet(self, victim, kind, sender, body=bytes(4), stamp=TOP_STAMP, round_trip_ms=0):
        """A greeting that `victim` takes for fresh."""
        greetings = victim.sealer._greetings
        echo = greetings._stamp_at(self.medium.now - round_trip_ms)
        return self.fleet.write(Greeting(kind, sender, stamp, greetings.instance, echo, body))

    def send(self, victim, *greeting, source="x", **fields):
        self.medium.deliver(Packet(source, victim.place, self.packet(victim, *greeting, **fields)))

    def open(self, victim, sender, posing_as=None, introduction=None):
        """The body of a Named Open. It needs no private key."""
        gate = posing_as or self.gate
        static = noise.KeyPair(self.gate.secret)
        static.public = noise.KeyPair(gate.secret).public
        prologue = envelope.prologue(sender, victim.sealer._greetings.instance)
        payload = gate.introduce() if introduction is None else introduction
        return noise.Initiator(self.fleet.psk, prologue, self._secret(), static, payload).message

    def accept(self, packet, introduction=None):
        """The body of a Named Accept, with its own keys, of the Named Open in a packet."""
        open = self.fleet.read(packet)
        prologue, static = envelope.prologue(open.sender, open.to), noise.KeyPair(self.gate.secret)
        payload = self.gate.introduce() if introduction is None else introduction
        return noise.Responder(self.fleet.psk, prologue, open.body, static).reply(self._secret(), payload)[0]

    def _secret(self):
        return self.medium.random.randbytes(32)
