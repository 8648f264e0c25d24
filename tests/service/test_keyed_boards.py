"""A board with keys, as the fleet's folder makes it and as robots treat it."""

import pytest
from click.testing import CliRunner

from tests.stack.fleet import Fleet
from tines.cli import main
from tines.cli.fleet import fleet as command
from tines.cli.glance import print_fleet
from tines.common.errors import TinesError
from tines.service import fleet as folders
from tines.service import fleet_folder
from tines.service.board_identity import FILES, keyed_identity


def run(*words, status=0):
    result = CliRunner().invoke(main, [command.name, *map(str, words)])
    assert result.exit_code == status, result.output
    return result.output


def identity_in(folder):
    """From the file for MicroPython. The header must have the same bytes."""
    names = {}
    exec((folder / "tines_identity.py").read_text(), names)
    header = (folder / "tines_identity.h").read_text().partition("TINES_IDENTITY {")[2].partition("}")[0]
    assert (
        bytes(int(word, 16) for word in header.replace("\\", "").split(",") if word.strip())
        == names["IDENTITY"]
    )
    return names["IDENTITY"]


@pytest.fixture
def barn(tmp_path):
    run("new", tmp_path / "barn", "base", "rover", "--keyed-board", "probe", "--board", "lamp")
    return tmp_path / "barn"


def test_it_gets_a_secret_identity_and_no_invite(barn):
    assert str(barn / "gauge/tines_identity.h") in run("add", barn, "gauge", "--keyed-board")
    authority = fleet_folder.read(barn)
    assert (authority.fleet.robots, authority.fleet.keyed_boards) == (("base", "rover"), ("probe", "gauge"))
    for name in "probe", "gauge":
        assert identity_in(barn / name) == keyed_identity(authority.invite(name))
        assert {(barn / name / file).stat().st_mode & 0o777 for file in FILES} == {0o600}
        others = {secret for owner, secret in authority.secrets.items() if owner != name} | {authority.secret}
        assert not any(secret in identity_in(barn / name) for secret in others)
    assert sorted(path.name for path in barn.glob("*.invite")) == ["base.invite", "rover.invite"]
    assert "IDENTITY =" not in (barn / "lamp/tines_identity.py").read_text()


def test_rekeying_removing_and_replacing(barn):
    secret = fleet_folder.read(barn).secrets["probe"]
    assert "Flash probe" in run("rekey", barn)
    assert secret + folders.load(barn).id + folders.load(barn).key in identity_in(barn / "probe")
    run("remove", barn, "rover")
    assert [*fleet_folder.read(barn).heirs] == ["base"]
    run("remove", barn, "probe")
    assert not (barn / "probe").exists() and not folders.load(barn).keyed_boards
    run("add", barn, "probe", "--keyed-board")
    assert secret not in identity_in(barn / "probe")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda barn: folders.wire(barn, "probe", "base"), "needs no keeper"),
        (lambda barn: folders.wire(barn, "lamp", "probe"), "cannot keep another"),
        (lambda barn: folders.add(barn, ["fan@probe"], as_boards=True), "cannot keep another"),
        (lambda barn: folders.create(barn / "x", ["a"], ["b@c"], ["c"]), "cannot keep another"),
        (lambda barn: folders.add(barn, ["Probe"], as_boards=False), "is taken"),
        (lambda barn: folders.add_keyed_boards(barn, ["lamp"]), "is taken"),
        (lambda barn: folders.add_keyed_boards(barn, ["fan@base"]), "Only a --board"),
        (lambda barn: folders.add_keyed_boards(barn, [f"s{n}" for n in range(1900)]), "at most 1900 names"),
        (lambda barn: folders.remove(barn, ["base", "rover"]), "leave no robot"),
    ],
)
def test_what_is_refused(barn, change, why):
    before = fleet_folder.read(barn)
    with pytest.raises(TinesError, match=why):
        change(barn)
    assert fleet_folder.read(barn) == before


def test_a_board_is_of_one_kind(barn):
    assert "--board or --keyed-board" in run("add", barn, "fan", "--board", "--keyed-board", status=2)


def test_a_robot_expects_no_report_of_it_and_sends_it_no_file(capsys):
    with Fleet("base", "rover") as fleet:
        fleet.add_keyed_board("probe")
        fleet["base"].join()
        fleet.connect()
        fleet.run(5000)
        rover = fleet["rover"]
        with pytest.raises(TinesError, match="a file cannot be sent to probe: it is a board"):
            rover.send_file("probe", "map", b"big")
        assert rover.call("status")["identity"]["upgrade"] is None
        print_fleet(rover.call("fleet"))
    assert "a board with keys" in capsys.readouterr().out
