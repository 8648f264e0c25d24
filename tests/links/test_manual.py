"""docs/links.md: its examples run, and its table of drops is the code's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tines.links import DROP_CAUSES

PAGE = (Path(__file__).parents[2] / "docs/links.md").read_text()


@pytest.mark.parametrize(
    ("heading", "output"),
    [("## Links in your own program", "b'open'\n"), ("## Writing a transport", "conforms\n")],
)
def test_the_examples_run(heading, output):
    section = PAGE.partition(heading)[2].partition("\n## ")[0]
    code = "\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL))
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == (output, "")


def test_every_cause_of_a_drop_is_explained():
    assert all(f"| `{cause}` |" in PAGE for cause in DROP_CAUSES)
