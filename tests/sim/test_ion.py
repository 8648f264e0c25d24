"""ION contact plans, held to the manual of `ionrc` and to what `ionadmin` does."""

from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from tines.common.errors import TinesError
from tines.sim import Message, Settings, Simulation, Workload, read_trace, simulate

DATA = Path(__file__).parent / "data"
LINK, BACK, RANGE = "a contact +0 +60 1 2 100;", "a contact +0 +60 2 1 100;", "a range +0 +999 1 2 0;"
DAY = 86_400


@pytest.fixture
def plan(tmp_path):
    """Reads commands that have a semicolon for a line's end."""

    def read(text):
        (tmp_path / "plan").write_text(text.replace(";", "\n"))
        return read_trace(tmp_path / "plan")

    return read


def links(trace):
    """Each as start, end, "from>to", rate and light time, in seconds."""
    name = trace.names
    return [
        (w.start / 1000, w.end / 1000, f"{name[w.source]}>{name[w.target]}", w.rate, w.delay_ms / 1000)
        for w in trace.windows
    ]


def test_additions_that_are_no_contacts_are_passed_over():
    trace = read_trace(DATA / "other-commands.ionrc")
    assert links(trace) == [(0, 600, "1>2", 1000, 0), (0, 600, "2>1", 1000, 0)]
    assert "commands that are not about contacts, left out: 2" in trace.notes


def test_a_relative_reference_moves_the_last_one_on():
    first, second = read_trace(DATA / "relative-reference.ionrc").windows
    assert second.start - first.start == 600_000


def test_a_range_from_the_higher_node_holds_one_way():
    trace = read_trace(DATA / "one-way-range.ionrc")
    assert links(trace) == [(0, 3600, "1>2", 1000, 0), (0, 3600, "2>1", 1000, 600)]
    assert trace.notes == ("contacts with no range, given no light time: 1",)


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("@ +100;@ +20;a contact +1 +2 1 2 9", [(121, 122)]),
        ("@ +100;a contact +1 +2 1 2 9;@ 0;a contact +1 +2 1 2 9", [(1, 2), (101, 102)]),
        ("@ 1970/01/02-00:00:00;a contact +5 1970/01/02-00:01:00 1 2 9", [(DAY + 5, DAY + 60)]),
        ("a contact 1970/1/2-0:0:5 1970/01/02-00:01:00 1 2 9;a contact +0 +9 1 1 9", [(DAY + 5, DAY + 60)]),
        ("@ 1970/01/02-00:00:00;a contact 1m 1h 1 2 9", [(DAY + 60, DAY + 3600)]),
        ("a contact 0 60 1 2 9;a contact 0 9 2 1 9;d contact 0 2 1", [(0, 60)]),
        ("#TODO! more;  # a contact +0 +1 1 2 9;add contact +1 +2 1 2 9 # by day", [(1, 2)]),
        (LINK + "a contact +70 +80 1 2 9;d contact +0 1 2", [(70, 80)]),
        (LINK + "a contact +70 +80 1 2 9;@ +70;d contact +0 1 2", [(0, 60)]),
        (LINK + "a contact +70 +80 1 2 9;a contact +1 +2 2 1 9;d contact * 1 2", [(1, 2)]),
        (LINK + "d contact +0 1 2;a contact +5 +9 1 2 9", [(5, 9)]),
        (LINK + "a contact 0 0 1 2 0;d contact 0 1 2", [(0, 60)]),
        (LINK + "^ 7;a contact +50 +70 1 2 100", [(0, 70)]),
        (LINK + "^ 7;a contact +70 +80 1 2 9;d contact * 1 2;^ 1", [(0, 60)]),
        ("@ +9;" + LINK + "q;a contact +70 +80 1 2 9;1 2 '';a contact +1 +2 1 2 9", [(1, 2), (9, 69)]),
    ],
)
def test_when_contacts_are(plan, text, periods):
    assert [link[:2] for link in links(plan(text))] == periods


def test_a_change_gives_a_contact_another_rate(plan):
    assert links(plan(LINK + "c contact +0 1 2 7")) == [(0, 60, "1>2", 7, 0)]


@pytest.mark.parametrize(
    ("ranges", "out", "back"),
    [
        ("a range +0 +60 1 2 5", [(0, 5)], [(0, 5)]),
        ("a range +0 +60 1 2 5;a range +0 +60 2 1 7", [(0, 5)], [(0, 7)]),
        ("a range +0 +60 2 1 7;a range +0 +60 1 2 5", [(0, 5)], [(0, 7)]),
        ("a range +0 +60 1 2 5;a range +20 +30 2 1 7", [(0, 5)], [(0, 5), (20, 7), (30, 5)]),
        ("a range +30 +90 1 2 9;a range +0 +30 1 2 5", [(0, 5), (30, 9)], [(0, 5), (30, 9)]),
        ("a range +1 +20 2 1 5;a range +40 +50 2 1 9;a range +60 +70 2 1 1", [(0, 0)], [(0, 5), (40, 9)]),
        ("a range +0 +60 1 2 5;a range +30 +60 1 2 9", [(0, 5)], [(0, 5)]),
        ("a range +0 +60 1 2 5;d range +0 1 2", [(0, 0)], [(0, 0)]),
        ("a range +0 +60 1 2 5;d range +0 2 1", [(0, 5)], [(0, 0)]),
        ("a range +0 +60 1 2 5;a range +0 +60 2 1 7;d range * 1 2", [(0, 0)], [(0, 7)]),
        ("a range +0 +60 1 2 5;d range * 1 2;a range +0 +60 1 2 1.3", [(0, 1.3)], [(0, 1.3)]),
    ],
)
def test_light_time_follows_the_ranges(plan, ranges, out, back):
    found = links(plan(LINK + BACK + ranges))
    assert [[(one[0], one[4]) for one in found if one[2] == way] for way in ("1>2", "2>1")] == [out, back]


