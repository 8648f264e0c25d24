"""`asyncio.timeout` on every Python. Catch `asyncio.TimeoutError`, which on 3.10 is not the built-in one."""

import sys

__all__ = ["timeout"]

if sys.version_info >= (3, 11):
    from asyncio import timeout
else:
    from async_timeout import timeout
