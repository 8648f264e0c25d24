"""`tines ros2` between real rclpy and two real services. The drone runs ROS, and the rover does not."""

import io
import json
import re
import time
from types import SimpleNamespace

import pytest

from tests.ros2.ros import PATIENCE_S, Ros
from tests.ros2.test_mapping import DOCUMENTED, DOCUMENTED_MAIL
from tests.service.harness import Fleet
from tests.service.harness import wait_for as wait

pytestmark = [pytest.mark.system, pytest.mark.timeout(600)]

ROUTES = [
    ("to_fleet", "/count", "std_msgs/Int32", "count", 'every = "2s"'),
    ("to_fleet", "/camera", "sensor_msgs/Image", "camera", ""),
    ("to_fleet", "/site", "std_msgs/String", "site", ""),
    ("to_fleet", "/speed", "std_msgs/Float64", "speed", ""),
    ("to_fleet", "/heading", "std_msgs/Float64", "heading", ""),
    ("to_fleet", "/goal", "geometry_msgs/Point", "goal", 'encoding = "cdr"'),
    ("from_fleet", "/fleet/goal", "geometry_msgs/Point", "goal", 'encoding = "cdr"'),
    ("to_fleet", "/mode", "std_msgs/String", "mode", 'every = "0s"'),
    ("from_fleet", "/fleet/mode", "std_msgs/String", "mode", ""),
    ("from_fleet", "/fleet/depth", "std_msgs/Int32", "depth", "all = true"),
]
MAPPING = DOCUMENTED + "".join(
    f'[[{way}]]\nros = "{ros}"\ntype = "{kind}"\nfact = "{fact}"\n{more}\n'
    for way, ros, kind, fact, more in ROUTES
)


def wait_for(condition):
    return wait(condition, PATIENCE_S)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ros")
    with Fleet(folder, "drone", "rover", "scout") as fleet, Ros(folder) as ros:
        drone, rover = fleet["drone"].start(), fleet["rover"]
        rover.start(drone)
        (drone.home / "ros2.toml").write_text(MAPPING)
        drone.client.put("door/hangar", "shut")
        earlier_mail = drone.client.send("scout", "task", "from before the bridge")
        bridge = ros.bridge("bridge", "--home", drone.home)
        ros.wait_for_log("bridge", bridge, "bridging drone")
        problems = ros.subscribe("/tines/problems", qos="latched")
        receipts = ros.subscribe("/tines/receipts", qos="latched")
        outcomes = ros.subscribe("/tines/outcomes", qos="latched")
        ros.advertise("/tines/send", "String")
        ros.advertise("/tines/done", "String")
        yield SimpleNamespace(
            ros=ros,
            drone=drone,
            rover=rover,
            scout=fleet["scout"],
            bridge=bridge,
            earlier_mail=earlier_mail,
            problem=lambda pattern: wait_for(lambda: [p for p in problems() if re.search(pattern, p)]),
            receipts=lambda **like: [r for r in map(json.loads, receipts()) if like.items() <= r.items()],
            outcomes=lambda **like: [o for o in map(json.loads, outcomes()) if like.items() <= o.items()],
        )


def history(robot, topic):
    return [fact.text for fact in robot.client.export(topic) if fact.topic == topic]


def publish_until(world, topic, message, condition):
    """A publisher may count a reader before the reader has found it, so the first message can be lost."""

    def attempt():
        world.ros(f"probe.publish({topic!r}, {message})")
        return condition()

    return wait_for(attempt)


def test_a_best_effort_sensor_reaches_the_fleet_as_json_and_comes_back_typed(world):
    world.ros.advertise("/battery", "BatteryState", "sensor")
    message = "BatteryState(voltage=12.1, current=math.nan, cell_voltage=[4.0, 4.1], present=True)"
    (fact,) = publish_until(world, "/battery", message, lambda: world.rover.client.get("battery/drone"))
    fields = json.loads(fact.value)
    assert (fields["voltage"], fields["current"], fields["cell_voltage"]) == (12.1, "NaN", [4.0, 4.1])
    world.rover.client.put("battery/rover", '{"voltage": 11.5}')
    assert wait_for(world.ros.subscribe("/fleet/battery/rover", "BatteryState", field="voltage"))[0] == 11.5


