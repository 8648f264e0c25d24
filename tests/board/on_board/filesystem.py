"""FileStore on littlefs, with the power cut before each write of the filesystem to its flash."""

import gc
import os

import vfs
from behaviour import A, Pipe, raises
from ram_flash import RamFlash

import tines


def mount(flash, path):
    vfs.mount(vfs.VfsLfs2(flash, progsize=256), path)
    return tines.FileStore(path + "/tines", size=16384)


def run():
    flash = RamFlash(16)
    vfs.VfsLfs2.mkfs(flash, progsize=256)
    inbox, closed, seqs, cuts = set(), set(), [0], []

    def cut():
        after = mount(flash.copy(), "/cut")
        assert inbox <= set(after.ids()) and after.first_seq > max(seqs)
        assert all(after.mail_state(id) == tines.MailState.CLOSED for id in closed)
        vfs.umount("/cut")
        cuts.append(None)

    flash.before_write = cut
    store = mount(flash, "/board")
    gc.collect()  # this build's node needs 1.7 MB in one piece
    node = tines.Node(A, store.first_seq, store, Pipe())
    for now in range(24):
        seqs.append(node.next_seq)
        finish = now % 8 != 0
        mail = node.observe_to(A, b"task", b"p" * (900 if finish else 9), 10**6, now)
        if finish:
            node.done(mail, now)
        (closed if finish else inbox).add(mail)
    vfs.umount("/board")

    flash.before_write = lambda: None
    mount(flash, "/board")
    assert sorted(os.listdir("/board/tines")) == ["0.tines", "1.tines", "2.tines", "3.tines"]
    raises(tines.StoreFormatError, tines.FileStore, "/board/tines", size=32768)
    raises(ValueError, tines.FileStore, "/board/tines/0.tines")
    raises(tines.StoreError, tines.FileStore, "/board/no/such/folder")
    print("cuts", len(cuts))
