"""Names and numbers that others rely on: what modules export, what is stored, and which events are equal."""

import importlib
import re
from pathlib import Path

import pytest

import tines
from tines import Delivered, Expired, Forwarding, Received, Stored
from tines.core.scribe import Cause
from tines.core.store import MailState

PACKAGE, DOCS = Path(tines.__file__).parent, Path(__file__).parents[2] / "docs"
FILES = (path for part in ("core", "stores", "links", "service") for path in (PACKAGE / part).rglob("*.py"))
EXPORTING = sorted(str(path.relative_to(PACKAGE)) for path in FILES if "\n__all__" in path.read_text())


@pytest.mark.parametrize("file", EXPORTING)
def test_what_a_module_exports_exists(file):
    name = f"tines/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    module = importlib.import_module(name)
    assert module.__all__ and all(hasattr(module, exported) for exported in module.__all__)


def test_stored_values_keep_their_meaning():
    assert {state.value: state.name for state in MailState} == dict(
        enumerate(["SPARE", "CARRIED", "RELEASED", "INBOX", "CLOSED"])
    )
    assert all(member.value == member.name.lower() for member in (*Cause, *Forwarding))
    explained = set(re.findall(r"`(\w+)`", (DOCS / "audit.md").read_text()))
    assert {cause.value for cause in Cause} <= explained


def test_fields_that_came_after_1_0_have_defaults_and_leave_equality_as_it_was():
    plain = Received("a", b"frame")
    assert (plain.held_ms, plain.proven, plain.wired, plain.overheard) == (0, None, False, False)
    assert plain == Received("a", b"frame", 0, b"peer", True, True)
    for kind in Stored, Delivered:
        assert kind(b"a", b"b") == kind(b"a", b"b", True) and kind(b"a", b"b").mail is False
    assert Expired(b"id", b"a", b"t") == Expired(b"id", b"b", b"u")
