"""Real services through real KISS modems. It runs in real time, so only `make direwolf` collects it."""

import pytest

from tests.links.direwolf import Pack
from tests.service.harness import Fleet, wait_for

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]
PATIENCE_S = 240


@pytest.mark.parametrize(
    ("rate", "names", "settings"),
    [(9600, ("base", "rover", "mule"), ""), (1200, ("base", "rover"), ",air=1200,lead=300ms")],
)
def test_facts_and_mail_cross(short_path, rate, names, settings):
    with Pack(short_path, len(names), rate) as wolves, Fleet(short_path, *names) as fleet:
        base, rover, *_ = (
            robot.start(args=["--radio", f"{wolf.path}@9600{settings}"])
            for robot, wolf in zip(fleet, wolves, strict=True)
        )
        for robot in fleet:
            robot.client.put(f"soil/{robot.name}", "dry")
        mail = base.client.send("rover", "task", "x" * 500)
        wait_for(lambda: all(len(robot.values("soil/")) == len(names) for robot in fleet), PATIENCE_S)
        wait_for(lambda: base.client.outcome(mail).outcome == "delivered", PATIENCE_S)
        assert rover.inbox() == ["x" * 500]
        assert not any("Invalid KISS" in wolf.log() for wolf in wolves)
