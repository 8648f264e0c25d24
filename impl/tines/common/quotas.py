"""How a robot that is full of mail keeps it moving. The simulator must do as the service does."""


def released_to_close(max_mail: int) -> int:
    """How many of the oldest released copies make way at a time: another robot has custody of each."""
    return min(256, 1 + max_mail // 20)