@pytest.mark.parametrize(("low", "high"), [("9", "10"), ("7", "1.2"), ("1.9", "1.10"), ("0.3", "4")])
def test_nodes_compare_as_numbers(plan, low, high):
    both = f"a contact +0 +9 {low} {high} 9;a contact +0 +9 {high} {low} 9;"
    assert sorted(link[4] for link in links(plan(both + f"a range +0 +9 {low} {high} 5"))) == [5, 5]
    assert sorted(link[4] for link in links(plan(both + f"a range +0 +9 {high} {low} 5"))) == [0, 5]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("a contact -1 -1 3 3 0", "registrations, left out"),
        ("a contact 0 0 1 3 0 0", "hypothetical contacts, left out"),
        ("a contact +5 0 1 3 100", "hypothetical contacts, left out"),
        ("a contact 0 +60 1 3 100", "hypothetical contacts, left out"),
        ("a contact +0 +9 1 1 9", "loopback or empty contacts, left out"),
        ("a contact +0 +9 2 1 0", "loopback or empty contacts, left out"),
        ("a contact +0 +9 2 1 9 0.0", "contacts with a confidence of 0, left out"),
        ("c contact +0 1 2 100 0.5", "contacts with a confidence below 1, taken as certain"),
        ("a contact +50 +70 1 2 9", "contacts that overlap an earlier one, left out"),
        ("a range +50 +70 1 2 9", "ranges that overlap an earlier one, left out"),
        ("a range +5 +5 2 1 9", "loopback or empty ranges, left out"),
        ("d contact +1 1 2", "changes or deletions that match nothing, left out"),
        ("c contact +0 2 1 9", "changes or deletions that match nothing, left out"),
        ("d range * 1 3", "changes or deletions that match nothing, left out"),
        (
            "d range +0 1 2;a range +1 +60 1 2 0",
            "contacts with a range for only a part, given the last or first",
        ),
        ("r 'ionadmin more.ionrc'", "commands that run a program, not followed"),
        ("q;a contact +70 +80 1 2 9", "commands after q, left out"),
        ("^ 2;" + LINK, "further regions, played as one fleet with the first"),
        ("a range +0 60 1 3 1", "times without a +, taken as relative"),
        ("a range +0 +60 moon earth 1", "ranges between names that are no numbers, taken both ways"),
        ("g plan ipn:2.0", "commands that are not about contacts, left out"),
    ],
)
def test_what_is_left_out_or_assumed_is_counted(plan, text, note):
    trace = plan(LINK + RANGE + text)
    assert (links(trace), trace.notes) == ([(0, 60, "1>2", 100, 0)], (f"{note}: 1",))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("a contcat +0 +9 1 2 100", "expected an ION command"),
        ("a link +0 +9 1 2 100", "expected an ION command"),
        ("d rnage * 1 2", "expected an ION command"),
        ("contact +0 +9 1 2 100", "expected an ION command"),
        ("c range +0 1 2 9", "cannot change a range"),
        ("a contact +0 +9 1 2", "RATE is missing"),
        ("a contact +0 +9 2 1 9 50", "CONFIDENCE '50' is not from 0 to 1"),
        ("a contact +0 +9 2 1 9 1 9", "'9' is one word too many"),
        ("d contact +0 +60 1 2", "'2' is one word too many"),
        ("a contact +9 +1 2 1 9", "END is before START"),
        ("a range +0 soon 1 2 9", "END 'soon' is not a time"),
        ("a contact +0 2024/05/31-14:00:00 2 1 100", "it mixes dates"),
        ("@", "TIME is missing"),
        ("^ mars", "REGION 'mars'"),
    ],
)
def test_a_bad_command_is_refused_with_its_line_and_cause(plan, line, complaint):
    with pytest.raises(TinesError, match=f"line 2: .*{complaint}"):
        plan(LINK + line)


def test_mail_takes_the_light_time_of_the_moment(plan):
    trace = plan("a contact +0 +900 1 2 999;a range +0 +100 1 2 1;a range +100 +900 1 2 200")
    result = simulate(trace, Workload((Message(10_000, 0, 1), Message(110_000, 0, 1))))
    assert [verdict.arrived // 1000 for verdict in result.verdicts] == [11, 310]


def test_a_link_is_measured_only_while_its_range_allows(plan):
    ranges = "a range +0 +20 1 2 1;a range +20 +40 1 2 99;a range +40 +60 1 2 1"
    simulation, measured = Simulation(plan(LINK + BACK + ranges), Workload(), Settings()), []
    for time in (10_000, 30_000, 50_000):
        simulation.run_until(time)
        measured.append(bool(simulation.robots[0].radio.paths))
    assert measured == [True, False, True]


def test_any_jumble_of_words_is_a_plan_or_is_refused(plan):
    words = [
        "a",
        "c",
        "d",
        "q",
        "1",
        "2",
        "@",
        "^",
        "*",
        "#",
        "0",
        "-1",
        "+0",
        "+9",
        "1.2",
        "0.0",
        "1e9",
        "٣",
        "nan",
        "contact",
        "range",
        "2024/13/1-0:0:0",
        "2024/1/1-0:0:0",
    ]
    lines = [line.split() for line in (LINK + RANGE + "c contact +0 1 2 9 1;d range * 1 2;@ +9").split(";")]
    random, read = Random(1), 0
    for _ in range(200):
        jumbled = [[random.choice(words) if random.random() < 0.08 else w for w in line] for line in lines]
        with suppress(TinesError):
            read += bool(plan(";".join(map(" ".join, jumbled))).windows)
    assert 20 < read < 180
