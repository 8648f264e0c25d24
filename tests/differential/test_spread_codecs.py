"""Both sides read alike the vectors for feature 4 and for slips, with a few bytes changed."""

import os
from collections import Counter
from random import Random

import pytest

from tests.traces.driver import line, octets, read
from tests.traces.impl_driver import without_indexes
from tests.traces.spread import impl_vectors
from tests.traces.spread.driver import FOLDER, run_vector
from tines_reference import wire

TRIES = 1000 * int(os.environ.get("EFFORT", "1"))


def changed(random, data):
    for _ in range(random.randint(1, 2)):
        place = random.randrange(min(len(data), 70) + 1)
        patch = [random.choice([0, 1, 2, 16, 128, random.randrange(256)]) for _ in range(random.randrange(3))]
        data = data[:place] + bytes(patch) + data[place + random.choice([len(patch), 0, 1]) :]
    return data


def changed_slip(random, data):
    slip = wire.decode_observation(data)
    slip = slip._replace(payload=changed(random, slip.payload))
    return slip.head() + slip.rest()


@pytest.mark.parametrize(
    ("file", "name", "change", "kinds"),
    [
        ("frames", "decode", changed, "lots tender choice room spare sparefrag arrived malformed"),
        ("slips", "slip", changed_slip, "slip no"),
    ],
)
@pytest.mark.oracle("reference")
def test_codecs_agree(file, name, change, kinds):
    commands = [command.split(" ") for _, command, _ in read(FOLDER / f"{file}.vectors")]
    samples = [octets(words[1]) for words in commands if words[0] == name]
    sound = [data for data in samples if run_vector(line(name, data)) not in (["malformed"], ["no slip"])]
    random, census = Random(0), Counter()
    for _ in range(TRIES):
        command = line(name, change(random, random.choice(random.choice([sound, sound, samples]))))
        output = run_vector(command)
        assert impl_vectors.run_vector(command) == without_indexes(output), command
        census[output[0].split(" ")[0]] += 1
    assert all(census[kind] for kind in kinds.split())
