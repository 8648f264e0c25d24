"""Assertions that several files share."""

from contextlib import contextmanager

import pytest

from tines.client import TinesError


@contextmanager
def refused(code, match=None):
    """Expect a `TinesError` with this code, and these words in its message."""
    with pytest.raises(TinesError, match=match) as caught:
        yield
    assert caught.value.code == code
