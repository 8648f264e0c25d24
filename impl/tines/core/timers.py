"""Choosing among timers."""


def first_after(after: int, timers: list[int]) -> int | None:
    """The earliest timer that is later than `after`. It runs at every poll, where `min` would cost more."""
    first = None
    for at in timers:
        if at > after and (first is None or at < first):
            first = at
    return first
