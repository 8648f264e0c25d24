"""Settings, durations and sizes as people write them."""

import re
from dataclasses import fields, replace

import pytest

from tests.service.expect import refused
from tines.cli.run import run
from tines.common.units import format_duration, format_size, parse_count, parse_duration, parse_size
from tines.service import config
from tines.service.config import TEMPLATE, Config


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "config.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return config.load(tmp_path / "config.toml", flags)

    return load


def test_the_template_shows_every_setting_with_its_default_and_each_has_a_flag(load):
    assert load(TEMPLATE) == Config()
    uncommented, settings = re.subn(r"(?m)^# (\w+ = )", r"\1", TEMPLATE)
    no_links = {"interfaces": (), "peers": (), "listen": None, "serial": (), "radio": (), "ble": None}
    names = {field.name for field in fields(Config)} - {"mail_tracked"}  # That follows from max_disk.
    assert replace(load(uncommented), **no_links) == Config() and settings == len(names)
    assert {param.name for param in run.params} == names | {"home"}


def test_a_radio_keeps_the_settings_after_its_commas(load):
    radios = ("/dev/a@9600,air=2400, duty=1%", "/dev/b@57600")
    assert load(f"radio = {list(radios)}").radio == load(f'radio = "{", ".join(radios)}"').radio == radios
    assert load('radio = "/dev/c@1200"', radio=radios).radio == radios


def test_a_flag_overrides_carry_either_way(load):
    assert not load("carry = false").carry and not load("", carry=False).carry
    assert load('carry = "False"', carry=True).carry


def test_flags_override_the_file_and_addresses_turn_its_discovery_off(load):
    text = 'interfaces = "wlan0"\npeers = ["a:1"]\nmax_facts = 5\nmax_fact_age = "1d"'
    assert load(text, max_facts="10k", max_fact_age="none") == Config(("wlan0",), ("a:1",), max_facts=10_000)
    assert load(text, peers=["b:2"]).interfaces == load(text, listen="c:3").interfaces == ()
    assert load(text, peers=["b:2"], interfaces=["eth0"]).interfaces == ("eth0",)


@pytest.mark.parametrize(
    "text",
    [
        'peers = ["a:1", "b:2"]\nforwarding = "epidemic"\nmax_facts = 20_000',
        '\ufeffpeers = "a:1, b:2"\r\n\r\n  forwarding="Epidemic"  \r\nmax_facts = "20,000"\r\n',
        "peers = [\n' a:1',\n'b:2',\n]\nforwarding = 'EPIDEMIC' # note\nmax_facts = '20k'",
    ],
)
def test_spellings_of_one_file_agree(load, text):
    assert load(text) == Config(peers=("a:1", "b:2"), forwarding="epidemic", max_facts=20_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('peer = "a:1"', "Did you mean peers"),
        ("Max-Facts = 5", "Did you mean max_facts"),
        ("zzz = 5", "The settings are interfaces, peers"),
        ("[links]\npeers = []", r"take out \[links\]"),
        ("\nmax_disk = 2 GB\n", "line 2.*`max_disk = 2 GB`.*straight quotes"),
        ("forwarding = “custody”", "straight quotes"),
        ("max_fact_age = 30", "max_fact_age: '30' is not a duration with its unit"),
        ('max_fact_age = "0s"', "would drop every fact"),
        ("max_mail = 0", "at least 1"),
        ("max_mail = true", "not a whole number"),
        ("max_facts = 1.000", "not a whole number"),
        ("listen = 7465", "text in quotes"),
        ('forwarding = "flood"', "not one of spread, custody, epidemic"),
        ('carry = "never"', "neither true nor false"),
        ('max_disk = "5 MB"', "raise it, or lower max_facts"),
        ('max_disk = "1 GB"\nmax_facts = "1M"', "could need 3.4 GB"),
        ("max_mail = 5".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with refused("setup", message):
        load(text)


@pytest.mark.parametrize(
    ("text", "facts", "mail", "records"),
    [
        ('max_disk = "21.7 MB"', 100, 10, 500),
        ('max_disk = "24 MB"', 300, 30, 1500),
        ('max_disk = "100 MB"', 8500, 850, 42_500),
        ('max_disk = "45 MB"\nmax_mail = 2000\nmax_mail_records = 12000', 1100, 2000, 12_000),
        ('max_disk = "20.71 MB"\nmax_facts = 1\nmax_mail = 1\nmax_mail_records = 1', 1, 1, 1),
        ('max_disk = "947 MB"\nmax_facts = 100000\nmax_mail = 10000', 100_000, 10_000, 500_000),
        (
            'max_disk = "947 MB"\nmax_facts = 100000\nmax_mail = 10000\nmax_mail_records = 500000',
            *(100_000, 10_000, 500_000),
        ),
    ],
)
def test_what_1_0_fitted_to_a_disk_still_fits_it_with_as_many_facts_and_messages(
    load, text, facts, mail, records
):
    config = load(text)
    assert config.worst_disk <= config.max_disk and config.max_facts == facts
    assert config.max_mail <= mail <= config.max_mail * 13 / 11
    assert config.max_mail_records >= (records if "records" in text else records // 2)


def test_quotas_that_are_not_set_give_way_to_those_that_are(load):
    small = load('max_disk = "100 MB"\nmax_mail = 5000')
    assert 0 < small.max_facts < Config().max_facts and small.max_mail == 5000
    assert 99_000_000 < small.worst_disk <= 100_000_000
    assert load('max_mail = "1M"').max_mail_records == 1_000_000
    large = load('max_facts = "1M"')
    assert large.max_facts == 1_000_000 and large.max_disk == large.worst_disk > Config().max_disk


@pytest.mark.parametrize(
    ("parse", "spellings", "expected"),
    [
        (parse_duration, ["90m", "1h30m", "1.5 H", " 1 hour 30 mins ", "5400s", "5400000ms"], 5_400_000),
        (parse_size, ["1.5GB", "1.5 g", "1500 MB", "1500000000 bytes"], 1_500_000_000),
        (parse_size, ["1KiB", "1 ki"], 1024),
        (parse_count, ["10000", "10,000", "10_000", "10 000", "10k"], 10_000),
    ],
)
def test_quantities(parse, spellings, expected):
    assert {parse(spelling) for spelling in spellings} == {expected}


@pytest.mark.parametrize(
    "text", ["", "60", "1h30", "-5s", "1,5h", "2 months", "3M", "1:30", "9" * 20 + "y", "1s" * 99]
)
def test_an_ambiguous_duration_is_refused(text):
    with refused("invalid"):
        parse_duration(text)


def test_quantities_are_shown_briefly():
    assert list(map(format_duration, (5, 2950, 60_000, 7_199_000, 90_000_000))) == [
        "5ms",
        "2.9s",
        "1m",
        "1h59m",
        "1d1h",
    ]
    assert list(map(format_size, (5, 1_540_000, 10**9))) == ["5 B", "1.5 MB", "1 GB"]
