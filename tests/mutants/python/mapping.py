"""Makes the map of which tests reach which places. Only new or changed tests are run for it.

An old map can cost a kill, but cannot invent one.
"""

import json
from contextlib import closing
from hashlib import sha256

from tests.mutants.python.places import add_probes
from tests.mutants.python.runner import Runner
from tests.mutants.sandbox import ROOT, copy_tree, fingerprint

OTHER_AREAS = (
    *("api", "evidence", "model", "mutants", "proofs", "reference"),  # These test something else,
    *("board", "firmware", "keyed_mail", "packaging", "release", "ros2"),  # these need a build or a tool,
    *("endurance", "soak", "ties"),  # and these take too long to be tried for each mutant.
)
# The system tests that alone reach some code, and need no more than the sandbox has.
SYSTEM_TESTS = ("tests/links/", "tests/service/", "tests/durability/test_full_disk.py")
CPU_LIMIT, WALL_LIMIT = 12, 240


def test_files(tree):
    paths = (path.relative_to(tree) for path in (tree / "tests").rglob("test_*.py"))
    return sorted(str(path) for path in paths if path.parts[1] not in OTHER_AREAS)


def record_path(folder, file):
    return folder / f"{file.removeprefix('tests/').replace('/', '.')}.json"


def read_record(folder, file):
    path = record_path(folder, file)
    return json.loads(path.read_text()) if path.exists() else {"fingerprint": None, "tests": {}}


def _is_wanted(test, marks):
    """TLC is not in the sandbox."""
    is_apt = "planted" not in marks and "_tlc_" not in test
    return is_apt and ("system" not in marks or test.startswith(SYSTEM_TESTS))


def _measure(runner, tests, record, layout):
    """A test that ends its process is noted as it last stood, and the rest go on in another."""
    results = {}
    while left := [test for test in tests if test not in results]:
        replies, _ = runner.ask(map=[(test, CPU_LIMIT, WALL_LIMIT) for test in left])
        results[left[0]] = {"outcome": "failed"}
        for reply in replies:
            if "on_import" in reply:
                record["on_import"] = reply["on_import"], layout
            else:
                results[reply.pop("test")] = reply
    return results


def _update_file(runner, folder, file, layout):
    record = read_record(folder, file)
    listed = {t["test"]: t["source"] for t in runner.ask(list=file)[0] if _is_wanted(t["test"], t["marks"])}
    tests = {name: test for name, test in record["tests"].items() if listed.get(name) == test["source"]}
    results = _measure(runner, [name for name in listed if name not in tests], record, layout)
    # A busy machine can fail a test of real processes.
    results |= _measure(
        runner, [name for name in results if results[name]["outcome"] == "failed"], record, layout
    )
    tests |= {name: result | {"source": listed[name], "layout": layout} for name, result in results.items()}
    record |= {"fingerprint": fingerprint([runner.copy / file]), "tests": tests}
    record_path(folder, file).write_text(json.dumps(record))
    print(f"mapped {len(results):3} tests of {file}; {runner.cpu:.0f} s of CPU so far", flush=True)


def update(folder, copy, files):
    stale = [file for file in files if read_record(folder, file)["fingerprint"] != fingerprint([ROOT / file])]
    if not stale:
        return
    layout = json.dumps(add_probes(copy_tree(copy)))
    name = f"layout-{sha256(layout.encode()).hexdigest()[:12]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(layout)
    with closing(Runner(copy)) as runner:
        for file in stale:
            _update_file(runner, folder, file, name)
