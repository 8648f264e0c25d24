"""The frames of files, a manifest and its letter, held to the reference."""

from tests.traces.driver import line
from tests.traces.files import driver, impl_vectors
from tests.traces.files.vectors import DEST, LABEL, MAIL_KEY, ROVER, SECRET, written
from tests.traces.identity.driver import spell
from tines_reference import envelope, hpke, manifest
from tines_reference.wire import MAX_PAYLOAD, header

MAIL = written(size=1)
TRUE = manifest.read_manifest(MAIL)


def _mail(payload):
    return spell(MAIL._replace(payload=payload[:MAX_PAYLOAD]))


def check(data):
    """The first byte picks what the rest is: a frame's fields, a manifest, a letter or a sealed one."""
    way, rest = data[0] % 10 if data else 0, data[1:]
    if way < 7:
        command = line("decode", header(20 + way, ROVER) + rest)
    elif way == 7:
        command = line("manifest", _mail(rest))
    elif way == 8:
        command = line("letter", rest)
    else:
        sealed = hpke.seal(MAIL_KEY, envelope.info(ROVER, DEST.to, LABEL), rest, bytes(32))
        command = line("open", SECRET, _mail(TRUE._replace(sealed=sealed).encode()))
    output = driver.run_vector(command)
    assert impl_vectors.run_vector(command) == output, command
    return output[0].split(" ")[0]
