"""ROS names for tines topics, which may hold any bytes."""

import re

_PART = r"[A-Za-z_][A-Za-z0-9_]*"
_ESCAPED = "id_"


def is_ros_name(name: str) -> bool:
    """Whether ROS accepts `name` for a topic."""
    return re.fullmatch(rf"(~?/)?{_PART}(/{_PART})*", name) is not None


def ros_name(topic: str) -> str:
    """A relative ROS name that no other topic has: `door/3` gives `door/id_3`."""
    return "/".join(map(_legal, topic.split("/")))


def _legal(part: str) -> str:
    # ROS hides names that start with an underscore, so those are escaped too.
    if re.fullmatch(_PART, part) and not part.startswith(("_", _ESCAPED)):
        return part
    raw = part.encode(errors="surrogateescape")
    return _ESCAPED + re.sub(rb"[^A-Za-z0-9]", lambda byte: b"_%02x" % byte[0][0], raw).decode()
