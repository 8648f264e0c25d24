"""What real ports do, after the source of MicroPython 1.25. test_micropython_ports.py holds it to that."""

import sys

from ram_flash import RamFlash

EIO, EFAULT = 5, 14


class PowerCut(BaseException):
    pass


class PybSpiFlash(RamFlash):
    """pyb.Flash(start=, len=) on SPI flash. Offsets count in blocks of 4096, whatever size it reports."""

    native = False

    def readblocks(self, block, buffer, offset):
        return -EFAULT if block >= self.count else super().readblocks(block, buffer, offset)

    def writeblocks(self, block, data, offset):
        return -EFAULT if block >= self.count else super().writeblocks(block, data, offset)

    def ioctl(self, operation, argument):
        self.native |= (operation, argument) == (1, 1)
        if self.native:
            return super().ioctl(operation, argument)
        return {4: self.count * 8, 5: 512}.get(operation, 0)


class WholePybFlash(RamFlash):
    """pyb.Flash() with no arguments, which has no extended interface."""

    def readblocks(self, block, buffer, offset):
        return -EIO

    def ioctl(self, operation, argument):
        return {1: -1, 4: 480, 5: 512}.get(operation, 0)


class Partition(RamFlash):
    """esp32.Partition, which programs any bytes."""

    erases = 0

    def ioctl(self, operation, argument):
        self.erases += operation == 6
        return super().ioctl(operation, argument)


class Flash(Partition):
    """rp2.Flash, which programs only whole pages. As on any NOR flash, an FF leaves a byte as it is."""

    def writeblocks(self, block, data, offset):
        assert offset % 256 == len(data) % 256 == 0
        for at, byte in enumerate(data):
            if byte != 0xFF:
                super().writeblocks(block, bytes([byte]), offset + at)


class EccFlash(RamFlash):
    """The power goes in one of its writes. Until the next erase, a read of that write's last word faults."""

    def __init__(self, cut_at):
        super().__init__()
        self.writes_left, self.torn, self.faults = cut_at, None, 0

    def readblocks(self, block, buffer, offset):
        if self.torn and self.torn[0] == block and offset - 8 < self.torn[1] < offset + len(buffer):
            self.faults += 1
            raise OSError(EIO)
        super().readblocks(block, buffer, offset)

    def writeblocks(self, block, data, offset):
        super().writeblocks(block, data, offset)
        self.writes_left -= 1
        if self.writes_left == 0:
            self.torn = block, offset + len(data) - 8
            raise PowerCut

    def ioctl(self, operation, argument):
        if operation == 6 and self.torn and self.torn[0] == argument:
            self.torn = None
        return super().ioctl(operation, argument)


class RewritingFlash:
    """Small blocks on large sectors, which it erases and programs again to change a byte.

    STM32 and Renesas RA do so at each sync, and ignore an erase. SAMD does so at each write.
    """

    def __init__(self, block_size=512, sector_size=16384, size=49152):
        self.block_size, self.sector_size = block_size, sector_size
        self.chip, self.cached, self.cache = bytearray(b"\xff" * size), None, None
        self.rewrites, self.cut_at = 0, None

    def readblocks(self, block, buffer, offset=0):
        self._sync()  # which only makes a cut likelier to be seen
        at = block * self.block_size + offset
        buffer[:] = memoryview(self.chip)[at : at + len(buffer)]

    def writeblocks(self, block, data, offset=0):
        at = block * self.block_size + offset
        self._sync()
        self.cached, self.cache = at, bytes(data)

    def ioctl(self, operation, argument):
        if operation == 3:
            self._sync()
        return {4: len(self.chip) // self.block_size, 5: self.block_size}.get(operation, 0)

    def _sync(self):
        at, self.cached = self.cached, None
        if at is None:
            return
        self.rewrites += 1
        if self.rewrites == self.cut_at:
            start = at - at % self.sector_size
            self.chip[start : start + self.sector_size] = b"\xff" * self.sector_size
            raise PowerCut
        self.chip[at : at + len(self.cache)] = self.cache


class Time:
    """The time module of an STM32: ticks wrap, and stop in lightsleep while the real-time clock goes on."""

    PERIOD = 2**30

    def __init__(self, resolution_ms=4, ticks_sleep=True):
        self.ticks, self.rtc_ms = self.PERIOD - 5000, 473_385_600_123
        self.resolution_ms, self.ticks_sleep = resolution_ms, ticks_sleep

    def ticks_ms(self):
        return self.ticks % self.PERIOD

    def ticks_diff(self, later, earlier):
        return (later - earlier + self.PERIOD // 2) % self.PERIOD - self.PERIOD // 2

    def time_ns(self):
        return (self.rtc_ms - self.rtc_ms % self.resolution_ms) * 10**6

    def sleep_ms(self, ms):
        self.ticks += ms
        self.rtc_ms += ms

    def lightsleep(self, ms):
        self.ticks += 0 if self.ticks_sleep else ms
        self.rtc_ms += ms


class Module:
    """A module with these names replaced, or gone if they are None."""

    def __init__(self, real, **names):
        self._real, self._names = real, names

    def __getattr__(self, name):
        found = self._names[name] if name in self._names else getattr(self._real, name)
        if found is None:
            raise AttributeError(name)
        return found


def machine_with_adc(read):
    class ADC:
        CORE_TEMP = 17

        def __init__(self, channel):
            assert channel == ADC.CORE_TEMP
            self.read_u16 = read

    return Module(None, ADC=ADC)


def boot(platform="pyboard", **modules):
    """Import tines afresh, on a port that has these modules."""
    for name in list(sys.modules):
        if name.split(".")[0] in ("tines", "time", "os", "machine"):
            del sys.modules[name]
    sys.modules.update(modules, sys=Module(sys, platform=platform))
    import tines

    return tines
