"""What a robot on the bench holds, in memory and on disk: in all, and by who holds it."""

import gc
import re
import sys
from collections import Counter, deque
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

MEMORY, STORE, STORE_AND_WAL, BLOCKS = TOTALS = (
    "bytes of memory",
    "bytes of store",
    "bytes of store and WAL",
    "bytes of blocks",
)
_CONTAINERS = (dict, list, set, frozenset, tuple, deque)
_LEAVES = {bytes, bytearray, str, int, float, bool, type(None)}
_CODE = (type, ModuleType, CodeType, BuiltinFunctionType)
_BYTES_PER_ENTRY = 128  # So that a buffer which grows counts too, and a number with a digit more does not.


def of_robot(station):
    machine, db = station.machine, station.store._db
    bench = station, machine, machine.disk, machine.log, machine.random
    counts = in_memory([("Robot", station.robot)], outside=bench)
    counts[STORE] = db.pragma("page_count") * db.pragma("page_size")
    counts[STORE_AND_WAL] = sum(path.stat().st_size for path in station.folder.iterdir())
    counts[BLOCKS], counts["files of blocks"] = machine.disk.used, len(machine.disk.files)
    for (table,) in list(db.rows("SELECT name FROM sqlite_master WHERE type = 'table'")):
        counts[f"rows of {table}"] = db.one(f"SELECT count(*) FROM {table}")[0]
    for key, value in db.rows("SELECT key, value FROM meta"):
        kind = re.sub(r"/[0-9a-f]{2,}(?![a-z]).*|/\d+$", "/*", key.removeprefix("service/1/"))
        counts[f"notes {kind}"] += 1
        counts[f"items in notes {kind}"] += value.count(b",") + len(value) // _BYTES_PER_ENTRY
    return counts


def of_modules():
    """The globals and class attributes of tines, which all the robots of a bench share."""
    spaces = [(name, one) for name, one in sys.modules.items() if name.partition(".")[0] == "tines"]
    spaces += [
        (one.__name__, one)
        for name, module in spaces
        for one in vars(module).values()
        if isinstance(one, type) and one.__module__ == name
    ]
    roots = [
        (f"{name}.{key}", value)
        for name, space in spaces
        for key, value in vars(space).items()
        if not key.startswith("__") and not _is_bounded_cache(value)
    ]
    return in_memory(roots, outside=[vars(module) for module in sys.modules.values() if module])


def _is_bounded_cache(value):
    return hasattr(value, "cache_parameters") and value.cache_parameters()["maxsize"] is not None


def in_memory(roots, outside):
    """All that `roots` reach. What a container holds counts for the nearest attribute above it."""
    counts, seen, queue = Counter(), set(map(id, outside)), deque(roots)
    while queue:
        owner, thing = queue.popleft()
        if id(thing) in seen or isinstance(thing, _CODE):
            continue
        seen.add(id(thing))
        counts[MEMORY] += (size := sys.getsizeof(thing))
        if type(thing) in _LEAVES:
            if size >= _BYTES_PER_ENTRY:
                counts[f"entries in {owner}"] += size // _BYTES_PER_ENTRY
        elif isinstance(thing, _CONTAINERS):
            counts[f"entries in {owner}"] += len(thing)
            # A tuple inside an iterator may have empty slots, and iterating over those crashes Python.
            items = [*thing, *thing.values()] if isinstance(thing, dict) else gc.get_referents(thing)
            queue += ((owner, item) for item in items)
        elif type(thing).__module__.startswith(("tines.", "tests.")):
            counts[f"instances of {type(thing).__name__}"] += 1
            queue += _attributes(thing)
        elif isinstance(thing, FunctionType):
            queue += (owner, thing.__closure__), (owner, thing.__defaults__)
        else:
            queue += ((owner, item) for item in gc.get_referents(thing))
    return counts


def _attributes(thing):
    kind = type(thing)
    slots = (name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))
    values = {name: getattr(thing, name, None) for name in slots} | getattr(thing, "__dict__", {})
    return [(f"{kind.__name__}.{name}", value) for name, value in values.items()]