def test_cdr_goes_there_and_back(world):
    world.ros.advertise("/goal", "Point")
    heard = world.ros.subscribe("/fleet/goal", "Point", field="y")
    assert publish_until(world, "/goal", "Point(y=2.5)", heard)[0] == 2.5
    assert len(world.drone.client.get("goal")[0].value) == 4 + 3 * 8


def test_a_burst_is_thinned_and_its_last_message_is_kept(world):
    world.ros.advertise("/count", "Int32")
    start = time.monotonic()
    world.ros("probe.publish('/count', *[Int32(data=n) for n in range(100)], pause=0.02)")
    wait_for(lambda: world.drone.values("count") == {"count": '{"data":99}'})
    assert len(history(world.drone, "count")) <= 1 + (time.monotonic() - start) / 2


@pytest.mark.parametrize("qos", ["default", "latched", "sensor"])
def test_a_late_subscriber_is_given_the_belief(world, qos):
    wait_for(lambda: world.ros("probe.writers('/fleet/door/hangar')"))
    assert wait_for(world.ros.subscribe("/fleet/door/hangar", qos=qos))[0] == "shut"


def test_what_the_bridge_publishes_never_returns_to_the_fleet(world):
    world.ros.advertise("/mode", "String")
    heard = world.ros.subscribe("/fleet/mode")
    for robot, mode in ((world.rover, "survey"), (None, "hover"), (world.rover, "return")):
        robot.client.put("mode", mode) if robot else world.ros.say("/mode", mode)
        wait_for(lambda mode=mode: heard()[-1:] == [mode] and world.rover.values("mode") == {"mode": mode})
    world.ros.say("/mode", "land")
    wait_for(lambda: heard()[-1] == "land")
    assert sorted(history(world.drone, "mode")) == ["hover", "land", "return", "survey"]


def test_an_echo_made_by_remapping_is_refused(world):
    args = "--ros-args", "-r", "/fleet/mode:=/mode", "-r", "__node:=looped"
    looped = world.ros.bridge("looped", "--home", world.drone.home, *args)
    assert looped.wait(PATIENCE_S) == 78
    assert "would both publish and read /mode" in world.ros.log("looped")


def test_topics_that_ros_cannot_spell_are_escaped_and_announced(world):
    world.rover.client.put_many([("door/3", "open"), ("door/side-gate", "ajar"), (b"door/\xff\x1b", "odd")])
    for name, value in (("id_3", "open"), ("id_side_2dgate", "ajar"), ("id__ff_1b", "odd")):
        assert wait_for(world.ros.subscribe(f"/fleet/door/{name}"))[0] == value
    assert "'door/3', so it is on /fleet/door/id_3" in world.ros.log("bridge")
    assert "\x1b" not in world.ros.log("bridge").replace("\x1b[", "")
    world.rover.client.put("door" + "/" * 60, "deep")
    world.problem("door/+ from rover was not published: .* too long for ROS")


def test_an_oversized_message_is_reported(world):
    world.ros.advertise("/camera", "Image")
    world.ros("probe.publish('/camera', *[Image(data=bytes(20_000))] * 3, pause=0.3)")
    world.problem(r"/camera was not shared: it is 200\d\d bytes, and a fact holds 1024")
    assert world.drone.values("camera") == {}


def test_a_publisher_of_another_type_is_reported(world):
    world.ros("probe.advertise('/heading', Float32)")
    world.problem("/heading cannot be read: it carries std_msgs/msg/Float32")


def test_a_value_of_the_wrong_form_is_reported_and_the_older_belief_withdrawn(world):
    world.rover.client.put("battery/scout", '{"voltage": 9}')
    wait_for(lambda: world.ros("probe.writers('/fleet/battery/scout')"))
    world.rover.client.put("battery/scout", '{"voltage": "low"}')
    world.problem('battery/scout from rover was not published: .* voltage cannot be "low"')
    wait_for(lambda: not world.ros("probe.writers('/fleet/battery/scout')"))


