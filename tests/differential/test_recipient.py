"""A real robot hands out what the reference's recipient does, as late, and marks it alike."""

import os
from collections import Counter
from contextlib import closing
from random import Random

import pytest

from tests.differential.recipient import RobotDriver
from tests.traces.driver import replay
from tests.traces.spread.driver import FOLDER, Name, ScenarioDriver, name_of
from tines.robot.inbox.desk import Inbox
from tines.robot.inbox.order import Order
from tines.robot.inbox.queue import Queue

SEEDS = range(3 * int(os.environ.get("EFFORT", "1")))
TICK = 20_000
"""Waits are whole ticks and no deadline is within 5 s of one, so the time that commands take cannot tell."""


def written(random, letters):
    """One sender's `mail` and `cancel` commands, in the order of writing. It restarts for each letter."""
    live = {"pump": [], "door": []}
    for letter in letters:
        for number in range(1, random.randint(3, 7)):
            name, topic = f"{letter}{number}", random.choice(["pump", "pump", "door"])
            age, left = TICK * random.randrange(2), TICK // 2 + TICK * random.choice([0, 1, 4, 9, 99, 99])
            words = [f"age={age}", f"lifetime={age + left}"]
            if live[topic] and random.random() < 0.9:
                words += [f"follows={live[topic][-1]}", f"life={8000 + TICK * random.choice([0, 2, 99, 99])}"]
            words += [word for word, odds in [("urgent", 0.2), ("replaces", 0.1)] if random.random() < odds]
            yield " ".join(["mail", name, topic, *words])
            if "replaces" in words and live[topic]:
                yield " ".join(["cancel", *live[topic]])
                live[topic].clear()
            live[topic].append(name)
            if random.random() < 0.2:
                yield f"cancel {live[topic].pop(random.randrange(len(live[topic])))}"


def story(random, recipient):
    """What they wrote comes in any order, twice or never, among everything else that may happen."""
    post = [*enumerate(written(random, "abc")), *enumerate(written(random, "x"))]
    post = [item for item in post for _ in range(random.choice([0, 1, 1, 1, 1, 1, 1, 2]))]
    disorder = random.choice([3, 8, 30])
    for _, command in sorted(post, key=lambda item: item[0] + disorder * random.random()):
        yield command
        if random.random() < 0.3:
            yield "inbox"
        if recipient.seen and random.random() < 0.2:
            yield f"done {name_of(random.choice(sorted(recipient.seen)))}"
        if random.random() < 0.08:
            yield from ["inbox", "restart"]  # What nobody was handed, it need not be sure of after a restart.
        if random.random() < 0.2:
            yield from ["marks", f"wait {TICK * random.randint(1, 2)}"]
    yield from ["inbox", f"wait {5 * TICK}", "inbox", "marks"]


def comparable(command, output, recipient):
    """The page does not order different topics that are passed at one moment."""
    if command != "inbox":
        return output
    messages = [recipient.messages.get(Name.of(text.split()[0]).key) for text in output]
    assert all(messages), f"it shows mail that was cancelled before it came: {output}"
    rows = [(message.key.sender, message.topic, text) for message, text in zip(messages, output, strict=True)]
    return [message.urgent for message in messages], sorted(rows, key=lambda row: row[:2])


def keep_step(seed, census):
    reference, told = ScenarioDriver(), []
    with closing(RobotDriver(long=seed % 3 == 2)) as robot:
        for driver in reference, robot:
            driver.run("scenario")
        for command in story(Random(seed), reference.recipient):
            told.append(command)
            expected, output = reference.run(command), robot.run(command)
            same = [comparable(command, it, reference.recipient) for it in (expected, output)]
            assert same[0] == same[1], "\n".join([f"seed {seed}:", *told, f"{output}, not {expected}"])
            census.update(text.partition(" ")[2] for text in output)
            census[command] += 1


@pytest.mark.parametrize("long", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.oracle("reference")
def test_a_robot_replays_the_scenarios(long):
    with closing(RobotDriver(long)) as robot:
        replay(FOLDER / "order.scenarios", robot.run)


@pytest.mark.oracle("reference")
def test_a_robot_keeps_step_with_the_reference():
    census = Counter()
    for seed in SEEDS:
        keep_step(seed, census)
    assert all(
        census[it] for it in ("late", "delivered", "done", "cancelled", "unread", "withdrawn", "restart")
    )


@pytest.mark.slow
@pytest.mark.parametrize("bug", [(Inbox, "is_late"), (Order, "wait_for"), (Queue, "may_have_been_handed")])
@pytest.mark.planted("reference")
def test_a_planted_bug_is_caught(bug, monkeypatch):
    monkeypatch.setattr(*bug, lambda *_: False)
    with pytest.raises(AssertionError, match=r"seed \d+:"):
        test_a_robot_keeps_step_with_the_reference()
