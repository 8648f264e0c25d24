"""tines on the simulated ports of chips.py. Each check needs an interpreter of its own."""

import io
import os
import random

import chips
import vfs
from behaviour import A, B, Pipe, durable, raises, talk
from ram_flash import RamFlash

import tines

DAY = 86_400_000


def node_on(store):
    return tines.Node(B, store.first_seq, store, Pipe())


def command(node):
    """Offer it mail and a fact from a new peer, and return what that peer heard to be delivered."""
    base = durable(A, RamFlash(), Pipe(node.transport))
    base.observe_to(B, b"task", b"inspect", 60_000, 0)
    base.observe(b"door/3", b"open", 0)
    talk((base, node), 0)
    return base, [event for event in base.drain_events() if isinstance(event, tines.Delivered)]


def check_spi_flash_is_initialised_and_so_erased():
    flash = chips.PybSpiFlash(4)
    node = node_on(tines.FlashStore(flash))
    kept = node.observe_to(B, b"task", b"keep", DAY, 0)
    for now in range(40):  # round the ring, which RamFlash allows only with erases
        node.trim(tines.TrimPolicy(max_facts=0), now)
        node.observe(b"t", b"p" * 500, now)
        node.flush(now)
    flash.native = False
    assert [mail.id for mail in node_on(tines.FlashStore(flash)).inbox(0)] == [kept]


def check_the_whole_of_pyb_flash_is_refused_with_the_cure():
    assert "start=" in str(raises(ValueError, tines.FlashStore, chips.WholePybFlash()))


def check_a_cut_loses_acked_mail_from_internal_flash():
    flash = chips.RewritingFlash()
    node = node_on(tines.FlashStore(flash, durable=True))
    assert len(command(node)[1]) == 2
    flash.cut_at = flash.rewrites + 1
    raises(chips.PowerCut, node.observe_to, A, b"t", b"p", DAY, 4000)
    assert node_on(tines.FlashStore(flash, durable=True, salvage=True)).inbox(0) == []


def check_flash_that_is_rewritten_is_refused_untouched():
    for flash in chips.RewritingFlash(), chips.RewritingFlash(1536, 8192):
        text = str(raises(tines.StoreError, tines.FlashStore, flash))
        assert "power cut" in text and "SPI flash" in text and "durable=False" in text
        assert flash.rewrites == 0


def mounted(kind, flash, path):
    kind.mkfs(flash)
    vfs.mount(kind(flash), path)
    return flash


def check_so_is_a_filesystem_on_it_and_fat_anywhere():
    cases = [(vfs.VfsLfs2, (512,)), (vfs.VfsLfs2, (1536, 8192)), (vfs.VfsFat, (512,))]
    cases += [(vfs.VfsFat, (4096, 4096, 2**20))]
    for kind, geometry in cases:
        flash = mounted(kind, chips.RewritingFlash(*geometry), "/flash")
        before = flash.rewrites
        os.chdir("/flash")
        for folder in "store", "/flash/store", "./store/":
            assert "power cut" in str(raises(tines.StoreError, tines.FileStore, folder))
        assert flash.rewrites == before and os.listdir("/flash") == []
        mounted(vfs.VfsLfs2, RamFlash(), "/flashy")
        tines.FileStore("/flashy/store")
        vfs.umount("/flashy")
        vfs.umount("/flash")


def check_what_1_0_left_there_opens_whole_and_sends_but_acks_nothing():
    mounted(vfs.VfsLfs2, chips.RewritingFlash(size=131072), "/flash")
    flash = chips.RewritingFlash()
    for store in (
        lambda **options: tines.FlashStore(flash, **options),
        lambda **options: tines.FileStore("/flash/store", size=16384, **options),
    ):
        old = node_on(store(durable=True))
        unread, unsent = (old.observe_to(to, b"task", b"old", DAY, 0) for to in (B, A))
        node = node_on(store(durable=False))
        reading = node.observe(b"t", b"new", 0)
        base, delivered = command(node)
        assert not delivered and base.store.contains(unsent) and base.store.contains(reading)
        assert [mail.id for mail in node.inbox(3000)] == [unread]
        refusals = [event for event in node.drain_events() if isinstance(event, tines.Refused)]
        assert refusals and "durable" in str(refusals[0].error)


def check_a_store_that_a_cut_put_back_repeats_no_seq():
    flash = chips.RewritingFlash()
    tines.FlashStore(flash, durable=False)
    earlier = bytes(flash.chip)
    used = tines.FlashStore(flash, durable=False).first_seq
    flash.chip[:] = earlier
    assert tines.FlashStore(flash, durable=False).first_seq != used
    assert tines.MemStore().first_seq != tines.MemStore().first_seq


def check_a_driver_that_skips_erases_is_found_out_unless_vouched_for():
    def churn(**options):
        flash = chips.RewritingFlash(2048, 2048, 8192)
        node = node_on(tines.FlashStore(flash, **options))
        for now in range(30):
            node.trim(tines.TrimPolicy(max_facts=0), now)
            last = node.observe(b"t", b"p" * 200, now)
            node.flush(now)
        assert tines.FlashStore(flash, **options).contains(last)

    assert "did not erase" in str(raises(tines.StoreError, churn))
    churn(durable=True)


def wake(tines, store):
    """A minute of a sensor's life, with no robot in reach."""
    node = tines.Node(B, store.first_seq, store, tines.Transport(), spare_unsent=False)
    node.time_passed(60_000, 0)
    node.trim(tines.TrimPolicy(max_facts=0), 0)
    reading = node.observe(b"probe/reading", b"r" * 20, 0)
    node.flush(0)
    return reading