def test_a_deleted_belief_is_withdrawn_and_its_history_can_be_asked_for(world):
    withdrawn = world.ros.subscribe("/tines/withdrawn")
    answers = world.ros.subscribe("/tines/history", qos="latched")
    for topic in ("/tines/delete", "/tines/ask_history"):
        world.ros.advertise(topic, "String")
    world.rover.client.put_many([("door/gate", "open"), ("door/gate", "shut")])
    wait_for(lambda: world.ros("probe.writers('/fleet/door/gate')"))
    world.ros.say("/tines/delete", "door/gate")
    wait_for(lambda: {"topic": "door/gate", "ros": "/fleet/door/gate"} in map(json.loads, withdrawn()))
    wait_for(
        lambda: not world.ros("probe.writers('/fleet/door/gate')") and not world.rover.values("door/gate")
    )

    for question in (
        {"topic": "door/gate", "limit": 2, "ref": 1},
        {"topic": "door/gate", "limt": 2, "ref": 2},
    ):
        world.ros.say("/tines/ask_history", json.dumps(question))
    good, bad = map(json.loads, wait_for(lambda: len(answers()) == 2 and answers()))
    assert [(fact["value"], fact["deleted"]) for fact in good["facts"]] == [("", True), ("shut", False)]
    assert all(fact["vouched_by"] == fact["observer"] for fact in good["facts"])
    assert (good["ref"], good["more"], bad["ref"], bad["error"]) == (1, True, 2, "invalid")
    world.ros.say("/tines/delete", "door/")
    world.problem("has no fact here: is 'door/' one whole topic")


def test_every_value_of_one_topic_comes_typed(world):
    world.drone.client.put_many([("depth", "1"), ("depths", "9"), ("depth", "deep"), ("depth", "1")])
    world.drone.client.delete("depth")
    world.drone.client.put("depth", "2")
    heard = world.ros.subscribe("/fleet/depth", "Int32", "all")
    assert wait_for(lambda: heard()[-1:] == [2] and heard()) == [1, 1, 2]
    world.problem("depth from drone was not published")


def test_sent_mail_has_receipts_until_it_is_delivered(world):
    world.ros.say("/tines/send", DOCUMENTED_MAIL)
    wait_for(lambda: world.receipts(ref=7, state="delivered"))
    (mail,) = world.rover.client.inbox()
    assert (mail.sender, mail.topic, mail.text) == ("drone", "task", "go")
    assert [(r["state"], r["id"]) for r in world.receipts(ref=7)] == [
        ("accepted", mail.id),
        ("delivered", mail.id),
    ]
    world.rover.client.done(mail)
    wait_for(lambda: world.outcomes(ref=7, id=mail.id, outcome="done"))
    assert len(world.receipts(ref=7)) == 2


def test_mail_to_several_is_replaced_cancelled_and_listed(world):
    answers = world.ros.subscribe("/tines/sent", qos="latched")
    for topic in ("/tines/cancel", "/tines/ask_sent"):
        world.ros.advertise(topic, "String")
    goal = {"to": ["rover", "scout"], "topic": "goal", "value": "row 6", "ref": "old"}
    world.ros.say("/tines/send", json.dumps(goal))
    wait_for(lambda: world.receipts(ref="old", to="rover", state="delivered"))
    changes = {"to": "rover", "value": "row 7", "ref": "new", "urgent": True, "replace": True}
    world.ros.say("/tines/send", json.dumps(goal | changes))
    (new, *_) = wait_for(lambda: world.outcomes(ref="new", outcome="delivered", urgent=True))
    wait_for(lambda: world.outcomes(ref="old", to="rover", cancel="in_time", replaced_by=new["id"]))

    assert world.rover.inbox() == ["row 7"]
    world.ros.say("/tines/cancel", new["id"])
    wait_for(lambda: world.outcomes(ref="new", cancel="too_late"))
    world.ros.say("/tines/cancel", "f" * 32)
    world.problem("not cancelled: this robot has sent no message")

    for question in ({"to": "scout", "limit": 1, "ref": 1}, {"outcome": "lost", "ref": 2}):
        world.ros.say("/tines/ask_sent", json.dumps(question))
    good, bad = map(json.loads, wait_for(lambda: len(answers()) == 2 and answers()))
    assert [(one["ref"], one["outcome"]) for one in good["sent"]] == [("old", "pending")] and good["more"]
    assert (bad["ref"], bad["error"]) == (2, "invalid")


