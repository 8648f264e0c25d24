"""firmware/crypto gives what hashlib and libsodium give, and takes just the signatures that robots take."""

import hashlib
import hmac
from random import Random

import pytest
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from nacl import bindings as sodium

from tests.traces.driver import octets
from tines.robot.identity.keys import verifies

pytestmark = pytest.mark.system

SIZES = 0, 1, 55, 56, 63, 64, 65, 111, 112, 128, 129, 1200
P, ORDER = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493
OF_ORDER_8 = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
NEUTRAL = (1).to_bytes(32, "little")


def result(board, *values):
    verdict, data = board.call(*values)
    return octets(data) if verdict == "good" else None


def test_hashes(board):
    random = Random(1)
    for size in SIZES:
        message, key = random.randbytes(size), random.randbytes(32)
        parts = message[: size // 3], message[size // 3 :]
        assert result(board, "hash", "sha256", 32, b"", *parts) == hashlib.sha256(message).digest()
        for any_key in b"", key[:16], key:
            padded = any_key.ljust(32, b"\0")
            assert result(board, "hash", "hmac", 32, padded, *parts) == hmac.digest(
                any_key, message, "sha256"
            )
        for length in 12, 32, 70:
            expanded = HKDFExpand(SHA256(), length, message).derive(key)
            assert result(board, "hash", "expand", length, key, *parts) == expanded
        for short_key, person in (key, b""), (key[:16], b"tines id"):
            digest = hashlib.blake2s(message, key=short_key, person=person).digest()
            assert result(board, "hash", "blake2s", 32, short_key, person, message) == digest


def test_sealing(board):
    random = Random(2)
    for size in SIZES:
        key, nonce, associated, text = map(random.randbytes, (32, 12, size % 20, size))
        sealed = sodium.crypto_aead_chacha20poly1305_ietf_encrypt(text, associated, nonce, key)
        assert result(board, "seal", key, nonce, associated, text) == sealed
        assert result(board, "unseal", key, nonce, associated, sealed) == text
        altered = sealed[:-1] + bytes([sealed[-1] ^ 1])
        assert board.call("unseal", key, nonce, associated, altered) == ["bad", sealed[:-16].hex() or "-"]


def test_key_exchange(board):
    ours, theirs = Random(3).randbytes(32), sodium.crypto_scalarmult_base(bytes(range(32)))
    expected = sodium.crypto_scalarmult_base(ours) + sodium.crypto_scalarmult(ours, theirs)
    assert result(board, "x25519", ours, theirs) == expected
    assert result(board, "x25519", ours, theirs[:31] + bytes([theirs[31] | 0x80])) == expected
    for low in 0, 1, P - 1, P, P + 1:
        assert result(board, "x25519", ours, low.to_bytes(32, "little")) is None
    assert [board.call("same", ours[:8], other)[0] for other in (ours[:8], ours[:7] + b"?")] == [
        "good",
        "bad",
    ]


def test_signing(board):
    random = Random(4)
    for size in SIZES:
        seed, message = random.randbytes(32), random.randbytes(size)
        public, secret = sodium.crypto_sign_seed_keypair(seed)
        signature = sodium.crypto_sign(message, secret)[:64]
        assert result(board, "ed_sign", seed, message[:5], message[5:]) == public + signature
        assert result(board, "ed_check", public, signature, message[:9], message[9:]) == b""
        assert result(board, "ed_check", public, signature, message, b"!") is None


def edge_signatures():
    """By one who has the key: every R with a part of low order, in every encoding, and an S too large."""
    scalar, nonce, message = 12345, 67890, b"edge"
    public, good = (
        sodium.crypto_scalarmult_ed25519_base_noclamp(n.to_bytes(32, "little")) for n in (scalar, nonce)
    )
    low = [NEUTRAL]
    for _ in range(7):
        low.append(sodium.crypto_core_ed25519_add(low[-1], OF_ORDER_8))
    spellings = [
        n.to_bytes(32, "little") for n in (P, P + 1, 1 | 1 << 255, P + 1 | 1 << 255, P - 1 | 1 << 255)
    ]
    points = [(sodium.crypto_core_ed25519_add(good, one), nonce) for one in low] + [
        (one, 0) for one in low + spellings
    ]
    for point, logarithm in points:
        challenge = int.from_bytes(hashlib.sha512(point + public + message).digest(), "little")
        for excess in 0, ORDER:
            yield (
                public,
                point + ((logarithm + challenge * scalar) % ORDER + excess).to_bytes(32, "little"),
                message,
            )


def test_a_board_takes_just_the_signatures_that_a_robot_takes(board):
    robots = [verifies(*case) for case in edge_signatures()]
    assert robots.count(True) == 1 and len(robots) == 42
    assert [result(board, "ed_check", *case, b"") is not None for case in edge_signatures()] == robots
