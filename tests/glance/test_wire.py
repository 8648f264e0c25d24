"""Reports over a wire between two robots, where nothing makes good a loss."""

import pytest

from tests.robot.rig import Rig, Wire, settle
from tines.core import wire
from tines.robot.invite import Fleet, Invite
from tines.robot.machine import Usage


@pytest.mark.parametrize("lost", [(), (0,), (1,), (2,), (0, 1), (3, 4), (5, 6)])
def test_a_warning_gets_through_whichever_words_are_lost(tmp_path, monkeypatch, lost):
    fleet = Fleet.found("barn", ["base", "rover"], lambda count: bytes(count))
    base, rover = rigs = [Rig(tmp_path, Invite(name, fleet)).start() for name in ("base", "rover")]
    send, words = Wire.send, []

    def lossy(self, addr, frame):
        if frame[1] == wire.Word.TAG:
            words.append(frame)
            if len(words) - 1 in lost:
                return
        send(self, addr, frame)

    def run(seconds):
        for _ in range(seconds // 5):
            for rig in rigs:
                rig.skip(5000)
            settle(*rigs)

    monkeypatch.setattr(Wire, "send", lossy)
    base.wire.plug(rover.wire)
    settle(*rigs)
    rover.usage = lambda: Usage("", 0, 0, 0)
    run(70)
    assert "disk_full" in [warning["code"] for warning in base.ask("fleet")["members"][1]["warnings"]]
    assert rover.ask("fleet")["members"][0]["version"]
    assert len(words) <= 8 + 6 * len(lost)
    for rig in rigs:
        rig.stop()
