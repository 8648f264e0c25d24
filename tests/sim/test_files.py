"""Traces and workloads, as people save them."""

import pytest

from tines.common.errors import TinesError
from tines.sim import Fact, Message, read_trace, read_workload

CSV = "start,end,a,b\n0,10.5,drone,mule\n1200,1300.25,mule,rover\n"
CONTACTS = [(0, 10.5, "drone", "mule"), (1200, 1300.25, "mule", "rover")]


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "file.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def spells(trace, windows=None):
    return [
        (w.start / 1000, w.end / 1000, trace.names[w.source], trace.names[w.target])
        for w in windows or trace.contacts
    ]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", "  "),
        CSV.replace(",", " , "),
        CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CSV.partition("\n")[2],
        CSV.partition("\n")[2].replace(",", " "),
        "# b a start end\nmule drone 0 10.5\nrover mule 1200 1300.25\n",
        CSV + ",,,\n\n  \n" + CSV,
        "sep=,\nA contact log, week 3\nExported,2024-05-31\n\n# from the logs\n" + CSV,
        '```csv\n"Node B","RSSI","End (ms)","Node A","Start_ms"\nmule,-70,10500,drone,0\n'
        'rover,,"1,300,250",MULE,1.2e6\n```',
        "start,end,a,b\n0:00:00,10.5s,drone,mule\n20m,0:21:40.25,mule,rover\n",
        "start,end,a,b\n1970-01-01 00:00:00,1970-01-01T00:00:10.5Z,drone,mule\n"
        "1970-01-01T01:20:00+01:00,1970-01-01 00:21:40.25,mule,rover\n",
        "1250,1300.25,rover,mule\n0,10.5,drone,mule\n1200,1250,mule,rover\n2,3,mule,drone\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save, text):
    trace = read_trace(save(text))
    assert trace.format == "csv"
    assert [(s, e, a.lower(), b.lower()) for s, e, a, b in spells(trace)] == CONTACTS
    assert len(trace.windows) == 4


def test_spellings_of_one_name_are_one_node(save):
    trace = read_trace(save("start,end,a,b\n0,1,Zoe\u0308,10\n2,3,zoë,2\n4,5,02,10.0\n6,7,２,1.00E+01\n"))
    assert trace.names == ("2", "10", "Zoë")


@pytest.mark.parametrize(
    "text",
    [
        "1700000020 1 2\n1700000040 2 1\n1700000100 2 3\n",
        "1700000020\t1\t2\t1A\t1B\n1700000040 2 1\t1B\t1A\n1700000100\t2\t3\t1B\tTeachers\n",
        "1700000020 1 2 7\n1700000040 2 1 7\n1700000100 2 3 7\n",
        "Office, week 1\nt,i,j\n1700000020,1,2\n1700000040,2,1\n1700000100,2,3\n",
    ],
)
def test_sociopatterns_rows_cover_the_20_seconds_before_their_time(save, text):
    trace = read_trace(save(text))
    assert trace.format == "sociopatterns"
    assert spells(trace) == [(1700000000, 1700000040, "1", "2"), (1700000080, 1700000100, "2", "3")]


def test_the_one(save):
    trace = read_trace(
        save(
            "0.10 CONN 1 2 up\r\n3 conn 2 1 UP\r\n4 C M1 1 2 100\r\n5.5 CONN 2 1 down\r\n6 CONN 1 3 down\r\n"
            "9 CONN 1 2 up\r\n7 CONN 2 3 up\r\n12 CONN 1 2 down\r\n"
        )
    )
    assert spells(trace) == [(0.1, 5.5, "1", "2"), (7, 12, "2", "3"), (9, 12, "1", "2")]
    assert trace.notes == (
        "message events, left out: 1",
        "links never closed, kept up until the last event: 1",
    )


def test_haggle(save):
    rows = "1 2 121 121 1 0", "2 1 50 90 1 0", "1 2 80 100 2 7", "1 77 10 500 1 0", "3 1 300 300 1 0"
    trace = read_trace(save("\n".join(rows).replace(" ", "\t")))
    assert trace.format == "haggle"
    assert spells(trace) == [(50, 100, "1", "2"), (121, 122, "1", "2"), (300, 301, "1", "3")]
    assert "sightings of passers-by, left out: 1" in trace.notes


