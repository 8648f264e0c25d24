"""Copying a message's content out of the robot."""

import base64
import io
import os
from collections.abc import Generator
from contextlib import closing
from typing import BinaryIO

from tines.client.files import OnProgress, PathOrFile, failed
from tines.client.pipeline import Pipeline
from tines.client.targets import open_target
from tines.robot.protocol import CHUNK, Message, checked


def save(
    pipeline: Pipeline, mail_id: str, target: PathOrFile, overwrite: bool, on_progress: OnProgress | None
) -> int:
    """How many bytes it wrote."""
    written = 0
    try:
        with (
            open_target(target, overwrite=overwrite) as file,
            closing(_replies(pipeline, mail_id)) as replies,
        ):
            for reply in replies:
                written += _write(file, base64.b64decode(reply["data_base64"]))
                if on_progress:
                    on_progress(written, reply["size"])
            file.flush()
    except BrokenPipeError:
        raise  # Its reader has had enough, which a command passes over in silence.
    except OSError as error:
        where = os.fsdecode(target) if isinstance(target, str | os.PathLike) else "the output"
        raise failed(f"write {where}", error) from error
    return written


def _replies(pipeline: Pipeline, mail_id: str) -> Generator[Message, None, None]:
    yield (first := checked(pipeline.ask({"op": "read_file", "id": mail_id, "offset": 0})))
    rest = ({"op": "read_file", "id": first["id"], "offset": at} for at in range(CHUNK, first["size"], CHUNK))
    with closing(pipeline.replies(rest)) as replies:
        yield from replies


def _write(file: BinaryIO, data: bytes) -> int:
    """A file without a buffer may take only a part."""
    rest = data
    while rest:
        taken = file.write(rest)
        if taken is None and isinstance(file, io.RawIOBase):
            raise TypeError("a file to save to must be blocking")
        rest = b"" if taken is None else rest[taken:]
    return len(data)
