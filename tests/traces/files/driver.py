"""Runs the commands of these vectors on the reference (see ../README.md)."""

from pathlib import Path

from tests.traces import reference_driver
from tests.traces.driver import line, octets
from tests.traces.identity.driver import observation_of
from tests.traces.spread.driver import yes
from tines_reference import blocks, hpke, manifest
from tines_reference.rules import Malformed
from tines_reference.signatures import private_key

FOLDER = Path(__file__).parent


def content(size):
    """The file of that size that the vectors use."""
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def spell_letter(flags, follows, topic, name, key):
    return [line("letter", flags, *(follows or [None] * 3), topic, name, key)]


def sends(key, ikm, mail):
    (label, size, *_), letter = manifest.read_manifest(mail), manifest.read(key, mail)
    fields = mail.observer, mail.seq, mail.dest, label, letter, content(size), hpke.public_key_of(key), ikm
    return manifest.write(*fields)[0] == mail


def run_vector(command):
    try:
        match command.split(" "):
            case ["manifest", mail]:
                read = manifest.read_manifest(observation_of(mail))
                return [line("manifest", read.size, read.root, read.file)]
            case ["letter", text]:
                return spell_letter(*manifest.read_letter(octets(text)))
            case ["open", secret, mail]:
                return spell_letter(*manifest.read(private_key(octets(secret), "mail"), observation_of(mail)))
            case ["sends", secret, ikm, mail]:
                return yes(sends(private_key(octets(secret), "mail"), octets(ikm), observation_of(mail)))
            case ["tree", key, size]:
                tree = blocks.tree(blocks.crypt(octets(key), content(int(size))))
                root = blocks.root_of(tree)
                assert blocks.is_whole(int(size), root, dict(enumerate(tree)))
                return [line("tree", len(tree), root, blocks.name_of(int(size), root))]
            case ["count", size]:
                return [line("count", blocks.count(int(size)))]
            case ["block", size, number]:
                parent = blocks.parent(int(number)) if int(number) else [None] * 2
                return [line("block", blocks.length(int(size), int(number)), *parent)]
            case ["checks", size, root, *given]:
                kept = {}
                for number, data in (word.split(":") for word in given):
                    if passes := blocks.checks(int(size), octets(root), kept, int(number), octets(data)):
                        kept[int(number)] = octets(data)
                return yes(passes)
    except Malformed:
        return ["unreadable"]
    return reference_driver.run_vector(command)
