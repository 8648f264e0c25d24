"""What follows `--radio`, as people type it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tines.links import LinkError
from tines.links.radio.options import Air, parse

FULL = Air(9600, rate=2400, packet=58, duty=0.01, lead_ms=300)


@pytest.mark.parametrize(
    "setting",
    [
        "/dev/ttyUSB0@9600,air=2400,duty=1%,packet=58,lead=300ms",
        " /dev/ttyUSB0 @ 9600 , AIR = 2.4K , Duty = 1 % , packet = 58 bytes , lead = 0.3 s , ",
        "/dev/ttyUSB0@9,600,air=2,400,duty=1.0%,packet=58B,lead=300MS",
        "/dev/ttyUSB0@9.6k air=2.4 kbit/s duty=1% packet=58 lead=300 ms",
        "/dev/ttyUSB0@9600 baud;lead=300ms;packet=58;;duty=1%;air=2.4kbps",
    ],
)
def test_spellings(setting):
    assert parse(setting) == ("/dev/ttyUSB0", FULL)


@pytest.mark.parametrize(
    "device",
    [
        "/dev/serial/by-id/usb-Silicon_Labs_CP2102_USB_to_UART_Bridge_Controller_0001-if00-port0",
        "/dev/serial/by-path/platform-xhci-hcd.0-usb-0:1.3:1.0-port0",
        "/dev/serial/by-id/usb-A@1,_Inc.=#2+é-if00",
        "my modem",
    ],
)
def test_any_name_of_a_device(device):
    assert parse(f"{device}@57600,duty=0.1%") == (device, Air(57_600, duty=0.001))


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("", "not DEVICE@BAUD"),
        (":9600", "not DEVICE@BAUD"),
        (",air=2400", "not DEVICE@BAUD"),
        ("@", "BAUD of"),
        ("@57", "at least 1200, not '57'"),
        ("@9.600", "at least 1200"),
        ("@" + "9" * 5000, "BAUD of"),
        ("@9600,air=64", "64k, or 64bit/s"),
        ("@9600,air=2.4", "2.4k"),
        ("@9600,air=2,4k", "air: '2,4k' is not a rate"),
        ("@9600,air=2,400k", "is not a rate"),
        ("@9600,air=1kB/s", "is not a rate"),
        ("@9600,air=0", "is not a rate"),
        ("@9600,air=", "is not a rate"),
        ("@9600,duty=1", "write 1%, or 100% if"),
        ("@9600,duty=0.01", "write 0.01%, or 1% if"),
        ("@9600,duty=10", "write 10%"),
        ("@9600,duty=0,1%", "duty: '0,1%' is not a percentage"),
        ("@9600,duty=0%", "For no limit"),
        ("@9600,duty=101%", "at most 100"),
        ("@9600,duty=-1%", "not a percentage"),
        ("@9600,duty=nan%", "not a percentage"),
        ("@9600,duty=1%,duty=10%", "duty is given twice"),
        ("@9600,packet=32", "48 to 512"),
        ("@9600,packet=513", "48 to 512"),
        ("@9600,lead=30", "lead: '30' is not a duration with its unit"),
        ("@9600,lead=300s", "more than 10s"),
        ("@9600,kiss", "'kiss' is not one of air="),
        ("@9600,dutycycle=1%", "is not one of air="),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(rest, cause):
    with pytest.raises(LinkError) as refusal:
        parse("/dev/ttyUSB0" + rest)
    assert cause in str(refusal.value) and len(str(refusal.value)) < 500


WORDS = ["air=", "duty=", "packet=", "lead=", *"0159.,%kM @=;-", "00", "ms", "²", "٣", "\n"]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=8).map("".join))
def test_anything_is_refused_or_in_range(rest):
    try:
        _, air = parse("d@9600," + rest)
    except LinkError:
        return
    assert air.baud >= 1200 and 48 <= air.packet <= 512 and 0 <= air.lead_ms <= 10_000
    assert (air.rate is None or air.rate >= 50) and (air.duty is None or 0 < air.duty <= 1)
