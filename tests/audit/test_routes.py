"""Each kind of journey is sound, and is told in an order in which it can have happened."""

from tests.audit.bench import audit_after_stopping, causes, journaling, journals, meet
from tests.audit.bugs import NAMES, errand
from tests.carry.sticks import FatStick, carry
from tests.stack.changes import join
from tines.audit.report import audit


def story(report, *steps):
    """Those kinds of step, or all."""
    route = report["message"]["route"]
    return [f"{hop['robot']} {hop['what']}" for hop in route if hop["step"] in steps or not steps]


def sound(fleet, id, fate):
    report = audit_after_stopping(fleet, id)
    assert (report["verdict"], report["message"]["fate"]) == ("sound", fate), report
    return report


def test_by_way_of_a_mule():
    with journaling(*NAMES) as fleet:
        report = sound(fleet, errand(fleet)[:6].upper(), "arrived")
    assert story(report) == [
        "base wrote it",
        "base confirmed the `send` to a program",
        "mule took custody of it from base",
        "base let go of custody, because mule acked it",
        "rover took it into its inbox from mule",
        "rover showed it to a program",
        "rover closed its copy, because a program was done with it",
        "rover confirmed the `done` to a program",
        "mule closed its copy, because rover acked it",
        "base closed its copy, because a receipt from rover said `done`",
        "base gave the outcome `done`, on a receipt from rover",
    ]


def test_a_spare_that_is_promoted():
    with journaling("base", "mule", "cart", "rover") as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        meet(fleet, "base", "cart")
        fleet["rover"].store.quota = type(fleet["rover"].store.quota)(mail=0)
        fleet.connect("cart", "rover")
        fleet.run(3000)
        meet(fleet, "mule", "cart")
        report = sound(fleet, id, "held")
    assert report["message"]["custodians"] == ["cart"]
    assert story(report, "took", "acked")[-3:] == [
        "cart took a spare from base",
        "cart took custody of it from mule",
        "mule let go of custody, because cart acked it",
    ]


def test_a_long_message_is_one_and_goes_by_either_half():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send("rover", "task", "x" * 1024)
        for pair in ("base", "mule"), ("mule", "rover"), ("mule", "base"):
            meet(fleet, *pair)
        report = sound(fleet, id, "arrived")
        (tail,) = (one.hex() for one, mail in fleet.promises.mail.items() if mail.is_tail)
        assert audit(journals(fleet), tail) == report
        assert sum(audit(journals(fleet))["messages"].values()) == 1
    arrivals = [hop["part"] for hop in report["message"]["route"] if hop["now"] == "inbox"]
    assert sorted(arrivals) == ["head", "tail"]


def test_a_file():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send_file("rover", "map", bytes(40_000))
        for pair in ("base", "mule"), ("mule", "rover"), ("mule", "base"):
            meet(fleet, *pair)
        report = sound(fleet, id, "arrived")
    assert report["message"]["file"]
    assert story(report, "file") == ["rover had the whole file, and took it into its inbox"]


def test_cancelled_and_replaced_mail():
    with journaling(*NAMES) as fleet:
        base = fleet["base"]
        cancelled, replaced = (base.send("rover", topic, "go") for topic in "ab")
        meet(fleet, "base", "mule")
        base.call("cancel", id=cancelled)
        base.send("rover", "b", "stop", replace=True)
        for pair in ("base", "mule"), ("mule", "rover"), ("mule", "base"):
            meet(fleet, *pair)
        for id in cancelled, replaced:
            assert story(sound(fleet, id, "called_back"), "recalled", "cancel", "outcome") == [
                "base closed its copy, because a program cancelled or replaced it",
                "base gave the outcome `pending`, called back",
                "mule closed its copy, because a cancel came from base",
                "base gave the outcome `cancelled`, called back, on a receipt from rover",
            ]


def test_mail_that_expires_on_its_way_or_unread():
    with journaling(*NAMES) as fleet:
        fleet["rover"].reads_mail = False
        unread = fleet["base"].send("rover", "a", "go", 10_000)
        meet(fleet, "base", "rover")
        stranded = fleet["base"].send("rover", "b", "go", 10_000)
        meet(fleet, "base", "mule", ms=12_000)
        meet(fleet, "base", "rover")
        assert "mule dropped its copy, because it had expired" in story(sound(fleet, stranded, "expired"))
        assert story(sound(fleet, unread, "arrived"), "expired", "outcome")[-1].startswith(
            "base gave the outcome `delivered`, expired unread"
        )


def test_a_carrier_that_is_told_to_drop_it():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet["mule"].call("done", id=id)
        sound(fleet, id, "given_up")


def test_mail_for_a_robot_that_is_removed():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet.remove("rover")
        join(fleet["mule"])
        assert story(sound(fleet, id, "given_up"), "removal") == [
            "mule closed its copy, because its sender or recipient was removed from the fleet"
        ]


def test_custody_is_taken_back_from_a_carrier_that_is_removed_and_whose_journal_is_gone():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet.remove("mule")
        join(fleet["base"])
        report = audit(fleet["base"].journal_files() + fleet["rover"].journal_files(), id)
    assert (story(report)[-1], report["message"]["custodians"]) == ("base took custody back", ["base"])
    assert (report["verdict"], causes(report)) == ("incomplete", {("no_journal", "mule")})


def test_a_stick_moves_no_custody():
    with journaling("base", "rover", calls={}) as fleet:
        id, stick = fleet["base"].send("rover", "task", "go"), FatStick()
        for name in "base", "rover", "rover", "base":
            carry(fleet[name], stick)
            fleet.run(100)
        report = sound(fleet, id, "arrived")
    assert story(report, "stick") == ["rover took it into its inbox from a stick, left by base"]
    assert [(hop["step"], hop["robot"]) for hop in report["message"]["route"] if hop["was"] == "carried"] == [
        ("receipt", "base")
    ]


def test_a_boards_word_is_taken_on_trust_and_the_audit_says_so():
    with journaling("base", "rover", boards={"probe": "base"}, judged=False) as fleet:
        probe = fleet.wire("probe", "base")
        ids = fleet["rover"].send("probe", "valve", "x" * 1024), probe.send_mail("rover", "alarm", "dry")
        meet(fleet, "base", "rover", ms=10_000)
        report = audit_after_stopping(fleet)
        assert "rover gave the outcome `delivered`, on a receipt from base" in story(
            audit(journals(fleet), ids[0])
        )
    assert (report["verdict"], causes(report)) == ("incomplete", {("board", "probe")})
    assert (report["unchecked"][0]["messages"], report["messages"]["arrived"]) == (sorted(ids), 2)


def test_a_robot_that_had_not_heard_of_a_member_still_means_that_member():
    with journaling("base", "mule", signed=False) as fleet:
        fleet["base"].robot._members.name_of = lambda id: id.hex()
        id = fleet["base"].send("mule", "task", "go")
        fleet.watchers.clear()
        meet(fleet, "base", "mule")
        assert sound(fleet, id, "arrived")["message"]["to"] == "mule"
