"""`make mutants` takes minutes, so `make test` says at once if a change has left a planted bug behind."""

from tests.mutants.catalog import MUTANTS
from tests.mutants.plant import ROOT


def test_each_planted_bug_still_fits_the_code_in_one_place():
    counts = {one.bug: (ROOT / "impl/tines" / one.file).read_text().count(one.old) for one in MUTANTS}
    assert [bug for bug, count in counts.items() if count != 1] == []
