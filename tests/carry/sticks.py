"""Carrying on the test bench, with a stick that has FAT's limits and can be pulled out or filled."""

import errno
from copy import deepcopy

from tests.stack.fleet import Fleet
from tines.carry.folder import NoRoom
from tines.carry.swap import swap

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
NOTHING = {"facts": 0, "mail": 0, "receipts": 0, "files": 0, "file_bytes": 0}
AMISS = "overdue", "refused", "no_room", "damaged", "distrusted", "locked", "full", "read_only"


class FatStick:
    """Stands in for a `Folder`. It gives names in upper case, and has no rename.

    After `pulled_after` more changes it is pulled out, in the middle of the next. Of the names that came or
    went since the last `sync`, every other one is then as it was before.
    """

    path = "/stick"

    def __init__(self, capacity=2**30, cluster=4096, entries=65_536):
        self.files, self.capacity, self.cluster, self.entries = {}, capacity, cluster, entries
        self.is_writable, self.tells_free_space, self.pulled_after, self.written = True, True, None, 0
        self._unsynced = []

    def copy(self):
        return deepcopy(self)

    def used(self):
        return sum(self.room_for(len(data)) for data in self.files.values())

    def parcels(self):
        """In the order of writing. One of them has the robots' reports."""
        return [name for name in self.files if name.endswith(".DAT")]

    def indexes(self):
        return [name for name in self.files if name.endswith(".IDX")]

    def free_bytes(self):
        return self.capacity - self.used() if self.tells_free_space else 2**62

    def room_for(self, size):
        return -(-size // self.cluster) * self.cluster

    def names(self):
        return iter(list(self.files))

    def read(self, name, most):
        data = self.files[name.upper()]
        return data if len(data) <= most else None

    def write(self, name, data):
        name = name.upper()
        assert name not in self.files and len(data) < 2**32 and not set(name) & set('"*/:<>?\\|')
        entries = sum(1 - (-len(one) // 13) for one in (*self.files, name))
        if self.used() + self.room_for(len(data)) > self.capacity or entries > self.entries:
            raise NoRoom
        self._change(name, data)
        self.written += len(data)

    def remove(self, name):
        self._change(name.upper(), None)

    def sync(self):
        self._change(None, None)
        self._unsynced.clear()

    def _change(self, name, data):
        assert self.is_writable
        if self.pulled_after == 0:
            for other, before in self._unsynced[::2]:
                self._set(other, before)
            if data:
                self._set(name, data[: len(data) // 2])
            self.pulled_after, self._unsynced = None, []
            raise OSError(errno.EIO, "Input/output error")
        if self.pulled_after:
            self.pulled_after -= 1
        if name:
            self._unsynced.append((name, self.files.get(name)))
            self._set(name, data)

    def _set(self, name, data):
        if data is None:
            self.files.pop(name, None)
        else:
            self.files[name] = data


def sites(*names, **options):
    """Robots that never meet, and leave their mail in the inbox."""
    fleet = Fleet(*names or ("base", "rover"), calls={}, **options)
    for station in fleet:
        station.reads_mail = False
    return fleet


def carry(station, stick):
    return swap(lambda requests: station.ask(*requests), stick)


def moved(report, way):
    return {name: count for name, count in report[way].items() if count}


def amiss(report):
    return {name: report[name] for name in AMISS if report[name]}


def inbox(station):
    return [mail["value"] for mail in station.pages("inbox")]


def outcome(station, id):
    return station.call("message", id=id)["outcome"]


def put_many(station, prefix, count, value="v"):
    station.ask(*({"op": "put", "topic": f"{prefix}/{n}", "value": value} for n in range(count)))
