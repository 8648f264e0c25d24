"""Opens a flash image that is in a file, and makes the one in fixtures/."""

import json

from behaviour import A, B, C, Pipe, durable, talk
from ram_flash import RamFlash

import tines


def save(flash, path):
    with open(path, "wb") as file:
        for block in range(flash.count):
            file.write(flash.blocks.get(block, b"\xff" * flash.size))


def make(path):
    """A second boot's log, with records in every state, an entry across sectors, and an unflushed end."""
    flash = RamFlash(8, 1024)
    durable(A, flash, Pipe(), program_size=8).observe_to(A, b"task", b"inspect door/3", 10**9, 0)
    node = durable(A, flash, Pipe(), program_size=8)
    node.observe_to(C, b"task", b"handed on", 10**9, 100)
    talk((node, durable(B, RamFlash(), Pipe(node.transport))), 100, 1)
    node.observe(b"door/3", b"open", 2000)
    node.observe(b"door/3", b"closed" * 100, 3000, observed_at=12345)
    node.trim(tines.TrimPolicy(keep_per_topic=1), 3000)
    node.done(node.observe_to(A, b"task", b"finished", 10**9, 4000), 4000)
    node.observe_to(C, b"task", b"still carried", 10**9, 5000)
    node.observe(b"door/4", b"never flushed", 6000)
    save(flash, path)


def show(path, sector_size, program_size, records):
    with open(path, "rb") as file:
        data = file.read()
    flash = RamFlash(len(data) // sector_size, sector_size)
    flash.blocks = {n: bytearray(data[n * sector_size : (n + 1) * sector_size]) for n in range(flash.count)}
    try:
        node = durable(A, flash, Pipe(), program_size=program_size, records=records)
        states = {record.id.hex(): record.state for record in node.store.mail_records(0)}
        bodies = [node.store.get(id, 0).to_bytes().hex() for id in node.store.ids()]
        print(json.dumps({"first_seq": node.next_seq, "states": states, "bodies": bodies}))
    except (tines.StoreError, ValueError) as error:
        print(json.dumps({"refused": f"{type(error).__name__}: {error}"}))
    save(flash, path)
