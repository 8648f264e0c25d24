"""The stick of format 1 goes on opening, and is as docs/carry-format.md says."""

import shutil
from hashlib import blake2b, blake2s
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tests.carry.sticks import amiss, moved
from tines import Observation
from tines.client import Client
from tines.core.codec import Reader
from tines.robot.invite import Invite
from tines.service import setup
from tines.service.home import Home
from tines_reference import hpke

FIXTURE = Path(__file__).parent / "format-1"
INVITE = Invite.from_text((FIXTURE / "rover.invite").read_bytes(), "the fixture")


def test_a_stick_of_format_1_is_taken_in(tmp_path):
    setup.join(Home(tmp_path / "rover"), INVITE)
    with Client(tmp_path / "rover") as rover:
        report = rover.carry(shutil.copytree(FIXTURE, tmp_path / "stick"))
        assert moved(report, "taken") == {
            "facts": 1,
            "mail": 1,
            "receipts": 2,
            "files": 1,
            "file_bytes": 1024,
        }
        assert not amiss(report) and rover.get("door")[0].text == "open"
        task, map = rover.inbox()
        rover.save(map, tmp_path / "map")
    assert (task.text, task.untimed) == ("inspect door/3", True)
    assert (tmp_path / "map").read_bytes() == bytes(range(256)) * 4


def listed(reader, size):
    return [reader.raw(size) for _ in range(reader.number())]


def decrypted(key, data):
    assert len(data) % 4096 == 0
    return Reader(Reader(ChaCha20Poly1305(key).decrypt(bytes(12), data, None)).sized(len(data)))


def test_the_page_is_enough_to_read_it():
    marks = blake2s(b"tines carry marks", key=INVITE.fleet.id).digest()
    path = min((FIXTURE / "tines-carry").glob("*.idx"))
    name, index, check = bytes.fromhex(path.stem), path.read_bytes()[:-16], path.read_bytes()[-16:]
    assert name[6:] == blake2s(name[:6] + b".idx", key=marks, person=b"name", digest_size=4).digest()
    assert check == blake2b(path.name.encode() + index, key=marks, person=b"index", digest_size=16).digest()

    reader = Reader(index)
    assert reader.raw(6) == b"tines\1"
    salt, copies, parcels, slots = reader.raw(16), listed(reader, 10), listed(reader, 10), listed(reader, 84)
    assert name in copies and len(slots) == 16
    head, hint = reader.since(0), blake2s(salt + INVITE.node_id, key=marks, person=b"hint", digest_size=4)
    (sealed,) = [slot[4:] for slot in slots if slot[:4] == hint.digest()]
    key = hpke.unseal(blake2s(b"tines mail", key=INVITE.secret).digest(), b"tines carry\1" + salt, sealed)

    body = decrypted(key, reader.rest())
    signature, writer, _, records, topics = body.raw(64), body.raw(16), body.number(), body.number(), []
    assert (writer, records) == (INVITE.fleet.node_id("shed"), 0)
    for parcel in parcels:
        data = path.with_name(f"{parcel.hex()}.dat").read_bytes()
        kind, size, text, hash = body.byte(), body.number(), decrypted(body.raw(32), data), body.raw(32)
        assert (size, hash) == (len(data), blake2b(data, digest_size=32).digest())
        body.raw(16), body.number(), body.byte(), body.number()
        for _ in range(body.number()):
            body.raw(8), body.number(), body.number()
        assert bool(body.sized(4096)) == (kind == 6)
        if kind == 5:
            assert (text.byte(), text.number()) == (0, 0)
            topics.append(Observation.from_bytes(text.sized(2048)).topic)
    body.finish()
    (record,) = [record for record in INVITE.fleet.records if record.name == "shed"]
    digest = blake2b(head + body.since(64), digest_size=32).digest()
    Ed25519PublicKey.from_public_bytes(record.keys.sign).verify(signature, b"tines carry\1" + digest)
    assert topics == [b"door"]
