"""The mapping file and the naming rule, which need no ROS."""

import os
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.harness import Fleet
from tines.cli import main
from tines.client import TinesError
from tines.ros2.mapping import load
from tines.ros2.names import is_ros_name, ros_name

PAGE = (Path(__file__).parents[2] / "docs/ros2.md").read_text()
DOCUMENTED = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]
DOCUMENTED_MAIL = re.search(r"```json\n(.*)\n```", PAGE)[1]


def table(direction, **changes):
    fields = {"ros": "/a", "type": "std_msgs/Int32", "fact": "a"} | changes
    return f"[[{direction}]]\n" + "".join(f"{key} = {value!r}\n" for key, value in fields.items() if value)


def routes(tmp_path, text):
    (tmp_path / "ros2.toml").write_bytes(text.encode())
    return load(tmp_path / "ros2.toml", "drone")


def test_the_documented_file_checks_as_documented(tmp_path):
    with Fleet(tmp_path, "drone") as fleet:
        (fleet["drone"].home / "ros2.toml").write_text(DOCUMENTED)
        result = CliRunner().invoke(main, ["ros2", "--check", "--home", str(fleet["drone"].home)])
    assert f"$ tines ros2 --check\n{result.output}" in PAGE


def test_without_rclpy_the_command_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("tines.cli.ros2.find_spec", lambda _: None)
    with Fleet(tmp_path, "drone") as fleet:
        result = CliRunner().invoke(main, ["ros2", "--home", str(fleet["drone"].home), "--ros-args", "-r"])
    assert result.exit_code == 78
    assert "setup.bash" in result.output


def test_on_an_rclpy_without_matched_events_the_command_says_what_to_use(tmp_path):
    (tmp_path / "ros/rclpy").mkdir(parents=True)
    with Fleet(tmp_path, "drone") as fleet:
        path = os.pathsep.join([str(tmp_path / "ros"), *sys.path])
        result = fleet["drone"].cli("ros2", env={"PYTHONPATH": path}, check=False)
    assert result.returncode == 78 and "too old for the bridge" in result.stderr


def test_a_file_from_windows_and_other_spellings_mean_the_same(tmp_path):
    clean = routes(tmp_path, table("from_fleet", ros="/f", fact="door/"))
    other = table("from_fleet", ros="/f/* ", fact="door/*", type="std_msgs/msg/Int32", encoding="JSON")
    assert (
        routes(tmp_path, "\ufeff" + other.replace("\n", "\r\n").replace("[[", "[").replace("]]", "]"))
        == clean
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("to_flet"), "Did you mean to_fleet?"),
        (table("to_fleet", evry="1s"), "number 1: evry: no such key. Did you mean every?"),
        (table("to_fleet", every=5), "with its unit"),
        (table("to_fleet", type=None), "it has no type"),
        (table("to_fleet", type="Int32"), "not a message type"),
        (table("to_fleet", ros="/door/3"), "not a ROS topic name"),
        (table("to_fleet", fact="door/"), "one whole topic"),
        (table("to_fleet", fact="door/{name}"), "the only patterns"),
        (table("to_fleet", fact="x" * 65), "1 to 64 bytes"),
        (table("to_fleet", encoding="text"), "one of json, cdr"),
        (table("to_fleet") + table("to_fleet", ros="/b"), "two routes write the fact a"),
        (table("from_fleet") + table("from_fleet", fact="b"), "two routes publish on /a"),
        (table("to_fleet") + table("from_fleet"), "both publish and read /a"),
        (table("to_fleet", ros="/a/b") + table("from_fleet", fact="a/"), "both publish and read /a/b"),
        (table("from_fleet", all="yes"), "true or false"),
        (table("to_fleet") + "all = true", "all: no such key"),
        (table("from_fleet", type="std_msgs/String", encoding="fact"), "takes all = true"),
        (table("from_fleet", encoding="fact") + "all = true", "and the type std_msgs/msg/String"),
        (table("to_fleet") + table("from_fleet", fact="a/") + "all = true", "both publish and read /a"),
        ('to_fleet = "/a"', "as a table"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(TinesError, match=re.escape(cause)):
        routes(tmp_path, text)


def unescape(name):
    def part(text):
        if not text.startswith(b"id_"):
            return text
        return re.sub(rb"_(..)", lambda code: bytes.fromhex(code[1].decode()), text[3:])

    return b"/".join(map(part, name.encode().split(b"/")))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([b"id_", b"_", b"/", b"a", b"3", b"5f"]) | st.binary(max_size=2)).map(b"".join)
)
def test_every_topic_has_a_legal_ros_name_of_its_own(topic):
    name = ros_name(topic.decode(errors="surrogateescape"))
    assert is_ros_name(name)
    assert unescape(name) == topic
