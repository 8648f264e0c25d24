"""An error must name its cause and the next step, so tests compare all of its text."""

import os
from unittest.mock import Mock

import pytest

from tines.common.errors import TinesError


def complaint(kind, call, *arguments, **options):
    with pytest.raises(kind) as raised:
        call(*arguments, **options)
    return str(raised.value)


def refusal(call, *arguments, **options):
    """A `TinesError`, as `code: message`."""
    with pytest.raises(TinesError) as raised:
        call(*arguments, **options)
    return f"{raised.value.code}: {raised.value}"


def failing(number):
    return Mock(side_effect=OSError(number, os.strerror(number)))
