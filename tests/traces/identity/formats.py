"""The vectors for keys, signatures, records and envelopes: each at its limits, and each way to be wrong."""

from tests.traces.identity.driver import AUTHORITY_KEY, FLEET, id_of, secret_of
from tests.traces.vectors import noise
from tines_reference import envelope, hpke
from tines_reference.envelope import HEAD, TAIL, WHOLE, Envelope, Follows, Label, Letter
from tines_reference.manifest import FileLetter
from tines_reference.records import Kind, Record
from tines_reference.rules import MAX, varint
from tines_reference.signatures import AUTHORITY, private_key, sign, verifying_key
from tines_reference.wire import MAX_U32, Dest, Observation, sized

SECRET, IKM = bytes(range(32)), bytes(range(32, 64))
STAMP = 0xF5 << 48 | 1_800_000_000_000
FACT = Observation(id_of("rover"), 7, 0, None, b"t", b"p")
DEST = Dest(id_of("base"), 60_000)


def robot(name, serial, secret=None):
    signing, link, mail = (
        private_key(secret or secret_of(name, serial), use) for use in ("sign", "link", "mail")
    )
    return Record(
        Kind.ROBOT, serial, name, verifying_key(signing), hpke.public_key_of(link), hpke.public_key_of(mail)
    )


def issued(record, **changes):
    return sign(record.fact(FLEET)._replace(**changes), AUTHORITY_KEY)


def short(fact):
    return fact.payload + fact.sig[2]


