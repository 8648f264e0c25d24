import re
from pathlib import Path

FIRST, RADIO = re.findall(r"```python\n(.*?)```", Path(__file__).with_name("README.md").read_text(), re.S)


def test_the_example_runs():
    names = {}
    exec(FIRST, names)
    assert [mail.arrived_at > 600_000 for mail in names["fleet"].promises.mail.values()] == [True]


def test_the_example_of_a_radio_channel_runs():
    names = {}
    exec(RADIO, names)
    assert names["channel"].counts["rover"].packets
