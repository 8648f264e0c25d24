"""Both sides cut a file into the same blocks, and keep the same of those that they are given."""

import os
from collections import Counter
from random import Random

import pytest

from tests.stack.disk import BenchDisk
from tests.traces.driver import line
from tests.traces.files import driver, impl_vectors
from tines.core.files import tree, wire
from tines.robot.files.blob import Blob, Blocks
from tines.robot.files.cipher import crypt
from tines_reference import blocks, file_wire
from tines_reference.blocks import BLOCK, FAN, MAX_BLOCKS, MAX_SIZE
from tines_reference.wire import decode

EFFORT = int(os.environ.get("EFFORT", "1"))


def near_an_edge(random, unit, most):
    return max(0, min(most, unit * random.randint(0, most // unit) + random.choice([-1, 0, 1, 9999])))


@pytest.mark.oracle("reference")
def test_blocks_of_any_file_have_the_same_lengths_and_parents():
    random = Random(0)
    for _ in range(500 * EFFORT):
        size = near_an_edge(random, random.choice([BLOCK, FAN * BLOCK]), MAX_SIZE) or 1
        last = blocks.count(size) - 1
        for number in near_an_edge(random, FAN + 1, last), last:
            for command in line("count", size), line("block", size, number):
                assert impl_vectors.run_vector(command) == driver.run_vector(command), command
            assert all(number in tree.family(above, size) for above in tree.lineage(number))
        assert tree.data_number(size - 1) == last


@pytest.mark.oracle("reference")
def test_an_upload_in_any_chunks_gives_the_references_blocks_and_each_decrypts_alone():
    random = Random(0)
    for _ in range(10 * EFFORT):
        key, data = random.randbytes(32), random.randbytes(near_an_edge(random, BLOCK, 6 * BLOCK))
        blob, stored = impl_vectors.uploaded(key, data, chunk=BLOCK * random.randint(1, 3))
        ours = [stored.read(blob, number) for number in range(blob.all.bit_length())]
        assert ours == blocks.tree(blocks.crypt(key, data))
        plain = [crypt(key, at, ours[tree.data_number(at)]) for at in range(0, len(data), BLOCK)]
        assert plain == blocks.cut(data)


@pytest.mark.oracle("reference")
def test_both_keep_the_same_of_true_changed_and_misplaced_blocks():
    random, census = Random(0), Counter()
    for _ in range(30 * EFFORT):
        size = near_an_edge(random, BLOCK, 3 * BLOCK) or 1
        true = blocks.tree(random.randbytes(size))
        root, kept = blocks.root_of(true), {}
        stored, blob = Blocks(BenchDisk()), Blob("name", size, root, 0)
        for number in random.choices(range(len(true) + 1), k=30):
            meant = true[number % len(true)]
            block = random.choice([meant, meant, random.choice(true), meant[:-1], meant + b"\0", meant[::-1]])
            if checks := blocks.checks(size, root, kept, number, block):
                kept[number] = block
            assert impl_vectors.takes(stored, blob, number, block) == checks
        assert blob.has_all == blocks.is_whole(size, root, kept)
        census[blob.has_all] += 1
    assert census[True] and census[False]


def test_any_set_of_blocks_is_listed_in_frames_that_fit():
    random = Random(0)
    for _ in range(20 * EFFORT):
        span, mtu = random.choice([300, MAX_BLOCKS]), random.choice([85, 576, 1500])
        chosen, listed = {0, *random.sample(range(span), random.randrange(150)), span - 1}, []
        for runs in wire.in_frames(sum(1 << number for number in chosen), mtu):
            data = wire.encode(wire.Holds(bytes(16), bytes(16), MAX_BLOCKS, runs))
            assert len(data) <= mtu
            listed += (n for run in file_wire.ranges(decode(data, file_wire.fields)[1].runs) for n in run)
        assert listed == sorted(chosen)
