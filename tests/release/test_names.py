"""Every public name of 1.0 is still there, and takes the calls that it took."""

import re
import shutil

import pytest
from griffe import ParameterKind

from tests.api import listing
from tests.release.harness import SOURCE

pytestmark = pytest.mark.system


def breaks(source):
    pinned = re.findall(r"(?m)^(?:class )?([\w.]+)", (SOURCE / "tests/api/public.txt").read_text())
    modules = tuple(module for module in listing.MODULES if module in pinned)
    old, new = listing.public(SOURCE / "impl", modules), listing.public(source, modules)
    assert len(pinned) > 400
    return [name for name in pinned if name not in new or not takes_the_same_calls(old[name], new[name])]


def takes_the_same_calls(old, new):
    if not (old.is_function and new.is_function):
        return old.is_function == new.is_function

    def shapes(function):
        return [
            (None if one.kind is ParameterKind.keyword_only else place, one.kind, one.name, one.required)
            for place, one in enumerate(function.parameters)
        ]

    # A parameter may be added, or gain a default.
    was, now = shapes(old), shapes(new)
    kept = {shape[:3] for shape in was} <= {shape[:3] for shape in now}
    return kept and all(shape in was for shape in now if shape[3])


def test_no_name_has_gone_or_changed():
    assert breaks(listing.SOURCE) == []


@pytest.mark.parametrize(
    ("signature", "is_break"),
    [
        ("def describe(self, mail_id: str)", True),
        ("def message(self, id: str)", True),
        ("def message(self, mail_id: str, *, whole: bool)", True),
        ("def message(self, mail_id: str, *, whole: bool = False)", False),
    ],
)
def test_a_break_is_caught_and_an_addition_is_not(tmp_path, signature, is_break):
    source = shutil.copytree(SOURCE / "impl", tmp_path / "impl")
    client = source / "tines/client/blocking.py"
    client.write_text(client.read_text().replace("def message(self, mail_id: str)", signature))
    assert breaks(source) == ["tines.client.Client.message"] * is_break
