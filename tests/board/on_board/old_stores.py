"""Stores as 1.0's own MicroPython module left them: gone round their ring, and then filled.

`make` ran once, under 1.0, and wrote fixtures/micropython-1.0. Never run it again.
"""

import json

from chips import RewritingFlash

import tines

ME, OTHER = b"A" * 16, b"B" * 16


def contents(store):
    node = tines.Node(ME, store.first_seq, store, tines.Transport())
    bodies = sorted(store.get(id, 0).to_bytes().hex() for id in store.ids())
    return node, {"bodies": bodies, "mail": [[one.id.hex(), one.state] for one in store.mail_records(0)]}


def fill(store):
    node = contents(store)[0]
    for count in range(60):
        node.trim(tines.TrimPolicy(max_facts=2), 0)
        node.observe(b"reading", bytes([count]) * 150, 0)
        node.flush(0)
    node.done(node.observe_to(ME, b"task", b"finished", 10**9, 0), 0)
    try:
        while True:
            node.observe_to(OTHER if node.next_seq % 2 else ME, b"task", b"waiting" * 20, 10**9, 0)
    except tines.StoreFull:
        node.flush(0)


def internal_flash(image=None):
    flash = RewritingFlash(size=8192, sector_size=8192)
    flash.chip[:] = image or flash.chip
    return flash


def make(folder):
    flash = internal_flash()
    fill(tines.FileStore(folder + "/store", size=16384))
    fill(tines.FlashStore(flash, program_size=16))
    with open(folder + "/internal-flash.img", "wb") as file:
        file.write(flash.chip)


def show(folder, **options):
    with open(folder + "/internal-flash.img", "rb") as file:
        flash = internal_flash(file.read())
    for _ in range(2):
        in_files = contents(tines.FileStore(folder + "/store", size=16384))[1]
        in_flash = contents(tines.FlashStore(flash, program_size=16, **options))[1]
        print(json.dumps([in_files, in_flash]))
