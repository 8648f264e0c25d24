"""Any bytes as a frame of tag 28."""

from tines import WireError
from tines.core import wire
from tines_reference import doubt
from tines_reference import wire as reference
from tines_reference.rules import Malformed


def check_doubted(data):
    """Both codecs refuse it, or read the same doubt and write it back. Returns whether they read it."""
    try:
        ours = wire.decode(data)
    except WireError:
        ours = None
    try:
        sender, theirs = reference.decode(data, doubt.fields)
    except Malformed:
        assert ours is None
        return False
    assert ours and ours.doubt == theirs.doubt and wire.encode(ours) == doubt.encode(sender, theirs) == data
    return True
