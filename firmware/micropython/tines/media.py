"""What a flash store needs of `blocks.Blocks` or `files.Files`, of which a board loads only one.

A medium reads, programs, erases and syncs, and fails with OSError. So does a read of a torn word. Its
`hazard` says why a power cut can destroy what was flushed to it, or is None. A new store has the first of
its `program_sizes`, and an old one may have any.
"""

ENOENT, EIO, EEXIST = 2, 5, 17  # not every port has the errno module
PAGE = 256


def block_hazard(block_size: int) -> str | None:
    """Drivers that hand over a chip's own sectors give a power of two from 1024. Those that fake a disk on
    larger sectors give 512 (STM32 and Renesas RA on internal flash) or 1536 (SAMD)."""
    if block_size > 512 and not block_size & block_size - 1:
        return None
    return f"this flash has blocks of {block_size} bytes, so its driver erases a larger sector to change one"
