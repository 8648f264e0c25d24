"""What a user is told about a fleet's folder, an invite, a home or a setting, word for word."""

import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.service.test_folder import barn, invites, no_syncs, old
from tests.units.errors import failing, refusal
from tines.service import config, fleet, fleet_folder, joining, setup
from tines.service.files import write_private
from tines.service.home import Home
from tines.service.store import errors_explained, open_store

__all__ = ["barn", "no_syncs", "old"]
LATEST = "use the latest invite from the fleet's folder"


def test_changes_that_a_fleet_refuses(barn, tmp_path, monkeypatch):
    fleet.add_keyed_boards(barn, ["tag"])
    fleet.add(barn, ["Gone"], as_boards=False)
    fleet.remove(barn, ["gone"])
    (tmp_path / "file").touch()
    members = "The members are base, rover, probe, gauge, tag"
    no_name = (
        "cannot be a name: use up to 32 of a-z, A-Z, 0-9, '.', '_' and '-', starting with a letter or digit"
    )
    no_name += ", and put spaces between names"
    exists = "already exists: choose a new folder, or extend a fleet with `tines fleet add`"

    def add(name, as_boards=False):
        return refusal(fleet.add, barn, [name], as_boards=as_boards)

    assert [refusal(fleet.remove, barn, [name]) for name in ("GONE", "x")] == [
        f"unknown_name: GONE has been removed already. {members}",
        f"unknown_name: no member is called 'x'. {members}",
    ]
    for found, text in [
        (refusal(fleet.create, barn, ["a"], []), f"{barn} {exists}"),
        (refusal(fleet.create, tmp_path / "file", ["a"], []), f"{tmp_path / 'file'} {exists}"),
        (
            refusal(fleet.create, tmp_path / "new", [], ["a"]),
            "a fleet needs a robot, since boards have no keys: add one first",
        ),
        (
            refusal(fleet.create, tmp_path / "new", ["a"], ["b@c"], ["c"]),
            "c is a board, and cannot keep another: name a robot",
        ),
        (
            refusal(fleet.rekey, tmp_path / "file", []),
            f"{tmp_path / 'file'} holds no fleet: name the folder of `tines fleet new`",
        ),
        (
            refusal(fleet.rekey, tmp_path, []),
            f"{tmp_path} holds no fleet: name the folder of `tines fleet new`",
        ),
        (refusal(fleet.load, tmp_path), f"{tmp_path} holds no fleet: name the folder of `tines fleet new`"),
        (
            add("BASE"),
            "BASE is a member already: choose another name. "
            "A robot that was wiped joins again with its invite",
        ),
        (add("a,b"), f"'a,b' {no_name}"),
        (add("a@b"), f"'a@b' {no_name}. Only a --board is written NAME@ROBOT"),
        (add("Probe"), "the name 'Probe' is taken by 'probe': choose another"),
        (add("Fleet.json2", True), "a board's folder cannot have the name 'Fleet.json2': choose another"),
        (add("a.INVITE", True), "a board's folder cannot have the name 'a.INVITE': choose another"),
        (add("a@tag", True), "tag is a board, and cannot keep another: name a robot"),
        (
            refusal(fleet.wire, barn, "tag", "base"),
            "tag has keys of its own, so it needs no keeper: wire it to any robot",
        ),
        (refusal(fleet.wire, barn, "rover", "base"), "rover is a robot, not a board: name the board first"),
        (
            refusal(fleet.remove, barn, ["base", "rover"]),
            "that would leave no robot: add another first, or make a new fleet",
        ),
    ]:
        assert found == f"invalid: {text}"
    monkeypatch.setattr(fleet, "MOST_NAMES", 7)
    fleet.add_keyed_boards(barn, ["sixth"])
    too_many = "invalid: a board with keys holds at most 7 names, past and present"
    assert refusal(fleet.add_keyed_boards, barn, ["seventh"]) == too_many
    assert refusal(fleet.create, tmp_path / "new", [*"abc"], [*"de"], [*"fgh"]) == too_many
    monkeypatch.setattr(fleet, "MAX_MEMBERS", 7)
    fleet.add(barn, ["seventh"], as_boards=False)
    assert add("eighth") == "invalid: a fleet has at most 7 members"


