"""The file that says which ROS topics become facts, and which facts become ROS topics."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tines.common.errors import TinesError
from tines.common.units import format_duration, parse_duration
from tines.robot.protocol import check_content
from tines.ros2.names import is_ros_name, ros_name
from tines.service.config import read_toml

_KEYS = {
    "to_fleet": ("ros", "type", "fact", "encoding", "every"),
    "from_fleet": ("ros", "type", "fact", "encoding", "all"),
}
_TEXT_TYPE = "std_msgs/msg/String"
_DEFAULT_EVERY = "1s"


@dataclass(frozen=True, slots=True)
class Route:
    """One table of the file."""

    ros: str
    type: str
    """In full, as `std_msgs/msg/String`."""
    fact: str
    encoding: str
    every_ms: int | None
    """The least time between two facts. None on the way from the fleet."""
    all: bool = False
    """Whether every fact is published once, all on the one ROS topic, in place of the beliefs."""

    @property
    def fans_out(self) -> bool:
        """Whether it has a ROS topic below `ros` for each tines topic."""
        return self.is_prefix and not self.all

    @property
    def is_prefix(self) -> bool:
        """Whether it stands for every topic under `fact`."""
        return self.fact.endswith("/")

    def ros_topic(self, topic: str) -> str | None:
        """Where this route publishes a tines topic, if it does."""
        if self.is_prefix and topic.startswith(self.fact):
            return self.ros if self.all else f"{self.ros}/{ros_name(topic.removeprefix(self.fact))}"
        return self.ros if topic == self.fact else None

    def __str__(self) -> str:
        form = f"{self.type} as {self.encoding}"
        if self.every_ms is not None:
            return (
                f"ROS {self.ros} -> fact {self.fact} ({form}, at most every {format_duration(self.every_ms)})"
            )
        fact, ros = self.fact + "*" * self.is_prefix, self.ros + "/*" * self.fans_out
        return f"{'every ' * self.all}fact {fact} -> ROS {ros} ({form})"


@dataclass(frozen=True, slots=True)
class Mapping:
    """The routes in each direction."""

    to_fleet: tuple[Route, ...]
    from_fleet: tuple[Route, ...]


def load(path: Path, robot: str) -> Mapping:
    """Read a mapping file, for the robot of this name. With no file there are no routes."""
    routes: dict[str, list[Route]] = {direction: [] for direction in _KEYS}
    for direction, tables in read_toml(path).items():
        if direction not in _KEYS:
            raise TinesError("setup", f"{path}: {_unknown(direction, tuple(_KEYS))}")
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], start=1):
            try:
                routes[direction].append(_route(direction, table, robot))
            except TinesError as error:
                raise TinesError("setup", f"{path}: [[{direction}]] number {number}: {error}") from None
    mapping = Mapping(tuple(routes["to_fleet"]), tuple(routes["from_fleet"]))
    _check_overlaps(path, mapping)
    return mapping


def echo_error(topic: str) -> TinesError:
    """Why the bridge will not read a topic that it publishes."""
    return TinesError(
        "setup",
        f"the bridge would both publish and read {topic}, and so send the fleet its own facts back: "
        "publish them under another name, such as /fleet/...",
    )


def _route(direction: str, table: Any, robot: str) -> Route:
    if not isinstance(table, dict):
        raise TinesError("invalid", f"write each route as a table, under a line [[{direction}]]")
    for key, value in table.items():
        if key not in _KEYS[direction]:
            raise TinesError("invalid", _unknown(key, _KEYS[direction]))
        if key == "all" and not isinstance(value, bool):
            raise TinesError("invalid", f"all must be true or false, without quotes, not {value!r}")
        if not isinstance(value, str) and key not in ("every", "all"):
            raise TinesError("invalid", f"{key} must be text in quotes, not {value!r}")
    fields = {key: str(value).strip() for key, value in table.items()}
    if missing := [key for key in ("ros", "type", "fact") if not fields.get(key)]:
        raise TinesError("invalid", f"it has no {' and no '.join(missing)}")
    message_type = _full_type(fields["type"])
    to_fleet, every_fact = direction == "to_fleet", table.get("all", False)
    route = Route(
        _ros_topic(fields["ros"]),
        message_type,
        _fact_topic(fields["fact"], robot),
        _encoding(fields.get("encoding"), message_type, every_fact),
        parse_duration(fields.get("every", _DEFAULT_EVERY)) if to_fleet else None,
        every_fact,
    )
    if to_fleet and route.is_prefix:
        raise TinesError("invalid", f'fact must be one whole topic, such as "{route.fact}{{robot}}"')
    return route


def _ros_topic(text: str) -> str:
    name = text.removesuffix("*").removesuffix("/")
    if not is_ros_name(name):
        raise TinesError(
            "invalid",
            f"{text!r} is not a ROS topic name: between the slashes use letters, digits and _, "
            "and start with a letter",
        )
    return name


def _fact_topic(text: str, robot: str) -> str:
    topic = re.sub(r"/\*$", "/", text).replace("{robot}", robot)
    if re.search(r"[*{}]", topic):
        raise TinesError("invalid", f"in {text!r}, the only patterns are {{robot}}, and a / at the end")
    check_content(topic.encode(), b"")
    return topic


def _full_type(text: str) -> str:
    if not (match := re.fullmatch(r"([a-z]\w*)/(?:(msg|srv|action)/)?([A-Z]\w*)", text, re.ASCII)):
        raise TinesError("invalid", f"{text!r} is not a message type, such as sensor_msgs/msg/BatteryState")
    return f"{match[1]}/{match[2] or 'msg'}/{match[3]}"


def _encoding(text: str | None, message_type: str, every_fact: bool) -> str:
    choices = ["text", "json", "cdr"] if message_type == _TEXT_TYPE else ["json", "cdr"]
    if every_fact and message_type == _TEXT_TYPE:
        choices.append("fact")
    elif text and text.lower() == "fact":
        raise TinesError("invalid", f'the encoding "fact" takes all = true and the type {_TEXT_TYPE}')
    if (chosen := (text or choices[0]).lower()) not in choices:
        raise TinesError("invalid", f"the encoding of {message_type} is one of {', '.join(choices)}")
    return chosen


def _unknown(key: str, known: tuple[str, ...]) -> str:
    close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
    hint = f"Did you mean {close[0]}?" if close else f"Expected {' or '.join(known)}."
    return f"{key}: no such key. {hint}"


def _check_overlaps(path: Path, mapping: Mapping) -> None:
    for what, names in (
        ("write the fact", [route.fact for route in mapping.to_fleet]),
        ("publish on", [route.ros for route in mapping.from_fleet]),
    ):
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise TinesError("setup", f"{path}: two routes {what} {repeated}: give each its own")
    for source in mapping.to_fleet:
        for sink in mapping.from_fleet:
            if source.ros.startswith(sink.ros + "/") if sink.fans_out else source.ros == sink.ros:
                raise TinesError("setup", f"{path}: {echo_error(source.ros)}")
