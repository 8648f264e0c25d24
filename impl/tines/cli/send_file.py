"""`tines send --file`."""

import os
import sys

from tines.cli.bars import copy_bar
from tines.cli.stopping import stops_cleanly
from tines.client import Client, TinesError
from tines.client.items import send_file_request, send_request
from tines.client.sources import default_name, open_source
from tines.core.consts import MAX_PAYLOAD
from tines.robot.protocol import Message


def send_file(
    client: Client, to: str, topic: bytes, path: str, name: str | None, lifetime: str, **options: bool
) -> list[Message]:
    """The id or the refusal for each recipient.

    What fits in a value goes as one, unless it is given a name. Programs that were written for 1.0 read it
    so, and it reaches any recipient.
    """
    if path == "-" and sys.stdin is None:
        raise TinesError("invalid", "standard input is closed")
    given = sys.stdin.buffer if path == "-" else path
    with (
        stops_cleanly("Interrupted. Unless `tines sent` lists it, it was not sent"),
        open_source(given) as source,
    ):
        if name is None and len(start := source.chunk_at(0)) <= MAX_PAYLOAD:
            return client._send(send_request(to, topic, start, lifetime, **options))
        name = default_name(given) if name is None else name
        request = send_file_request(to, topic, os.fsencode(name), lifetime, **options)
        with copy_bar("reading") as on_progress:
            return client._send_file(request, source, on_progress)