def check_a_ports_own_driver_is_spared_and_its_old_stores_open():
    for platform, kind in ("rp2", chips.Flash), ("esp32", chips.Partition):
        tines, flash = chips.boot(platform), kind(4)
        for _ in range(60):
            last = wake(tines, tines.FlashStore(flash))
        assert tines.FlashStore(flash).contains(last) and flash.erases <= 5, flash.erases

        flash = kind(4)
        old = wake(tines, tines.FlashStore(flash, program_size=256))
        assert tines.FlashStore(flash).contains(old)
        raises(tines.StoreFormatError, tines.FlashStore, flash, program_size=16)


def check_a_word_that_a_cut_has_torn_may_raise_when_it_is_read():
    faults = 0
    for cut_at in range(1, 30):
        flash, acked = chips.EccFlash(cut_at), []
        try:
            node = node_on(tines.FlashStore(flash, program_size=8))
            while True:
                acked.append(node.observe_to(B, b"task", b"p" * 300, DAY, 0))
        except chips.PowerCut:
            node = node_on(tines.FlashStore(flash, program_size=8))
        assert [mail.id for mail in node.inbox(0)][: len(acked)] == acked
        node.observe_to(B, b"task", b"", DAY, 0)
        faults += flash.faults
    assert acked and faults > 20, (acked, faults)


def check_a_port_needs_no_errno_module():
    chips.boot("nrf", errno=chips.Module(None)).FileStore(mounted(vfs.VfsLfs2, RamFlash(), "/f") and "/f/s")
    raises(OSError, os.stat, "/f/s/9.tines")


def first_seq_and_hello(tines):
    uart = io.BytesIO()
    tines.SerialTransport(uart).poll()
    return tines.FlashStore(RamFlash()).first_seq, uart.getvalue()


def check_without_urandom_tokens_and_epochs_come_from_noise():
    machine = chips.machine_with_adc(lambda: (940 + random.getrandbits(1)) << 4)
    for urandom in None, bytes:  # an STM32's generator gives zeros when it has no clock
        boots = [
            first_seq_and_hello(chips.boot(os=chips.Module(os, urandom=urandom), machine=machine))
            for _ in range(20)
        ]
        assert len({seq for seq, _ in boots}) == len({hello for _, hello in boots}) == 20


def check_with_no_noise_either_it_says_so():
    count = iter(range(10**6))
    quiet = (lambda: 15040, lambda: next(count) // 500, lambda: next(count) % 2)
    for machine in [chips.Module(None)] + [chips.machine_with_adc(read) for read in quiet]:
        tines = chips.boot(os=chips.Module(os, urandom=None), machine=machine)
        assert "random=" in str(raises(ValueError, tines.FlashStore, RamFlash()))
        assert "token=" in str(raises(ValueError, tines.SerialTransport, io.BytesIO()))
        tines.FlashStore(RamFlash(), random=5)


def check_time_in_lightsleep_counts_once():
    for platform, time in (
        ("pyboard", chips.Time()),
        ("renesas-ra", chips.Time(resolution_ms=1000)),
        ("esp32", chips.Time(ticks_sleep=False)),
        ("unknown", chips.Time(ticks_sleep=False)),
    ):
        now_ms = chips.boot(platform, time=time).now_ms
        start, began, last = now_ms(), time.rtc_ms, 0
        for awake, asleep in [(7, 0)] * 500 + [(3, 100)] * 500 + [(900, 60_000), (1, 5 * DAY)] * 9:
            time.sleep_ms(awake)
            time.lightsleep(asleep)
            now = now_ms()
            assert now >= last and abs(now - start - (time.rtc_ms - began)) <= time.resolution_ms, platform
            last = now


def check_setting_the_clock_is_not_taken_for_sleep():
    for platform, step, options in (
        ("pyboard", 12 * 365 * DAY, {}),
        ("pyboard", -DAY, {}),
        ("pyboard", DAY, {"rtc_was_set": True}),
        ("esp32", DAY, {}),
    ):
        time = chips.Time(ticks_sleep=platform == "pyboard")
        now_ms = chips.boot(platform, time=time).now_ms
        start = now_ms()
        time.rtc_ms += step
        assert now_ms(**options) == start
        time.lightsleep(60_000)
        assert now_ms() == start + 60_000


def check_mail_expires_stubs_go_and_the_line_drops_in_lightsleep():
    class End:
        def __init__(self, incoming, outgoing):
            self.incoming, self.write = incoming, lambda data: outgoing.append(data) or len(data)

        def read(self, size):
            return self.incoming.pop(0) if self.incoming else None

    time, up, down = chips.Time(), [], []
    tines = chips.boot(time=time)
    now_ms, base = tines.now_ms, tines.SerialTransport(End(up, down))
    node = tines.Node(B, 0, tines.MemStore(), tines.SerialTransport(End(down, up)))
    mail = node.observe_to(B, b"task", b"", 30_000, now_ms())
    for _ in range(4):
        node.poll(now_ms())
        base.poll()
    node.poll(now_ms())
    assert node.peers() and node.inbox(now_ms())
    time.lightsleep(60_000)
    node.poll(now_ms())
    assert not node.peers() and not node.inbox(now_ms())
    for _ in range(8):
        time.lightsleep(DAY)
        node.poll(now_ms())
    assert node.store.mail_state(mail) is None