def test_changes_that_need_keys(old):
    needs = (
        "invalid: this needs keys for each robot, "
        f"which a fleet from 1.0 gets by `tines fleet upgrade {old}`."
    )
    for found, otherwise in [
        (refusal(fleet.add, old, ["a@mule"], as_boards=True), "give the board's name alone"),
        (refusal(fleet.add_keyed_boards, old, ["a"]), "wire the board to a robot, and add it with --board"),
        (refusal(fleet.wire, old, "a", "mule"), "leave it: until then any robot can be wired to a board"),
        (
            refusal(fleet.remove, old, ["mule"]),
            f"run `tines fleet rekey {old} --remove NAME`, and join again on every robot",
        ),
    ]:
        assert found == f"{needs} Run that first, or {otherwise}"


def test_a_change_that_is_cut_short_is_noted_as_a_later_release_must_find_it(barn, tmp_path, monkeypatch):
    def noted(change, folder, *arguments, **options):
        with pytest.raises(OSError):
            change(folder, *arguments, **options)
        request = json.loads((folder / "fleet.json.next").read_text())["request"]
        (folder / "fleet.json.next").unlink()
        return request

    monkeypatch.setattr(fleet_folder, "_finish", failing(errno.EIO))
    assert noted(fleet.create, tmp_path / "new", ["a"], ["b"], ["c"]) == ["new", ["a"], ["b"], "c"]
    assert noted(fleet.add, barn, ["a"], as_boards=True) == ["add", ["a"], True]
    assert noted(fleet.add_keyed_boards, barn, ["a"]) == ["add_keyed_boards", ["a"]]
    assert noted(fleet.wire, barn, "probe", "rover") == ["wire", "probe", "rover"]
    assert noted(fleet.remove, barn, ["probe"]) == ["remove", ["probe"]]
    assert noted(fleet.rekey, barn, ["probe"]) == ["rekey", ["probe"]]
    assert noted(fleet.upgrade, barn) == ["upgrade", False]


def test_a_folder_that_is_damaged(barn):
    path = barn / "fleet.json"
    sound = json.loads(path.read_text())
    for fields, why in [
        ({key: sound[key] for key in sound if key != "serial"}, "it has no 'serial'"),
        (sound | {"serial": 0}, "its parts do not fit"),
        (
            {key: sound[key] for key in sound if key != "authority"} | {"format": 1},
            "an authority without its public key",
        ),
    ]:
        path.write_text(json.dumps(fields))
        assert refusal(fleet.load, barn) == f"damaged: {path} is damaged ({why}): restore it from a backup"


