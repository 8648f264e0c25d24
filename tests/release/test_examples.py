"""The examples in 1.0's own README and manual, run against this version."""

import re
import subprocess

import pytest

from tests.cli.examples import run_page
from tests.release.harness import NEW, SOURCE, planted

pytestmark = pytest.mark.system

WHOLE_PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ["command", "configuration", "client", "operating", "library"]),
]


def read(page):
    return (SOURCE / page).read_text()


def blocks(text, language):
    return re.findall(rf"(?ms)^```(?:{language})\n(.*?)^```", text)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(text):
        (page := tmp_path / "page.md").write_text(text)
        assert run_page(page, tmp_path, monkeypatch) > 0

    return run


@pytest.mark.parametrize("page", WHOLE_PAGES)
def test_a_page(run, page):
    # 1.0's manual says that an object may gain fields.
    text = re.sub(r'("seq": \d+)}', r"\1, ...}", read(page))
    # How many things fit in a given disk is a local capacity.
    text = re.sub(r"0 of (8,500|850|42,500)", "0 of ...", text)
    # What a join has changed is said on standard error, beside the line that a script reads.
    run(re.sub(r"(?m)^(\$ tines join .*)(\n\w+ is in barn)", r"\1 2>/dev/null\2", text))


def test_the_links_in_python(run, capsys):
    run("".join(f"```python\n{code}```\n" for code in blocks(read("docs/links.md"), "python")))
    assert capsys.readouterr().out == "b'open'\nconforms\n"


def test_the_simulator(run, tmp_path, capsys):
    page = read("docs/simulator.md")
    for name, text in re.findall(r"(?m)^\$ cat (\S+)\n([^$]*)", page):
        (tmp_path / name).write_text(text)
    # The changelog says how to get 1.0's default. The report has gained a column, a row and a section.
    page = page.replace("--workload mail.csv", "--workload mail.csv --forwarding custody")
    page = re.sub(r"(?m)^(forwarding .* median wait) .*", r"\1 ...", page)
    page = re.sub(r"[\d.]+ kB +(4 \(100%\))\s+", r"... \1 ... ", page)
    # What a busy day delivers depends on timers and windows, which a minor release may change.
    run(re.sub(r"(?m)^((?:custody|epidemic) +100 +76) .*", r"\1 ...", page))
    assert re.fullmatch(
        r"MailCounts\(sent=50, reachable=19, delivered=\d+, lost=0.*\)\n", capsys.readouterr().out
    )


def test_the_ros_2_mapping(run, tmp_path):
    page = read("docs/ros2.md")
    (tmp_path / "ros2.toml").write_text(*blocks(page, "toml"))
    (check,) = (block for block in blocks(page, "console") if "--check" in block)
    joining = "$ tines fleet new barn drone\n$ tines join barn/drone.invite\n$ mv ros2.toml $TINES_HOME\n"
    run(f"```console\n{joining}{check}```\n")


def unknown_options(version):
    """In all of the manual, with the commands that cannot be run without a radio, ROS or root."""
    used = {}
    for page in (SOURCE / "README.md", *SOURCE.glob("docs/*.md")):
        for block in blocks(page.read_text(), "console|sh"):
            for command, rest in re.findall(
                r"(?m)^(?:\$ )?(?:sudo |\S+/)?tines ((?:fleet )?\w+)([^#|\n]*)", block
            ):
                used.setdefault(command, set()).update(re.findall(r"--[a-z-]+", rest))
    assert {"--ble", "--serial", "--interface"} <= used["run"]
    return {
        f"{command} {option}"
        for command, options in used.items()
        for usage in [subprocess.check_output([*version, *command.split(), "--help"], text=True)]
        for option in options - set(re.findall(r"(?m)(?:^  |, |\[)(--[a-z-]+)", usage))
    }


def test_every_command_and_option_is_still_taken():
    assert unknown_options(NEW) == set()


def test_a_renamed_option_is_caught():
    bug = "from tines.cli.run import run; next(p for p in run.params if p.name == 'ble').opts = ['--radio']"
    assert unknown_options(planted(bug)) == {"run --ble"}


def test_a_renamed_method_is_caught(run, monkeypatch):
    monkeypatch.delattr("tines.client.Client.done")
    with pytest.raises(AttributeError, match="done"):
        run(read("README.md"))