def flip(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def keys():
    return {"A secret that counts up": {"secret": SECRET}, "A secret of zeros": {"secret": bytes(32)}}


def ids():
    cases = {
        name: {"fleet": FLEET.id, "name": name} for name in ("rover", "Rover", "base", "Z" * 32, AUTHORITY)
    }
    return cases | {"Another fleet": {"fleet": noise(16), "name": "rover"}}


def signatures():
    cases = {
        "A fact": (1, FACT),
        "Its age is not signed": (1, FACT._replace(age_ms=300)),
        "Vouched for": (2, FACT),
        "A stamped fact": (1, FACT._replace(seq=5 << 32 | 1, observed_at=STAMP)),
        "Mail": (1, FACT._replace(observed_at=STAMP, dest=DEST)),
        "The smallest": (1, Observation(bytes(16), 0, 0, 0, b"", b"")),
        "Long fields": (
            2,
            Observation(noise(16), MAX, MAX, MAX, noise(64), noise(128), Dest(noise(16), MAX)),
        ),
    }
    return {
        note: {"secret": SECRET, "version": version, "observation": it}
        for note, (version, it) in cases.items()
    }


REMOVAL = Record(Kind.REMOVAL, 3, "rover")
RECORDS = {
    "A robot": robot("rover", 1, SECRET),
    "A board, and names with capitals": Record(Kind.BOARD, 2, "Probe-1.a_b", keeper="Rover"),
    "A removal": REMOVAL,
    "An early removal": REMOVAL._replace(early=True),
    "An heir": Record(Kind.HEIR, 128, "base"),
    "The end": Record(Kind.END, 5, ""),
    "The longest name and the highest serial": Record(Kind.HEIR, MAX_U32, "9" * 32),
}


def wrong_payloads():
    """Rightly signed facts whose topic and `seq` are as near to their payload as can be."""
    payload, whole = REMOVAL.payload(), RECORDS["A robot"]
    names = ["", "a" * 33, "-a", "a b", "a/b", "a\n", "é", "\u212a", AUTHORITY]
    payloads = {
        "An empty payload": b"",
        "Version 0": b"\0" + payload[1:],
        "Version 2": b"\2" + payload[1:],
        "A serial that is not minimal": payload[:2] + b"\x83\0" + payload[3:],
        "No `early`": payload[:-1],
        "An `early` of 2": payload[:-1] + b"\2",
        "A trailing byte": payload + b"\0",
    }
    records = {
        "A serial of 2^32": REMOVAL._replace(serial=2**32),
        "A key that is cut short": whole._replace(mail_key=whole.mail_key[:-1]),
        "A key that is too long": whole._replace(mail_key=whole.mail_key + b"\0"),
        "An end with a name": Record(Kind.END, 5, "rover"),
        **{f"The name {name!a}": REMOVAL._replace(name=name) for name in names},
        **{f"The keeper {name!a}": Record(Kind.BOARD, 2, "probe", keeper=name) for name in names[:3]},
    }
    return (
        {note: issued(REMOVAL, payload=payload) for note, payload in payloads.items()}
        | {note: issued(record) for note, record in records.items()}
        | {
            f"Kind {kind}": issued(
                REMOVAL, topic=b"$tines/roster/%d/rover" % kind, payload=bytes([1, kind]) + payload[2:-1]
            )
            for kind in (0, 6)
        }
    )


def wrong_signatures():
    fact = issued(REMOVAL)
    return {
        "Signed by another key": sign(fact, SECRET),
        "Signed with version 2": sign(fact, AUTHORITY_KEY, 2),
        "A changed signature": fact._replace(sig=(1, 1, flip(fact.sig[2], 0))),
        "By another observer": issued(REMOVAL, observer=id_of("rover")),
        "A `seq` that is not its serial": issued(REMOVAL, seq=4),
        "With an `observed_at`": issued(REMOVAL, observed_at=0),
        "Mail": issued(REMOVAL, dest=DEST),
        "The topic of another kind": issued(REMOVAL, topic=b"$tines/roster/1/rover"),
        "The topic of another name": issued(REMOVAL, topic=b"$tines/roster/3/base"),
        "A topic with capitals": issued(REMOVAL._replace(name="Rover"), topic=b"$tines/roster/3/Rover"),
    }


def records():
    facts = {note: issued(record) for note, record in RECORDS.items()}
    facts |= {"With an age": issued(REMOVAL, age_ms=300), "Unsigned": REMOVAL.fact(FLEET)}
    return {note: {"fact": fact} for note, fact in (facts | wrong_payloads() | wrong_signatures()).items()}


def carried():
    facts = {note: issued(record) for note, record in RECORDS.items()}
    wrong = wrong_payloads() | wrong_signatures()
    facts |= {
        note: wrong[note] for note in ("A trailing byte", "Signed by another key", "Signed with version 2")
    }
    cases = {note: short(fact) for note, fact in facts.items()}
    cases |= {"Empty": b"", "No signature": REMOVAL.payload(), "Cut short": cases["A removal"][:-1]}
    return {note: {"record": record} for note, record in cases.items()}


LABEL = Label(0, b"stream-1", 1, 2)
LETTER = Letter(0, None, b"goal", b"row 7")
LONGEST = Letter(255, Follows(b"stream-0", MAX, MAX), noise(64), noise(1024))


def envelopes():
    fills, spills = LABEL._replace(number=2**21), LABEL._replace(number=2**28)
    largest_whole = Letter(0, None, b"t", noise(953))
    cases = {
        "The smallest": (LABEL, Letter(0, None, b"", b"")),
        "A short one": (LABEL, LETTER),
        "With flags and `follows`": (
            Label(1, b"stream-1", 300, 128),
            LETTER._replace(flags=1, follows=Follows(b"stream-0", 299, 59_000)),
        ),
        "The largest that is whole: its payload has 1,024 bytes": (fills, largest_whole),
        "One more byte of value": (fills, largest_whole._replace(value=noise(954))),
        "One more byte of label": (spills, largest_whole),
        "A topic of 64 bytes and a value of 1,024": (LABEL, Letter(0, None, noise(64), noise(1024))),
        "Every field at its largest, and unknown flags": (Label(255, b"stream-1", MAX, MAX_U32), LONGEST),
    }
    common = {"secret": SECRET, "ikm": IKM, "observer": FACT.observer, "seq": 7, "observed_at": STAMP}
    return {
        note: common | DEST._asdict() | {"label": label, "letter": letter}
        for note, (label, letter) in cases.items()
    }


def padded(text):
    return text + bytes(-len(text) % 16)


def letters():
    text, full = LETTER.encode(), LETTER._replace(value=b"row 777").encode()
    cases = {
        "A short one": text,
        "One that needs no padding": full,
        "One that needs 15 bytes": LETTER._replace(value=b"row 7777").encode(),
        "A value that ends in zeros": LETTER._replace(value=bytes(3)).encode(),
        "Unknown flags, and `follows`": LONGEST._replace(topic=b"t", value=b"v").encode(),
        "Empty": b"",
        "Another kind": b"\2" + text[1:],
        "An option byte of 2": text[:2] + b"\2" + text[3:],
        "A `follows` that overflows": LETTER._replace(follows=Follows(bytes(8), 1, 2**64)).encode(),
        "A topic of 65 bytes": LETTER._replace(topic=bytes(65)).encode(),
        "A value of 1,025 bytes": LETTER._replace(value=bytes(1025)).encode(),
        "A length that is not minimal": padded(b"\0\0\0\x81\0t" + sized(b"v")),
        "A value that runs past the end": padded(b"\0\0\0" + sized(b"t") + varint(11)),
        "No padding": text[:-2],
        "Padding that is not zeros": text[:-1] + b"\1",
        "Too much padding": full + bytes(16),
    }
    return {note: {"plaintext": plaintext} for note, plaintext in cases.items()}


def opening():
    def seal(text):
        key = hpke.public_key_of(private_key(SECRET, "mail"))
        return hpke.seal(key, envelope.info(FACT.observer, DEST.to, LABEL), text, IKM)

    def mail(part, rest, label=LABEL, **changes):
        payload = Envelope(part, label, rest).encode()
        return FACT._replace(topic=envelope.TOPIC, payload=payload, dest=DEST)._replace(**changes)

    def pair(part=TAIL, **changes):
        tail = mail(part, sealed[40:], **changes)
        return mail(HEAD, tail.id + sealed[:40], seq=8), tail

    sealed = seal(LETTER.encode())
    whole, (head, tail) = mail(WHOLE, sealed), pair()
    alone = {
        "A whole message": whole,
        "Passed off as another's": whole._replace(observer=id_of("scout")),
        "Sent on to another": whole._replace(dest=DEST._replace(to=id_of("scout"))),
        **{
            f"Another `{field}` in the label": mail(WHOLE, sealed, LABEL._replace(**{field: value}))
            for field, value in Label(1, b"stream-2", 2, 3)._asdict().items()
        },
        "A changed `enc`": mail(WHOLE, flip(sealed, 0)),
        "An `enc` of small order": mail(WHOLE, bytes(32) + sealed[32:]),
        "A changed ciphertext": mail(WHOLE, flip(sealed, 32)),
        "A trailing byte": mail(WHOLE, sealed + b"\0"),
        **{
            f"Cut to {n} bytes": whole._replace(payload=whole.payload[:n]) for n in (0, 1, 12, 13, 44, 60, 76)
        },
        "Another version": whole._replace(payload=b"\2" + whole.payload[1:]),
        "Another part": mail(3, sealed),
        "A number that is not minimal": whole._replace(
            payload=whole.payload[:11] + b"\x81\0" + whole.payload[12:]
        ),
        "A letter of another kind": mail(WHOLE, seal(b"\2" + LETTER.encode()[1:])),
        "The letter of a file": mail(WHOLE, seal(FileLetter(0, None, b"map", b"a", bytes(32)).encode())),
        "A fact": whole._replace(dest=None),
    }
    pairs = {
        "A head and a tail, cut anywhere": (head, tail),
        "A tail that the head does not name": (head, tail._replace(seq=9)),
        "A head too short to name one": (mail(HEAD, tail.id[:15]), tail),
        "A tail by another observer": pair(observer=id_of("scout")),
        "A tail for another recipient": pair(dest=DEST._replace(to=id_of("scout"))),
        "A tail with another lifetime": pair(dest=DEST._replace(lifetime_ms=1)),
        "A tail with another label": pair(label=LABEL._replace(number=2)),
        "A tail with another topic": pair(topic=b"t"),
        "A tail that is another part": pair(WHOLE),
    }
    cases = {note: (mail, None) for note, mail in alone.items()} | pairs
    return {note: {"secret": SECRET, "mail": mail, "tail": tail} for note, (mail, tail) in cases.items()} | {
        "Sealed to another key": {"secret": bytes(32), "mail": whole, "tail": None}
    }
