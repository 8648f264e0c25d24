"""A block device for MicroPython that keeps to NOR's rules, and holds only the blocks that were written."""


class RamFlash:
    def __init__(self, count=16, size=4096):
        self.count, self.size, self.blocks = count, size, {}
        self.before_write = lambda: None

    def readblocks(self, block, buffer, offset):
        kept = self.blocks.get(block)
        buffer[:] = kept[offset : offset + len(buffer)] if kept else b"\xff" * len(buffer)

    def writeblocks(self, block, data, offset):
        self.before_write()
        if block not in self.blocks:
            self.blocks[block] = bytearray(b"\xff" * self.size)
        kept = self.blocks[block]
        assert kept[offset : offset + len(data)] == b"\xff" * len(data), "programmed twice"
        kept[offset : offset + len(data)] = data

    def ioctl(self, operation, argument):
        if operation == 6:
            self.before_write()
            self.blocks.pop(argument, None)
        return {4: self.count, 5: self.size}.get(operation, 0)

    def copy(self):
        other = RamFlash(self.count, self.size)
        other.blocks = {block: bytearray(kept) for block, kept in self.blocks.items()}
        return other
