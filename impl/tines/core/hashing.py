"""BLAKE2s: the very one that `hashlib` gives out, without the 4 MB of OpenSSL that importing it loads."""

from _blake2 import blake2s

__all__ = ["blake2s"]
