"""Ages are lower bounds that saturate; nodes share no clock."""

U32_MAX = 2**32 - 1
U64_MAX = 2**64 - 1
ANY_AGE_MS = 2**62
"""As a Digest's limit, it says that the node may rightly lack facts. A board takes U64_MAX for none."""


def age_at(born: int, now: int) -> int:
    """The age of a copy whose age was 0 at `born`, which may be negative."""
    return max(0, min(now - born, U64_MAX))


def is_expired(age_ms: int, lifetime_ms: int) -> bool:
    """Mail is still alive in the last millisecond of its lifetime."""
    return age_ms > lifetime_ms