def test_invites_that_a_home_refuses(barn, old, tmp_path):
    first = invites(barn)
    fleet.remove(barn, ["rover"])
    fleet.add(barn, ["rover"], as_boards=False)
    renamed = invites(barn)
    fleet.rekey(barn, [])
    fleet.rekey(old, [])
    unsigned, twin = invites(old)["mule"], shutil.copytree(old, tmp_path / "twin")
    for folder in old, twin:
        fleet.upgrade(folder)
    base, mule = first["base"], invites(old)["mule"]
    home_of, own_home = (
        "H is the home of base in barn, and this invite is for",
        "give it a home of its own with --home",
    )
    second = (
        "has its keys from another: use the folder that those came from. If that is lost, make a new fleet"
    )
    for had, given, text in [
        (base, first["rover"], f"{home_of} rover in barn: {own_home}"),
        (base, mule, f"{home_of} mule in another fleet called {mule.fleet.name}: {own_home}"),
        (mule, unsigned, f"this invite is from before the fleet had keys, and mule has its own: {LATEST}"),
        (
            mule,
            invites(twin)["mule"],
            f"this invite is from a second upgrade of {mule.fleet.name}, and mule {second}",
        ),
        (invites(barn)["base"], base, f"this invite holds key 1, which key 2 has replaced: {LATEST}"),
        (
            renamed["rover"],
            first["rover"],
            f"this invite holds keys of rover that newer ones have replaced: {LATEST}",
        ),
    ]:
        assert refusal(joining.renewed, "H", had, given) == f"invalid: {text}"
    forged = replace(base.fleet, records=(replace(base.record, serial=99), *base.fleet.records))
    for invite, problem in [
        (replace(base, fleet=forged), "holds a record that its fleet did not sign"),
        (replace(base, secret=mule.secret), "does not hold the keys of base"),
        (replace(base, heir=base.record), "holds another robot's record as its own"),
    ]:
        again = "`tines fleet upgrade FOLDER` writes the true one again"
        assert refusal(joining.check, invite) == f"invalid: this invite {problem}: {again}"
    assert joining.news(unsigned, mule) == ["mule has its keys now."]
    assert joining.news(first["rover"], renamed["rover"])[0] == "rover has new keys now."


def test_homes_that_cannot_be_used(barn, tmp_path, monkeypatch):
    home, (base, rover) = Home(tmp_path / "home"), map(invites(barn).get, ["base", "rover"])
    path = home.path
    assert refusal(setup.read_identity, home) == (
        f"setup: no robot has joined a fleet in {path}: run `tines join INVITE`, "
        "or name another home with --home or TINES_HOME"
    )
    assert refusal(home.try_lock_store) == f"setup: cannot open {path}/lock: No such file or directory"
    assert (
        refusal(write_private, home.lock, "")
        == f"storage: cannot write {path}/lock: No such file or directory"
    )
    (path / "theirs").mkdir(parents=True)
    path.chmod(0o702)
    assert (
        refusal(setup.join, home, base)
        == f"setup: anyone can write to {path}: give --home a folder of its own"
    )
    path.chmod(0o770)
    assert (setup.join(home, base), setup.join(home, base)) == (True, False)
    assert {it.name for it in path.iterdir()} == {
        "theirs",
        "identity.json",
        "config.toml",
        "store.db",
        "lock",
    }
    assert (home.files.name, home.socket.name) == ("files", "tines.sock")
    with home.try_lock_store():
        assert (
            refusal(setup.salvage, home)
            == f"running: {path} is in use: stop `tines run` first, or let the other command end"
        )
    assert setup.salvage(home) == [
        f"saved facts: 0, mail records: 0; the old files are in {path}/damaged-1",
        "Whatever could not be read is lost. Facts come back from other robots; "
        "mail may be missing, and mail that was done may be shown again.",
    ]
    home.identity.write_text("{")
    assert refusal(setup.read_identity, home) == (
        f"damaged: {home.identity} is damaged: "
        "delete it and run `tines join` with this robot's latest invite, which keeps the store"
    )
    home.identity.unlink()
    assert (
        refusal(setup.join, home, rover) == f"invalid: {home.store} is another robot's: choose another --home"
    )
    home.store.write_bytes(b"")
    assert f"the store {home.store} is missing or empty" in refusal(
        errors_explained()(open_store), home, verify=False
    )
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", failing(errno.EACCES))
        foreign = refusal(home.require_joined)
        patch.setattr("sys.platform", "darwin")
        elsewhere = refusal(Home)
    assert foreign == f"setup: {path} belongs to another user: run as that user"
    assert elsewhere == "setup: the tines service needs Linux: use a container or a virtual machine"


