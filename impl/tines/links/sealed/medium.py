"""Where a sealed link's packets leave, and the count of all that pass."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from tines.core.transport import SendError
from tines.links.base import Traffic
from tines.links.flow.crowd import Crowd
from tines.links.flow.flow import Packaging

Remote = TypeVar("Remote", bound=Hashable)
"""The far end as the medium knows it, such as a socket address or a BLE channel."""


class Medium(Generic[Remote]):
    """The only writer of `traffic`. A packet with no part of a frame in it is a control packet."""

    def __init__(self, transmit: Callable[[Remote, bytes], None], packaging: Packaging) -> None:
        self._transmit = transmit
        self.packaging = packaging
        self.crowd = Crowd()
        self.traffic = Traffic()

    def send(self, remote: Remote, packet: bytes, is_control: bool) -> None:
        """Send a packet, or raise `SendError`."""
        self._transmit(remote, packet)
        if is_control:
            self.traffic.control_out += 1
            self.traffic.control_out_bytes += len(packet)
        else:
            self.traffic.frames_out_bytes += len(packet)

    def send_control(self, remote: Remote, packet: bytes) -> SendError | None:
        """Send a packet of the link's own. A timer repeats each, so an error is only returned."""
        try:
            self.send(remote, packet, is_control=True)
        except SendError as error:
            return error
        return None

    def count_frame_out(self) -> None:
        """The link has taken a frame."""
        self.traffic.frames_out += 1

    def count_in(self, packet: bytes, frames: int | None) -> None:
        """A packet has been taken in. It completed so many frames, or with None is a control packet."""
        if frames is None:
            self.traffic.control_in += 1
            self.traffic.control_in_bytes += len(packet)
        else:
            self.traffic.frames_in += frames
            self.traffic.frames_in_bytes += len(packet)
