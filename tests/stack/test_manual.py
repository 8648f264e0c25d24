import re
from pathlib import Path


def test_the_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", Path(__file__).with_name("README.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert [mail.arrived_at > 600_000 for mail in names["fleet"].promises.mail.values()] == [True]