def test_receipts_follow_custody_expiry_and_mail_from_before_the_bridge(world):
    world.ros.say(
        "/tines/send", '{"to": "scout", "topic": "t", "value": "v", "lifetime": "1ms", "ref": "brief"}'
    )
    world.ros.say("/tines/send", '{"to": "scout", "topic": "t", "value": "v", "ref": "far"}')
    wait_for(lambda: world.receipts(ref="brief", state="expired"))
    wait_for(lambda: world.receipts(ref="far", state="handed_on", taken_by="rover"))
    world.scout.start(world.drone)
    wait_for(lambda: world.receipts(id=world.earlier_mail, state="delivered"))
    world.scout.kill()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"to": "rovr"}, "rover"),
        ({"value": "x" * 1025}, "1024 bytes"),
        ({"lifetime": 60}, "with its unit"),
        ({"urgent": "yes"}, "true or false"),
        ({"ttl": "1h"}, "no key 'ttl'"),
    ],
)
def test_bad_mail_gets_a_refusal(world, change, cause):
    world.ros.say(
        "/tines/send", json.dumps({"to": "rover", "topic": "t", "value": "v", "ref": cause} | change)
    )
    (receipt,) = wait_for(lambda: world.receipts(ref=cause))
    assert receipt["state"] == "refused"
    assert cause in receipt["message"]


def test_the_inbox_lists_mail_until_it_is_done(world):
    def listed(heard):
        return [[mail["value"] for mail in json.loads(text)] for text in heard()[-1:]]

    early = world.ros.subscribe("/tines/inbox")
    first = world.rover.client.send("drone", "task", "one")
    wait_for(lambda: listed(early) == [["one"]])
    assert json.loads(early()[-1])[0]["vouched_by"] == "rover"
    second = world.rover.client.send("drone", "task", "two")
    wait_for(lambda: listed(early) == [["one", "two"]])
    stop = world.rover.client.send("drone", "task", "stop", urgent=True)
    wait_for(lambda: listed(early) == [["stop", "one", "two"]])
    order = [(mail["urgent"], mail["late"]) for mail in json.loads(early()[-1])]
    assert order == [(True, False), (False, True), (False, True)]
    world.rover.client.cancel(stop)
    world.ros.say("/tines/done", first)
    wait_for(lambda: listed(early) == [["two"]])
    late = world.ros.subscribe("/tines/inbox")
    assert wait_for(lambda: listed(late)) == [["two"]]
    world.drone.client.done(second)
    wait_for(lambda: listed(late) == [[]])
    world.ros.say("/tines/done", "f" * 32)
    world.problem("not marked done: there is no message")


def test_a_file_is_listed_apart_and_never_as_a_value(world):
    inbox, files = world.ros.subscribe("/tines/inbox"), world.ros.subscribe("/tines/files")
    belief = world.ros.subscribe("/fleet/door/plan")
    file = world.rover.client.send_file("drone", "door/plan", io.BytesIO(b"x" * 5000), name="open")
    (listed,) = wait_for(lambda: files() and json.loads(files()[-1]))
    assert (listed["id"], listed["file"]) == (file, {"name": "open", "size": 5000}) and "value" not in listed
    world.problem("door/plan from rover was not published.*it is a file")
    assert wait_for(inbox) and file not in "".join(inbox()) and belief() == []
    assert world.drone.client.save(file, io.BytesIO()) == 5000
    world.ros.say("/tines/done", file)
    wait_for(lambda: files()[-1] == "[]")


def test_the_bridge_outlives_the_service(world):
    heard = world.ros.subscribe("/fleet/door/back")
    world.drone.kill()
    world.ros.say("/tines/send", '{"to": "rover", "topic": "t", "value": "v", "ref": "while down"}')
    wait_for(lambda: world.receipts(ref="while down", state="accepted"))
    world.drone.start(world.rover)
    world.rover.client.put("door/back", "open")
    assert wait_for(heard)[0] == "open"
    wait_for(lambda: world.receipts(ref="while down", state="delivered"))


def test_a_latched_message_is_shared_once_however_often_the_bridge_starts(world):
    world.ros("probe.advertise('/site', String, 'latched') or probe.publish('/site', String(data='barn'))")
    wait_for(lambda: history(world.drone, "site"))
    world.drone.client.delete("site")
    world.bridge.terminate()
    assert world.bridge.wait(PATIENCE_S) == 0
    world.ros("probe.advertise('/speed', Float64, 'latched') or probe.publish('/speed', Float64(data=1.5))")
    world.bridge = world.ros.bridge("again", "--home", world.drone.home)
    wait_for(lambda: history(world.drone, "speed") == ['{"data":1.5}'])
    world.ros.say("/site", "field")
    wait_for(lambda: history(world.drone, "site")[-1:] == ["field"])
    assert history(world.drone, "site") == ["barn", "field"]


