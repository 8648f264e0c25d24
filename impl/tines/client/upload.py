"""Handing a file to the robot, and then sending it."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import closing, suppress

from tines.client.files import OnProgress
from tines.client.pipeline import Pipeline
from tines.client.sources import Source
from tines.common.errors import TinesError
from tines.robot.protocol import Message, checked

_MOST_SETBACKS = 20
"""How often in a row the robot may lose bytes without getting further than before."""


class Upload:
    """One file on its way into the robot."""

    def __init__(self, pipeline: Pipeline, source: Source, on_progress: OnProgress | None) -> None:
        self._pipeline = pipeline
        self._source = source
        self._on_progress = on_progress
        self._request: Message = {"op": "upload", "upload": secrets.token_hex(16)}
        self._furthest = 0

    def send(self, request: Message) -> Message:
        """The reply to this `send`, with the file as its content. If it raises, the room is freed."""
        try:
            opening = {"to": request["to"], "offset": 0, "data_base64": ""}
            checked(self._pipeline.ask(self._request | opening | self._size()))
            return self._finish(request)
        except BaseException as error:
            if not (isinstance(error, TinesError) and error.code == "unavailable"):
                with suppress(TinesError):
                    self._pipeline.ask(self._request | {"abandon": True})
            raise

    def _finish(self, request: Message) -> Message:
        received = setbacks = 0
        while setbacks < _MOST_SETBACKS:
            furthest = self._furthest
            if (received := self._copy_from(received)) == self._source.size:
                reply = self._pipeline.ask(request | {"upload": self._request["upload"], "size": received})
                if "error" not in reply or "received" not in reply:
                    return checked(reply)
                received = reply["received"]
            setbacks = 0 if self._furthest > furthest else setbacks + 1
        raise TinesError("storage", "the robot keeps losing the file's bytes: check `tines run` and its log")

    def _copy_from(self, offset: int) -> int:
        """How many bytes the robot has, once that is all of them or it has lost some."""
        ends: list[int] = []
        with closing(self._pipeline.replies(self._chunks(offset, ends))) as replies:
            for reply in replies:
                offset = reply["received"]
                self._furthest = max(self._furthest, offset)
                if offset < ends.pop(0):
                    break
                if self._on_progress:
                    self._on_progress(offset, self._source.size)
        return offset

    def _chunks(self, offset: int, ends: list[int]) -> Iterator[Message]:
        while chunk := self._source.chunk_at(offset):
            data = {"offset": offset, "data_base64": base64.b64encode(chunk).decode()}
            offset += len(chunk)
            ends.append(offset)
            yield self._request | data | self._size()

    def _size(self) -> Message:
        return {} if self._source.size is None else {"size": self._source.size}
