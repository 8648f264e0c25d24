"""No model is without a test that holds the code to it, and one in which it rejects a planted bug."""

import re
from pathlib import Path

import pytest

from model.runner.tlc import MODELS

# These add only fairness, a choice of hops or output to the actions of another.
NO_RULES_OF_THEIR_OWN = {"CustodyEdges", "CustodyLive", "CustodyRing", "Journal", "SpreadEdges", "SpreadLive"}


@pytest.mark.parametrize("marker", ["oracle", "planted"])
def test_every_model_is_a_judge(marker):
    sources = "".join(path.read_text() for path in Path(__file__).parents[1].glob("*/test_*.py"))
    judges = set(re.findall(r"\w+", " ".join(re.findall(rf"mark\.{marker}\((.*)\)", sources))))
    assert judges - {"reference"} == {path.stem for path in MODELS.glob("*.tla")} - NO_RULES_OF_THEIR_OWN
