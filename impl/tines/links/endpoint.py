"""`HOST:PORT` as people type it, and looking it up without blocking."""

import re
import socket
import threading
from dataclasses import dataclass
from typing import Any, TypeAlias

from tines.links.base import LinkError
from tines.links.handoff import Handoff

DEFAULT_PORT = 7465

SocketAddress: TypeAlias = tuple[Any, ...]
LookedUp: TypeAlias = tuple[str, list[SocketAddress] | str]

_MAPPED = "::ffff:"
_IPV6 = r"(?P<host>[\da-f.]*:[\da-f.]*:[\da-f:.]*(%[\w.-]+)?)"
_FORMS = (
    r"(?P<host>)(?P<port>\d{1,9})",
    r"(?P<host>[\w.-]*)(:(?P<port>\d{1,9}))?",
    rf"\[{_IPV6}\](:(?P<port>\d{{1,9}}))?",
    rf"{_IPV6}(?P<port>)",
)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A host, which may be a name or empty, and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, role: str) -> "Endpoint":
        """Read `text`, or raise a `LinkError` that calls it the `role` address."""
        matches = (re.fullmatch(form, text.strip(), re.ASCII | re.IGNORECASE) for form in _FORMS)
        match = next(filter(None, matches), None)
        endpoint = match and cls(match["host"], int(match["port"] or DEFAULT_PORT))
        if not text.strip() or not endpoint or not endpoint._has_sound_host():
            raise LinkError(
                f"{role} address {text!r} is not HOST:PORT; write it like "
                f"10.0.0.2:{DEFAULT_PORT}, rover.local:{DEFAULT_PORT} or [fd00::2]:{DEFAULT_PORT}"
            )
        if endpoint.port > 0xFFFF:
            raise LinkError(f"{role} address {text!r} has a port above 65535")
        return endpoint

    @property
    def literal_family(self) -> socket.AddressFamily | None:
        """The family of a numeric host, or None for a name."""
        if ":" in self.host:
            return socket.AF_INET6
        return socket.AF_INET if self.host.replace(".", "").isdigit() else None

    def look_up(self, family: int) -> list[SocketAddress]:
        """Its socket addresses, IPv4 first. Blocks for a name, and raises `OSError`."""
        # As bytes, the name does not load the IDNA tables.
        found = socket.getaddrinfo(self.host.encode(), self.port, family, socket.SOCK_DGRAM)
        return sorted({entry[4] for entry in found}, key=lambda address: (len(address), address))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def _has_sound_host(self) -> bool:
        if self.literal_family:
            try:
                socket.inet_pton(self.literal_family, self.host.partition("%")[0])
            except OSError:
                return False
        return True


def mapped(address: SocketAddress) -> SocketAddress:
    """An address of either family, as a socket that serves both spells it."""
    return (_MAPPED + address[0], address[1], 0, 0) if len(address) == 2 else address


def show(address: SocketAddress) -> str:
    """The address by which the node and its operator know a UDP peer."""
    host = address[0].removeprefix(_MAPPED)
    if len(address) == 4 and address[3]:
        try:
            host += "%" + socket.if_indextoname(address[3])
        except OSError:
            host += f"%{address[3]}"
    return f"udp:{Endpoint(host, address[1])}"


def read_shown(text: str, family: int) -> SocketAddress | None:
    """Undo `show`, without blocking. None for other text, another `family`, or an interface that has gone."""
    try:
        endpoint = Endpoint.parse(text.removeprefix("udp:"), "peer")
        found = endpoint.literal_family
        if (
            text != f"udp:{endpoint}"
            or not found
            or not endpoint.port
            or family not in (found, socket.AF_UNSPEC)
        ):
            return None
        host, _, interface = endpoint.host.partition("%")
        if found == socket.AF_INET:
            return host, endpoint.port
        return host, endpoint.port, 0, socket.if_nametoindex(interface) if interface else 0
    except (LinkError, OSError):
        return None


def look_up_later(endpoint: Endpoint, family: int, name: str, results: Handoff[LookedUp]) -> None:
    """Look up a host in a thread, and hand back `name` with its addresses or why there are none."""

    def work() -> None:
        try:
            results.put((name, endpoint.look_up(family)))
        except OSError as error:
            results.put((name, f"cannot look up {endpoint.host}: {error.strerror}"))

    # A daemon, as a resolver that is out of reach must not hold up the exit.
    threading.Thread(target=work, name=f"tines look-up of {endpoint.host}", daemon=True).start()