def test_a_home_is_where_it_is_told_or_else_in_the_users_data(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("TINES_HOME", "")
    assert Home().path == tmp_path / "tines"
    for length, is_direct in (107, True), (108, False):
        (home := Home(tmp_path / "x".ljust(length - len(f"{tmp_path}//tines.sock"), "x"))).path.mkdir()
        with home.socket_address() as address:
            assert (address == str(home.socket)) == is_direct and os.path.samefile(
                Path(address).parent, home.path
            )


AS_TOML = (
    "Write each setting once, as key = value, "
    'with straight quotes around all but plain numbers: max_disk = "2 GB"'
)
MISTAKES = {
    "listen = 5": "listen: expected text in quotes, not 5",
    "max_mail = 0": "max_mail: must be at least 1",
    'max_fact_age = "0s"': 'max_fact_age: that would drop every fact; for no limit write "none"',
    'max_journal = "99 kB"': "max_journal: must be at least 100 kB",
    'carry = "no"': "carry: 'no' is neither true nor false",
    'forwarding = "x"': "forwarding: 'x' is not one of spread, custody, epidemic",
    'log_level = "x"': "log_level: 'x' is not one of debug, info, warning, error",
    'radio = "m@1200,lead=1s,lead=1s"': "radio: 'm@1200,lead=1s,lead=1s': lead is given twice",
    "[links]": "links: the file has no sections, so take out [links]",
    "PEER = 1": "PEER: no such setting. Did you mean peers?",
    "zzz = 1": f"zzz: no such setting. The settings are {', '.join(config._PARSERS)}.",
    f"ble = ''\n a{'b' * 200}\nc = 1": (
        f"Expected '=' after a key in a key/value pair (at line 2, column 203): `a{'b' * 99}`. {AS_TOML}"
    ),
    "ble = ''\ncarry = true\npeers = [\n\n": f"Invalid value (at end of document): `peers = [`. {AS_TOML}",
}


@pytest.mark.parametrize("text", MISTAKES, ids=range(len(MISTAKES)))
def test_mistakes_in_the_settings(text, tmp_path):
    (path := tmp_path / "config.toml").write_text(text)
    assert refusal(config.load, path, {}) == f"setup: {path}: {MISTAKES[text]}"


def test_settings_that_cannot_be_read_or_cannot_fit_and_the_least_that_can(tmp_path):
    path = tmp_path / "config.toml"
    assert refusal(config.load, tmp_path, {}) == f"setup: cannot read {tmp_path}: Is a directory"
    assert refusal(config.load, path, {"max_mail": "0"}) == "setup: --max-mail: must be at least 1"
    assert refusal(config.load, path, {"max_disk": "1 MB", "max_facts": 10**5}).endswith(
        ": raise it, or lower max_facts, max_mail or max_mail_records"
    )
    least = {
        "max_mail": 1,
        "max_fact_age": "1ms",
        "max_file_disk": 0,
        "max_journal": "100 kB",
        "ble": "None",
        "listen": "",
    }
    loaded = config.load(path, least)
    assert [getattr(loaded, key) for key in least] == [1, 1, 0, 100_000, None, None]
    path.write_bytes(b"\xff")
    assert refusal(config.load, path, {}) == f"setup: {path} is not UTF-8: save it again in that encoding"


@pytest.mark.parametrize("given", [{}, {"max_facts": 100}, {"max_mail": 500}, {"max_mail_records": 600}])
@pytest.mark.parametrize("disk_mb", [40, 300])
def test_quotas_are_lowered_no_further_than_the_disk_needs(given, disk_mb, tmp_path):
    fitted, usual = config.load(tmp_path / "none", given | {"max_disk": f"{disk_mb} MB"}), config.Config()
    assert (
        fitted.max_disk - 1_500_000
        < max(fitted.worst_disk, fitted.counted_disk)
        <= fitted.max_disk
        == disk_mb * 10**6
    )
    assert given.keys() - {"max_mail"} <= {key for key in given if getattr(fitted, key) == given[key]}
    assert "max_facts" in given or fitted.max_facts % (usual.max_facts // 1000) == 0