def test_every_fact_comes_once_across_restarts_of_the_bridge_and_its_subscriber(world):
    def put(*numbers):
        return world.drone.client.put_many((f"soil/{n % 3}", str(n)) for n in numbers)

    def restart(name):
        world.bridge = world.ros.bridge(name, "--home", world.drone.home)
        world.ros.wait_for_log(name, world.bridge, "bridging drone")

    def wait_until_heard(ids):
        def so_far():
            return [json.loads(text)["id"] for text in heard()]

        assert wait_for(lambda: so_far()[-1:] == ids[-1:] and so_far()) == ids

    def is_saved():
        last = json.loads(heard()[-1])["cursor"] + "\n"
        return [file for file in world.drone.home.glob("ros2-*.cursor") if file.read_text() == last]

    ids = put(*range(1100))
    heard = world.ros.subscribe("/fleet/soil", qos="all")
    wait_until_heard(ids)
    world.bridge.terminate()
    assert world.bridge.wait(PATIENCE_S) == 0
    ids += [*put(1, 2), world.drone.client.delete("soil/1")]
    restart("second")
    wait_until_heard(ids)

    wait_for(is_saved)
    world.bridge.kill()
    ids += put(3)
    restart("third")
    wait_until_heard(ids)

    wait_for(is_saved)
    world.ros("probe.unsubscribe('/fleet/soil')")
    unheard = put(4, 5)
    time.sleep(2)
    heard = world.ros.subscribe("/fleet/soil", qos="all")
    wait_until_heard(unheard)

    (file,) = wait_for(is_saved)
    world.bridge.terminate()
    world.bridge.wait(PATIENCE_S)
    file.write_text("spoilt")
    restart("fourth")
    wait_for(lambda: "/fleet/soil starts again with what is stored" in world.ros.log("fourth"))
    wait_for(lambda: len(heard()) > len(unheard))


@pytest.mark.parametrize("package", ["std_msgs", "geometry_msgs", "sensor_msgs"])
def test_every_common_type_survives_both_encodings(world, package):
    tried, failed = world.ros(f"conversions.failed_round_trips({package})")
    assert tried > 20
    assert failed == []


@pytest.mark.parametrize(
    ("kind", "encoding", "value", "expected"),
    [
        ("std_msgs/msg/Bool", "json", b"true", '{"data":true}'),
        ("std_msgs/msg/Bool", "json", b'"false"', 'data cannot be "false"'),
        ("std_msgs/msg/UInt8", "json", b"256", "data cannot be 256"),
        ("std_msgs/msg/Int32", "json", b"1.5", "data cannot be 1.5"),
        ("std_msgs/msg/Float32", "json", b"1e39", "data cannot be"),
        ("std_msgs/msg/Float32", "json", b"3.4028235e38", '{"data":3.4028235e+38}'),
        ("std_msgs/msg/Float64", "json", b'"-Infinity"', '{"data":"-Infinity"}'),
        ("std_msgs/msg/String", "text", b"a\0b", "data cannot be"),
        ("std_msgs/msg/String", "text", b"\xff", "is not std_msgs/msg/String as text"),
        ("std_msgs/msg/String", "json", b'"\\ud800"', "is not std_msgs/msg/String as json"),
        ("geometry_msgs/msg/Point", "json", b'{"x": 1}', '{"x":1.0,"y":0.0,"z":0.0}'),
        ("geometry_msgs/msg/Point", "json", b'{"w": 1}', "has no field 'w'"),
        ("geometry_msgs/msg/Point", "json", b"[" * 1024, "is not geometry_msgs/msg/Point as json"),
        ("geometry_msgs/msg/Point", "cdr", b"open", "is not geometry_msgs/msg/Point as cdr"),
        ("geometry_msgs/msg/Point", "cdr", b"", "is not geometry_msgs/msg/Point as cdr"),
        ("geometry_msgs/msg/PoseWithCovariance", "json", b'{"covariance": [1]}', "covariance cannot be [1]"),
    ],
    ids=lambda value: str(value)[:32],
)
def test_values_are_checked_against_the_type(world, kind, encoding, value, expected):
    assert expected in world.ros(f"conversions.outcome({kind!r}, {encoding!r}, {value!r})")
