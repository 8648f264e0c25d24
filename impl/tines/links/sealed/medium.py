"""Where a sealed link's packets leave, and the count of its own."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from tines.core.transport import SendError
from tines.links.base import Traffic

Remote = TypeVar("Remote", bound=Hashable)
"""The far end as the medium knows it, such as a socket address or a BLE channel."""


class Medium(Generic[Remote]):
    """Writes the `control_` counts of `traffic`. The `frames_` counts are the sessions'."""

    def __init__(self, transmit: Callable[[Remote, bytes], None]) -> None:
        self.transmit = transmit
        self.traffic = Traffic()

    def send_control(self, remote: Remote, packet: bytes) -> SendError | None:
        """Send a packet of the link's own. A timer repeats each, so an error is only returned."""
        try:
            self.transmit(remote, packet)
        except SendError as error:
            return error
        self.traffic.control_out += 1
        self.traffic.control_out_bytes += len(packet)
        return None

    def count_control_in(self, packet: bytes) -> None:
        """Count a packet of the link's own that was taken in."""
        self.traffic.control_in += 1
        self.traffic.control_in_bytes += len(packet)
