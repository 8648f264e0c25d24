"""Which of a mutant's tests run, and in what order: the likeliest killers for their cost come first."""

import json
from collections import Counter
from math import prod
from threading import Lock

COLLECTING_CPU = 0.04  # for each file
BEST_GUESSES = 25


def cost(test):
    """In seconds of CPU. A test in real time also waits, and a kill by one takes longer to confirm."""
    return test.cpu + 0.01 + (0.5 if test.is_real_time else 0)


class Killers:
    """Which test killed each mutant, in any campaign so far. It will probably kill the neighbours too."""

    def __init__(self, path):
        self.path, self.lock = path, Lock()
        self.by_key = json.loads(path.read_text()) if path.exists() else {}

    def add(self, mutant, test):
        with self.lock:
            self.by_key = self.by_key | {mutant.key: test}
            self.path.with_suffix(".new").write_text(json.dumps(self.by_key))
            self.path.with_suffix(".new").replace(self.path)

    def boosts(self, mutant):
        nearer = {f"{mutant.file}:": 3, f"{mutant.file}:{mutant.function}:": 10, mutant.key: 1e9}
        return {
            t: boost for start, boost in nearer.items() for k, t in self.by_key.items() if k.startswith(start)
        }


def likeliest_first(nearness, boosts):
    """A test is worth less once others have passed that are of its function or file, or take its route."""
    worth = {
        test.name: near * boosts.get(test.name, 1) / (cost(test) + 0.05) ** 0.6 for test, near, _ in nearness
    }
    passed = Counter()
    for test, _, route in sorted(nearness, key=lambda near: -worth[near.test.name]):
        kin = test.name.partition("[")[0], test.file, route
        passed.update(kin)
        worth[test.name] /= prod(passed[one] ** 0.5 for one in kin)
    tests = sorted((near.test for near in nearness), key=lambda test: -worth[test.name])
    # Past the best guesses, one test is about as likely as another. Those of single parts cost least.
    return tests[:BEST_GUESSES] + sorted(tests[BEST_GUESSES:], key=lambda test: not _is_quick_unit(test))


def _is_quick_unit(test):
    return test.file.startswith("tests/units/") and not test.is_real_time


def within(cap, tests):
    files = set()
    for test in tests:
        price = cost(test) + COLLECTING_CPU * (test.file not in files)
        if price <= cap:
            cap -= price
            files.add(test.file)
            yield test
