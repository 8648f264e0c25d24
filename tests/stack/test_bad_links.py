"""Slow, far, narrow and lossy links, with default settings."""

from dataclasses import replace
from statistics import median

import pytest

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.scenes import has_facts, in_contact, pair
from tests.stack.taps import Watcher
from tests.stack.transfer import Job, transfer
from tines.core import wire
from tines.links.sealed.envelope import BUNDLE, OPEN
from tines.robot.settings import RobotSettings

RADIO = Path(rate=4000, queue=2_000_000)


class Frames(Watcher):
    def __init__(self):
        self.tags = []

    def sent(self, who, peer, frame):
        self.tags.append(frame[1])


def path_of(station):
    return next(peer["path"] for link in station.call("status")["links"] for peer in link["peers"])


def has_handed_over(station):
    return lambda: station.store.counts().mail == 0


@pytest.mark.parametrize("burst", [0, 1600, 4000, 10_000])
def test_mail_over_a_slow_radio_takes_little_more_than_the_lines_own_time(burst):
    with pair() as fleet:
        rover, base = fleet
        Job("mail", 500, 100).load(rover, "base")
        fleet.connect(path=replace(RADIO, burst=burst, delay_ms=0))
        fleet.run(9000)
        assert path_of(rover)["rate"] == pytest.approx(RADIO.rate, rel=0.25)
        fleet.run_until(lambda: base.store.counts().mail == 100, 1.5 * 1000 * 100 * 500 / RADIO.rate - 9000)
        waits = fleet.line("rover", "base").queued_ms
        assert median(waits) < 500 and max(waits) < 1500 + burst / 4, "other traffic would wait as long"


@pytest.mark.parametrize("delay_ms", [5, 50, 300, 1500])
@pytest.mark.parametrize(
    "job", [Job("mail", 500, 300), Job("mail", 20, 300), Job("facts", 64, 2000)], ids=str
)
@pytest.mark.slow
def test_a_short_job_on_a_fast_path_is_not_slower_for_being_measured(job, delay_ms, request):
    path = Path(rate=125_000, delay_ms=delay_ms)
    measured = transfer(path, job)
    request.getfixturevalue("plain")
    assert measured.busy > 0.9 * transfer(path, job).busy


@pytest.mark.parametrize("mtu", [1280, 1006, 576, 296])
@pytest.mark.parametrize(
    "job", [Job("facts", 20, 500), Job("facts", 1024, 20), Job("mail", 1024, 20)], ids=str
)
def test_a_tunnel_that_drops_large_packets_in_silence(mtu, job):
    with pair() as fleet:
        rover, base = fleet
        job.load(rover, "base")
        fleet.connect(path=Path(mtu=mtu))
        fleet.run_until(has_handed_over(rover) if job.cargo == "mail" else has_facts(base, job.count), 3000)
        assert path_of(rover)["packet_bytes"] <= mtu - 28


@pytest.mark.parametrize(("mtu", "size"), [(1500, 1452), (1400, 1352), (1280, 1232), (1000, 952), (700, 592)])
def test_a_short_transfer_finds_the_size_that_fits(mtu, size):
    with pair() as fleet:
        rover, _ = fleet
        Job("mail", 500, 80).load(rover, "base")
        fleet.connect(path=Path(rate=25_000, mtu=mtu))
        fleet.run_until(has_handed_over(rover), 5000)
        assert path_of(rover)["packet_bytes"] == size
        assert fleet.line("rover", "base").dropped["mtu"] <= 2


def test_a_repeated_open_does_not_make_a_near_path_seem_far(monkeypatch):
    with pair() as fleet:
        rover, base = fleet
        base.put("t/1", "soon")
        to_lose, send = {("rover", OPEN), ("base", BUNDLE)}, fleet.network.send

        def lose_the_first(sender, target, datagram):
            if (sender, datagram[1]) not in to_lose:
                send(sender, target, datagram)
            to_lose.discard((sender, datagram[1]))

        monkeypatch.setattr(fleet.network, "send", lose_the_first)
        fleet.connect()
        fleet.run_until(lambda: base.robot.node.peers(), 1000, every_ms=1)
        fleet.run_until(has_facts(rover, 1), 100, every_ms=1)
        assert not to_lose


