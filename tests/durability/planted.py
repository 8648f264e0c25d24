"""`tines` with bugs in it, to show that the checkers find them: `planted.py BUG,BUG ARGUMENTS...`."""

import os
import sys
import time
from pathlib import Path

from tines import Store
from tines.cli import main
from tines.core.slip import Mark
from tines.robot.handlers import Handlers
from tines.robot.sent.requests import SentRequests
from tines.robot.sent.word import Word
from tines.service.machine import HomeMachine
from tines.service.server import Server
from tines.stores.database import Database
from tines.stores.sqlite import SqliteStore

BUGS = {}
HOARD = {}


def command(*bugs):
    return [sys.executable, __file__, ",".join(bugs)]


def replaces(owner, name):
    """The bug takes the place of `owner.name`, and is given the real one first."""

    def register(bug):
        def plant():
            real = getattr(owner, name)
            setattr(owner, name, lambda *args, **more: bug(real, *args, **more))

        BUGS[bug.__name__] = plant

    return register


@replaces(Database, "one")
def unsynced_commits(one, database, sql, *values):
    return one(database, sql.replace("synchronous = FULL", "synchronous = OFF"), *values)


@replaces(os, "fsync")
def unsynced_renames(fsync, descriptor):
    if not Path(f"/proc/self/fd/{descriptor}").is_dir():
        fsync(descriptor)


@replaces(HomeMachine, "copy_stamp")
def unnoticed_rollback(_copy_stamp, _machine):
    return 0


@replaces(Handlers, "_done")
def forgotten_done(_done, _handlers, request):
    return {"id": request["id"]}


@replaces(SentRequests, "_send")
def lifetime_in_seconds(send, handlers, request):
    return send(handlers, request | {"lifetime_ms": request["lifetime_ms"] * 1000})


@replaces(SentRequests, "_send")
def doubled_send(send, handlers, request):
    """The copy expires before any program can see it."""
    if "upload" not in request:
        send(handlers, request | {"lifetime_ms": 1, "token": ""})
    return send(handlers, request)


@replaces(Word, "give")
def hopeful_sender(give, word, entry, mark):
    return give(word, entry, Mark.DONE if mark and entry.id[1] % 2 else mark)


@replaces(SentRequests, "_send_one")
def dropped_mail(send_one, handlers, *request):
    sent = send_one(handlers, *request)
    if "id" in sent and (id := bytes.fromhex(sent["id"]))[0] % 2:
        handlers._robot.quotas.close_mail(id)
    return sent


@replaces(SqliteStore, "insert")
def skipped_inserts(insert, store, obs, *rest, **more):
    """Never a store's first message: with no serial to go by, its sender would crash instead."""
    is_skipped = (obs.id[0] + os.getpid()) % 3 == 0 and (obs.dest is None or store.counts().mail_records > 0)
    return is_skipped or insert(store, obs, *rest, **more)


@replaces(SqliteStore, "_insert_facts")
def one_by_one(insert_facts, store, facts, encodings, now):
    """A Pack's facts go round `insert`, and so round a bug that is planted there."""
    return Store._insert_facts(store, facts, encodings, now)


@replaces(Server, "serve")
def leak(serve, server):
    if (second := int(time.monotonic())) not in HOARD:
        HOARD[second] = os.urandom(2_000_000)
    return serve(server)


if __name__ == "__main__":
    for name in sys.argv.pop(1).split(","):
        BUGS[name]()
    main(prog_name="tines")
