"""ChaCha20, from `cryptography`. The signed tree of hashes is what authenticates its output."""

_CHACHA_BLOCK = 64


def crypt(key: bytes, offset: int, data: bytes) -> bytes:
    """Encrypt or decrypt the bytes of a file from `offset` on, which is where a block starts."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms  # A carrier has no use for it.

    # The library takes the counter and the nonce as one string, with the counter first.
    counter = (offset // _CHACHA_BLOCK).to_bytes(16, "little")
    return Cipher(algorithms.ChaCha20(key, counter), None).encryptor().update(data)