def test_a_path_that_narrows_in_mid_transfer_and_widens_again():
    with pair() as fleet:
        rover, base = fleet
        Job("facts", 500, 4000).load(rover, "base")
        sizes = []
        for mtu, ms in ((1500, 2000), (576, 2000), (1500, 6000)):
            fleet.connect(path=Path(rate=125_000, mtu=mtu))
            before = base.store.fact_count()
            fleet.run(ms)
            assert base.store.fact_count() - before > ms / 10
            sizes.append(path_of(rover)["packet_bytes"])
        assert sizes == [1452, 528, 1452]


@pytest.mark.parametrize("round_trip_ms", [3000, 6000, 30_000])
def test_over_a_long_round_trip_each_message_goes_once_and_is_released(round_trip_ms):
    with pair(watchers=[frames := Frames()]) as fleet:
        rover, base = fleet
        Job("mail", 64, 300).load(rover, "base")
        fleet.connect(path=Path(delay_ms=round_trip_ms // 2))
        fleet.run_until(has_handed_over(rover), 9 * round_trip_ms)
        assert base.store.counts().mail == frames.tags.count(wire.Obs.TAG) == 300
        assert path_of(rover)["round_trip_ms"] == pytest.approx(round_trip_ms, rel=0.05)
        fleet.run(600_000)
        assert [line for line in rover.machine.journal.lines if "lost" in line or "dropped" in line] == []


@pytest.mark.parametrize("seed", range(5))
def test_contact_is_made_and_kept_over_a_far_and_lossy_path(seed):
    with Fleet("rover", "base", seed=seed, signed=False) as fleet:
        rover, base = fleet
        fleet.connect(path=Path(rate=300, delay_ms=15_000, loss=0.2))
        rover.put("t/1", "far")
        fleet.run_until(has_facts(base, 1), 600_000, every_ms=1000)
        fleet.run(3_600_000)
        assert sum("met" in line for line in rover.machine.journal.lines) == 1


@pytest.mark.parametrize(
    "path",
    [
        Path(rate=300, delay_ms=300, queue=6000),
        Path(rate=4000, delay_ms=1000, mtu=576),
        Path(rate=25_000, delay_ms=100, queue=6000, loss=0.2),
        Path(rate=125_000, delay_ms=10, loss=0.05, mtu=1280),
    ],
    ids=["slow", "far and narrow", "lossy and shallow", "fast"],
)
@pytest.mark.parametrize(("cargo", "size"), [("facts", 64), ("mail", 500)])
def test_a_transfer_fills_the_link_and_wastes_little(path, cargo, size):
    job = Job.lasting(60 * (path.delay_ms / 500 + path.mtu / path.rate), path, cargo, size)
    outcome = transfer(path, job)
    assert outcome.meets_target(path), outcome


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_small_packets_that_are_lost_by_chance_show_no_rate(seed):
    with pair(seed=seed) as fleet:
        rover, _ = fleet
        fleet.connect(path=Path(delay_ms=25, loss=0.2))
        for number in range(150):
            rover.put(f"t/{number}", "v" * (number % 4 * 100))
            fleet.run(30)
        assert [path_of(station)["rate"] for station in fleet] == [None, None]


def test_the_targets_are_missed_without_measurement(plain):
    path = Path(rate=4000, delay_ms=1000)
    assert not transfer(path, Job("mail", 500, 100)).meets_target(path)


def test_packets_that_overtake_each_other_are_seldom_sent_again():
    path = Path(rate=125_000, delay_ms=30, jitter_ms=40, duplicate=0.05)
    outcome = transfer(path, Job("mail", 500, 1500))
    assert outcome.busy > 0.7 and outcome.sent < 1.25, outcome


def test_both_ways_at_once():
    with pair() as fleet:
        rover, base = fleet
        rover.reads_mail = False
        (job := Job("mail", 500, 300)).load(rover, "base")
        job.load(base, "rover")
        fleet.connect(path=RADIO)
        line_ms = 1000 * job.needed_bytes(1500) / RADIO.rate
        fleet.run_until(lambda: all(len(one.pages("inbox")) == 300 for one in fleet), 1.3 * line_ms, 1000)


@pytest.mark.parametrize(("first", "second"), [(125_000, 4000), (4000, 125_000)])
@pytest.mark.slow
def test_a_change_of_rate_is_followed(first, second):
    with pair() as fleet:
        rover, _ = fleet
        Job("mail", 1000, 5000).load(rover, "base")
        line = fleet.line("rover", "base")
        for rate, ms in ((first, 10_000), (second, 20_000)):
            fleet.connect(path=Path(rate=rate, delay_ms=20))
            fleet.run(ms)
        assert path_of(rover)["rate"] == pytest.approx(second, rel=0.15)
        assert median(line.queued_ms[-20:]) < 2 * 1000 * 1004 / second + 30


@pytest.mark.slow
def test_a_long_transfer_leaves_no_growing_queue_and_takes_what_other_traffic_leaves():
    with pair() as fleet:
        rover, base = fleet
        Job("mail", 1000, 2500).load(rover, "base")
        fleet.connect(path=Path(rate=8000, delay_ms=25, queue=2_000_000))

        def teleoperate():  # Half of the line, and it never backs off.
            fleet.network.send("rover", "udp:base", bytes(172))
            fleet.after(50, teleoperate)

        fleet.run(20_000)
        teleoperate()
        before = base.store.counts().mail
        fleet.run(400_000)
        assert (base.store.counts().mail - before) * 1150 / 400 > 0.8 * 4000
        assert median(fleet.line("rover", "base").queued_ms[-2000:]) < 400


def test_the_status_has_the_measurements():
    with pair() as fleet:
        rover, _ = fleet
        Job("mail", 500, 2000).load(rover, "base")
        fleet.connect(path=Path(rate=25_000, delay_ms=200, loss=0.1, mtu=1280))
        fleet.run(40_000)
        path = path_of(rover)
        assert 400 < path["round_trip_ms"] < 700 and 0.04 < path["loss"] < 0.18
        assert 0.75 * 25_000 < path["rate"] < 1.1 * 25_000
        assert (path["packet_bytes"], path["full"], path["silent_ms"]) == (1232, True, 0)


def test_a_peer_that_has_gone_is_noticed_within_ten_seconds_of_there_being_mail():
    with pair() as fleet:
        rover, _ = fleet
        fleet.connect()
        fleet.run(1000)
        fleet.part()
        rover.send("base", "task", "report")
        fleet.run(3000)
        assert path_of(rover)["silent_ms"] >= 2000
        fleet.run_until(lambda: not in_contact(rover), 7500)


def test_mail_ages_while_the_link_tries_to_get_it_through():
    with pair() as fleet:
        rover, base = fleet
        fleet.connect()
        fleet.run(1000)
        fleet.part()
        rover.send("base", "task", "go now", lifetime_ms=5000)
        rover.send("base", "task", "go later", lifetime_ms=60_000)
        rover.put("t/1", "old")
        fleet.run(8000)
        fleet.connect()
        fleet.run(1000)
        ((mail,), (fact,)) = base.pages("inbox"), base.pages("get", prefix="t/")
        assert mail["value"] == "go later" and min(mail["age_ms"], fact["age_ms"]) > 8800


def test_a_recipient_that_is_full_is_sent_little_and_gets_the_rest_once_it_has_room():
    with pair(settings={"rover": RobotSettings(), "base": RobotSettings(max_mail=100)}) as fleet:
        rover, base = fleet
        Job("mail", 64, 1000).load(rover, "base")
        fleet.connect()
        fleet.run(60_000)
        assert fleet.line("rover", "base").offered_bytes < 60 * 8000
        base.reads_mail = True
        base.read_mail()
        fleet.run_until(has_handed_over(rover), 120_000)


@pytest.mark.parametrize("job", [Job("mail", 500, 2000), Job("facts", 64, 10_000)], ids=str)
@pytest.mark.slow
def test_a_slow_card_is_not_taken_for_a_slow_link(job):
    with pair() as fleet:
        rover, base = fleet
        job.load(rover, "base")
        rover.flush_ms = base.flush_ms = 50
        fleet.connect()
        fleet.run_until(has_handed_over(rover) if job.cargo == "mail" else has_facts(base, job.count), 3000)


@pytest.mark.slow
@pytest.mark.parametrize("delay_ms", [20, 300])
def test_a_sender_goes_on_after_an_outage_though_its_peer_is_heard_first_and_keeps_talking(delay_ms):
    with pair() as fleet:
        rover, base = fleet

        def talk():
            base.put("pose", str(fleet.now))
            fleet.after(500, talk)

        fleet.connect(path=(path := Path(delay_ms=delay_ms)))
        talk()
        fleet.run(5000)
        fleet.part()
        Job("mail", 500, 40).load(rover, "base")
        fleet.run(7000)
        fleet.line("base", "rover").path = path
        fleet.run(800)
        fleet.connect(path=path)
        fleet.run_until(lambda: base.store.counts().mail == 40, 15_000)
