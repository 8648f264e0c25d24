"""Fixtures that several areas use."""

import pytest

from tines.links.sealed import greetings


@pytest.fixture
def plain(monkeypatch):
    """Every sealer stamps its greetings as 1.0 does, so each takes the others for 1.0 robots."""
    monkeypatch.setattr(greetings, "KNOWS_BUNDLES", 0)
