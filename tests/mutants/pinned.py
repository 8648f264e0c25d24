"""CI's sample: the first mutants of a campaign that a quick test killed, each pinned with that test.

It shows that they stay dead, and that the machinery works. It is no estimate of the score.
"""

import json

REFRESH = "Too few pinned mutants are left in the code. Pin new ones: tests/mutants/README.md says how."


def write(path, result, size, is_quick):
    rows = [row for row in result["mutants"] if row["status"] == "killed" and is_quick(row["killer"])]
    killers = {row["key"]: row["killer"] for row in rows[:size]}
    path.write_text(json.dumps({"format": 1, "seed": result["seed"], "killers": killers}, indent=1) + "\n")


def read(path):
    """The seed, and each key's killer."""
    pins = json.loads(path.read_text())
    return pins["seed"], pins["killers"]


def files(killers):
    return sorted({key.partition(":")[0] for key in killers})


def still_there(killers, population):
    """A mutant whose lines were edited is gone, which is no failure until half of them are."""
    found = [mutant for mutant in population if mutant.key in killers]
    if 2 * len(found) < len(killers):
        raise SystemExit(REFRESH)
    return found
