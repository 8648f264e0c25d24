"""What a store keeps of one message that its robot sent. What it means is the robot's business."""

from typing import NamedTuple

STAGES = 5


class SentRow(NamedTuple):
    """All but `body` is there to find it by. The first four never change."""

    serial: int
    id: bytes
    place: bytes | None
    thread: int
    stage: int
    due: int
    change: int | None
    body: bytes
