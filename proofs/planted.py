"""Contracts that CrossHair must not confirm, one for each way in which it could mislead."""

from tines.core import ages, codec


def a_wrong_function(value: int) -> bool:
    """False only from 2**63 up.

    pre: 0 <= value < 2**64
    post: _
    """
    return len(codec.varint(value)) <= 9


def an_off_by_one(age_ms: int, lifetime_ms: int) -> bool:
    """
    post: _
    """
    return ages.is_expired(age_ms, lifetime_ms) == (age_ms >= lifetime_ms)


def an_impossible_precondition(value: int) -> bool:
    """
    pre: 0 < value < 0
    post: _
    """
    return True


def no_contract(value: int) -> bool:
    """CrossHair passes over this in silence."""
    return value == value
