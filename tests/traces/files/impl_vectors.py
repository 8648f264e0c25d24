"""Runs the commands of these vectors on the implementation."""

from tests.identity.test_vectors import observation
from tests.stack.disk import BenchDisk
from tests.traces import impl_driver
from tests.traces.driver import line, octets
from tests.traces.files.driver import content, spell_letter
from tests.traces.spread.driver import yes
from tines import WireError
from tines.core.files import tree
from tines.core.files.manifest import manifest_of
from tines.robot.files.blob import Blob, Blocks
from tines.robot.files.upload import Upload
from tines.robot.identity.keys import Keys
from tines.robot.post.letter import read_letter
from tines.robot.post.sealing import Opener
from tines.robot.protocol import CHUNK

UNREADABLE = ["unreadable"]


def spelled(letter):
    if not (letter and letter.key):
        return UNREADABLE
    return spell_letter(letter.flags, letter.follows, letter.topic, letter.value, letter.key)


def uploaded(key, data, chunk=CHUNK):
    """Its blob, and what reads that."""
    disk, upload = BenchDisk(), Upload("name", "token", key, 0)
    for at in range(0, len(data), chunk):
        upload.write(disk, data[at : at + chunk])
    return upload.finish(disk), Blocks(disk)


def takes(blocks, blob, number, block):
    """A robot asks only for blocks that the file has, and tries one only once it holds the parent."""
    return bool(blob.all >> number & 1) and blob.can_prove(number) and blocks.put(blob, number, block)


def run_vector(command):
    match command.split(" "):
        case ["manifest", mail]:
            read = manifest_of(observation(mail))
            return [line("manifest", read.size, read.root, read.file)] if read else UNREADABLE
        case ["letter", text]:
            try:
                return spelled(read_letter(octets(text)))
            except WireError:
                return UNREADABLE
        case ["open", secret, mail]:
            return spelled(Opener(Keys(octets(secret)).mail_secret).open(observation(mail)))
        case ["sends", secret, _, mail]:  # Its HPKE takes no ephemeral key, so this compares the rest.
            letter = Opener(Keys(octets(secret)).mail_secret).open(observation(mail))
            read = manifest_of(observation(mail))
            return yes(uploaded(letter.key, content(read.size))[0].root == read.root)
        case ["tree", key, size]:
            blob, _ = uploaded(octets(key), content(int(size)))
            return [line("tree", blob.all.bit_count(), blob.root, blob.file)]
        case ["count", size]:
            return [line("count", tree.block_count(int(size)))]
        case ["block", size, "0"]:
            return [line("block", tree.length_of(tree.TOP, int(size)), None, None)]
        case ["block", size, number]:
            parent, at = tree.parent_of(int(number))
            return [line("block", tree.length_of(int(number), int(size)), parent, at // tree.HASH)]
        case ["checks", size, root, *given]:
            blocks, blob = Blocks(BenchDisk()), Blob("name", int(size), octets(root), 0)
            pairs = (word.split(":") for word in given)
            return yes([takes(blocks, blob, int(number), octets(data)) for number, data in pairs][-1])
    return impl_driver.run_vector(command)
