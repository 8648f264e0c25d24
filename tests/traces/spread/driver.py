"""Runs the commands of these vectors and scenarios on the reference (see ../README.md)."""

from pathlib import Path
from typing import NamedTuple

from tests.traces import reference_driver
from tests.traces.driver import line, number, octets
from tests.traces.identity.driver import FLEET, observation_of
from tines_reference import records, slips, spread_rules, spread_wire, wire
from tines_reference.envelope import Follows
from tines_reference.recipient import Key, Message, Recipient
from tines_reference.roster import Roster
from tines_reference.rules import State
from tines_reference.slips import read_slip
from tines_reference.spread_rules import Copy, Peer
from tines_reference.sync_features import read_notice

FOLDER = Path(__file__).parent
HOUR = 3_600_000


def yes(holds):
    return ["yes" if holds else "no"]


def spell_slip(slip):
    if slip is None:
        return ["no slip"]
    marks = [f"{number}:{mark.value}" for number, mark in slip.marks.items()]
    return [line("slip", slip.part, slip.board, slip.stream, slip.page, *marks)]


def state_of(word):
    return None if word == "-" else State(word)


def copy_of(state, words):
    return Copy(state_of(state), *(field.replace("_", "-") in words for field in Copy._fields[1:]))


def run_vector(command):
    match command.split(" "):
        case ["notice", data]:
            notice = read_notice(wire.decode(octets(data), spread_wire.fields)[1])
            return [line("notice", *map(int, notice)) if notice else "no notice"]
        case ["name", data]:
            return [line("name", spread_wire.name_of(octets(data)))]
        case ["lot", count, *ids]:
            return [line("print", spread_wire.print_of(list(map(octets, ids)), int(count)))]
        case ["wait", seconds]:
            return [line("wait", spread_wire.wait_of(number(seconds)))]
        case ["slip", slip]:
            return spell_slip(read_slip(observation_of(slip)))
        case ["covers", slip, mail]:
            return yes(slips.covers(read_slip(observation_of(slip)), observation_of(mail)))
        case ["replaces", new, old]:
            return yes(slips.replaces(*(read_slip(observation_of(slip)) for slip in (new, old))))
        case ["trusts", slip, *carried]:
            heard = frozenset(records.read_carried(FLEET, octets(record)) for record in carried)
            return yes(slips.is_trusted(Roster(FLEET, heard), observation_of(slip)))
        case ["rises", old, new]:
            return yes(slips.may_rise(slips.Mark(int(old)), slips.Mark(int(new))))
        case ["verdicts", state, flags, *words]:
            copy = copy_of(state, words)
            allowed = spread_rules.verdicts(copy, int(flags), "no-carry" not in words, "further" not in words)
            return [line("verdicts", *(verdict.name.lower() for verdict in sorted(allowed)))]
        case ["arrived", state, *words]:
            after = spread_rules.after_arrived(copy_of(state, words), "label" in words)
            return [line("state", after and after.value)]
        case ["gives", state, *words]:
            peer = Peer("feature" in words, "no-carry" not in words, "recipient" in words, "keeper" in words)
            ways = {"obs": spread_rules.may_send_obs, "spare": spread_rules.may_send_spare}
            return [line("gives", *(way for way, may in ways.items() if may(state_of(state), peer)))]
    return reference_driver.run_vector(command)


class Name(NamedTuple):
    """A message as a scenario names it, such as `a3`."""

    letter: str
    number: int

    @classmethod
    def of(cls, word):
        return cls(word[0], int(word[1:]))

    @property
    def key(self):
        return Key(b"second" if self.letter >= "x" else b"first", self.letter.encode() * 8, self.number)


def name_of(key):
    return f"{chr(key.stream[0])}{key.number}"


def message_of(name, topic, *words):
    """The message of a `mail` command."""
    given = dict(word.partition("=")[::2] for word in words)
    key, follows = Name.of(name).key, None
    if "follows" in given:
        follows = Follows(*Name.of(given["follows"]).key[1:], int(given.get("life", HOUR)))
    age, lifetime = int(given.get("age", 0)), int(given.get("lifetime", HOUR))
    flags = "urgent" in given, "replaces" in given
    return Message(key, topic.encode(), key.stream[0], age, lifetime, follows, *flags)


class ScenarioDriver:
    """The reference's recipient."""

    def run(self, command):
        match command.split(" "):
            case ["scenario", *_]:
                self.recipient = Recipient()
            case ["mail", *words]:
                self.recipient.arrive(message_of(*words))
            case ["cancel", *names]:
                self.recipient.cancel(Name.of(name).key for name in names)
            case ["lapse", *names]:
                self.recipient.lapse(Name.of(name).key for name in names)
            case ["wait", ms]:
                self.recipient.advance(self.recipient.now + int(ms))
            case ["restart"]:
                self.recipient.restart(self.recipient.now)
            case ["done", name]:
                self.recipient.done(Name.of(name).key)
            case ["inbox"]:
                return [name_of(key) + " late" * late for key, late in self.recipient.read()]
            case ["marks"]:
                marks = sorted(self.recipient.marks.items())
                return [f"{name_of(key)} {mark.name.lower()}" for key, mark in marks]
            case _:
                assert command == "format 1"
        return []