def test_an_ion_plan_has_one_way_links_with_rates_and_light_times(save):
    trace = read_trace(
        save(
            "## begin ionadmin\n1 1 ''\ns\nm horizon +0\na range +0 +600 1 2 4\na contact +0 +600 1 1 9\n"
            "a contact +20 \t+30 2 1 1000\na contact +30 +40 2 1 500 1.0\nA CONTACT +0 +9 2 3 70\n"
            "a scheme ipn 'ipnfw' 'ipnadminep'\n"
        )
    )
    assert spells(trace, trace.windows) == [(0, 9, "2", "3"), (20, 30, "2", "1"), (30, 40, "2", "1")]
    assert [(w.rate, w.delay_ms) for w in trace.windows] == [(70, 0), (1000, 4000), (500, 4000)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "holds no contacts"),
        ("start,end,a,b\n", "holds no contact"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (CSV + "\n5,n/a,x,y\n", "line 5: END 'n/a' is not a time"),
        (CSV + "5,nan,x,y\n", "line 4: END 'nan'"),
        (CSV + "#REF!,6,x,y\n", "line 4: START '#REF!'"),
        ("start,end,a,b\n45415.58333,45415.58368,x,y\n", "start_days and end_days"),
        ("start\tend\ta\tb\n0\t9\tx\ty\n1.200\t1.300\tx\ty\n", "line 3: START '1.200' could be"),
        ("1 2 5 9 1 0\nn/a 1 5 9 1 0\n", "line 2: OBSERVER 'n/a'"),
        (CSV + "-5,6,x,y\n", "line 4: START '-5'"),
        (CSV + "5,1e99,x,y\n", "line 4: END '1e99' is too large"),
        (CSV + "5,4,x,y\n", "line 4: END is before START"),
        (CSV + "5,6,x\n", "line 4: B is missing"),
        (CSV + "5,6,x,X\n", "line 4: 'x' meets itself"),
        (CSV + '5,6,"x\ny",z\nsoon,7,x,y\n', "line 6: START 'soon'"),
        (CSV + '5,6,x,"y\n7,8,x,z\n', "line 4: a quote"),
        (CSV + "5,6,5,x,y\n", "line 4: it has more cells than the header"),
        ("start,end,b\n0,20,1\n", "line 1: there is no column 'a'"),
        ("start,end,a,b,from\n0,1,x,y,z\n", "line 1: two columns could be 'a'"),
        ("start;end;a;b\n0;1.200;x;y\n", "line 2: END '1.200' could be 1200 or 1.200"),
        ("start,end,a,b\n1700000000000,1700000001000,x,y\n", "name the column start_ms"),
        ("x0 1 2\n20 1 2\n", "line 1: T 'x0'"),
        ("20 1 2\n40 1\n60 1 2\n", "line 2: J is missing"),
        ("0 20 1 2\n20 40 2 3\n", "cannot tell its format"),
        ("1 CONN 1 2 up\n2 CONN 1 2 sideways\n", "line 2: expected TIME CONN"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line_and_cause(save, content, complaint):
    with pytest.raises(TinesError, match=complaint):
        read_trace(save(content))


def test_a_given_format_settles_an_ambiguous_file(save):
    path = save("0 20 1 2\n20 40 2 3\n")
    assert spells(read_trace(path, "csv")) == [(0, 20, "1", "2"), (20, 40, "2", "3")]


@pytest.mark.parametrize(
    "text",
    [
        "time,from,to,lifetime,size\n5,drone,rover,2h,100\n1,mule,drone,,\n7,rover,*,,9\n",
        "5 drone rover 7200 100\n1 mule drone\n7 rover * 1h 9\n",
        "Plan\r\nRecipient;Sender;Time (s);Size (bytes);Lifetime (h)\r\nRover;DRONE;5,0;100;2\r\n"
        "drone;mule;1;;\r\n*;rover;7;9;\r\n",
    ],
)
def test_a_workload_reads_the_same_however_it_was_saved(save, text):
    trace = read_trace(save(CSV))
    workload = read_workload(save(text), trace, lifetime_ms=999, size=33)
    assert workload.messages == (Message(1000, 1, 0, 999, 33), Message(5000, 0, 2, 7_200_000, 100))
    assert workload.facts == (Fact(7000, 2, 9),)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("time,from,to\n", "holds no messages"),
        ("time,from\n1,drone\n", "line 1: there is no column 'to'"),
        ("time,from,to\n1,drone,rovr\n", "line 2: the trace has no node 'rovr'. It has drone, mule, rover"),
        ("time,from,to\n1,drone,\n", "line 2: TO is missing"),
        ("time,from,to,size\n1,drone,mule,2000\n", "line 2: SIZE is 2,000"),
        ("time,from,to,size_kB\n1,drone,mule,1\n", "line 1: .*'size_kB'"),
        ("time,from,to,lifetime\n1,drone,mule,soon\n", "line 2: LIFETIME 'soon'"),
        ("soon,drone,mule\n1,drone,mule\n", "line 1: expected the header"),
        ("time,from,to\n1700000000,drone,mule\n", "the trace's clock: 0 to 1300 s"),
    ],
)
def test_a_bad_workload_is_refused_with_its_line_and_cause(save, text, complaint):
    trace = read_trace(save(CSV))
    with pytest.raises(TinesError, match=complaint):
        read_workload(save(text), trace)
