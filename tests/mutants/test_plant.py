"""The runner counts a bug as caught only when it was planted and a check noticed."""

import pytest

from tests.mutants.catalog import Mutant, vectors
from tests.mutants.plant import verdict

pytestmark = pytest.mark.system
CHECK = vectors("frames")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("no such line", "", "STALE"),
        ("U32_MAX = ", "U32_MAX = 0 + ", "SURVIVED"),
        ("U32_MAX = ", "U32_MAX = (", "FAILED FOR ANOTHER REASON"),
        ("U32_MAX = ", "U32_MAX = 1 + ", "killed"),
    ],
)
def test_verdict(old, new, expected):
    assert verdict(Mutant("a test", "core/ages.py", old, new, CHECK))[0] == expected
