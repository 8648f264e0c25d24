"""Files in both clients."""

import asyncio
import gzip
import io
import threading

import pytest

from tests.service.expect import refused
from tests.service.files import MB, Pipe, content, make_file, saved
from tests.service.harness import wait_for
from tines.client import AsyncClient, File, TinesError, sources
from tines.client.upload import Upload
from tines.robot.protocol import CHUNK


def test_any_binary_file_goes_from_where_it_stands(drone, rover, tmp_path):
    rover.start(drone.start())
    data, told = content(2 * CHUNK + 7), []
    (plain := tmp_path / "plain").write_bytes(data)
    (packed := tmp_path / "packed").write_bytes(gzip.compress(data, 1))
    with plain.open("rb") as part_read, gzip.open(packed) as unpacked:
        part_read.read(7)
        given = [(str(plain), data), (part_read, data[7:]), (unpacked, data), (Pipe(data[7:]), data[7:])]
        sent = {drone.client.send_file("rover", "map", source): whole for source, whole in given}
        assert not part_read.closed
    (last,) = drone.client.send_file(["rover"], "map", plain, on_progress=lambda *n: told.append(n)).values()
    assert told == [(done, len(data)) for done in (CHUNK, 2 * CHUNK, len(data))]

    assert drone.client.wait(last, timeout=30).file.arrived == len(data)
    inbox = wait_for(lambda: len(found := rover.client.inbox()) == 5 and found)
    assert [mail.file for mail in inbox[:2]] == [File("plain", len(data)), File("", len(data) - 7)]
    rover.kill()
    assert {mail.id: saved(rover, mail) for mail in inbox} == sent | {last: data}
    rover.client.done(*inbox)
    with refused("not_found"):
        saved(rover, last)


def test_what_is_no_binary_file_is_refused(drone, tmp_path):
    with (tmp_path / "map").open("wb") as file, pytest.raises(TinesError, match="not open for that"):
        drone.client.send_file("rover", "map", file)
    for source in (b"bytes", io.StringIO("text")):
        with pytest.raises(TypeError):
            drone.client.send_file("rover", "map", source)
    assert list(drone.client.sent()) == []


def test_a_source_that_fails_is_not_taken_for_one_that_ends(drone):
    def reset():
        raise ConnectionResetError(104, "Connection reset by peer")

    with refused("invalid", "cannot read the input: Connection reset"):
        drone.start().client.send_file("rover", "map", Pipe(bytes(MB), {600_000: reset}))
    assert list(drone.client.sent()) == [] and drone.used("files") == 0


@pytest.mark.parametrize("change", ["grows", "shrinks", "is rewritten"])
def test_a_file_that_changes_while_it_is_read_is_not_sent(drone, tmp_path, change):
    path = make_file(tmp_path / "log", 5 * MB)

    def meddle(*_):
        with path.open("ab" if change == "grows" else "r+b") as file:
            file.truncate(MB) if change == "shrinks" else file.write(b"news")

    with refused("invalid", "log changed while it was read"):
        drone.client.send_file("rover", "log", path, on_progress=meddle)
    assert list(drone.client.sent()) == [] and drone.used("files") == 0


def test_a_pipe_is_read_again_only_as_far_as_it_is_kept():
    data = content(1000) * 20_000
    source = sources.Source(Pipe(data), "the input")
    for offset in range(0, len(data), CHUNK):
        source.chunk_at(offset)
    back = (len(data) - 13 * MB) // CHUNK * CHUNK
    assert source.chunk_at(back + 16_384) == data[back + 16_384 : back + CHUNK]
    with refused("unavailable", "cannot be read again"):
        source.chunk_at(0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["path", "pipe"])
def test_a_copy_goes_on_through_kills_of_the_service(drone, rover, tmp_path, monkeypatch, kind):
    data = make_file(path := tmp_path / "map", 12 * MB).read_bytes()
    drone.start()
    steps = [(3 * MB, drone.kill), (6 * MB, drone.start), (11 * MB, lambda: (drone.kill(), drone.start()))]

    def disturb(done, _):
        if steps and done >= steps[0][0]:
            steps.pop(0)[1]()

    def copy_then_kill(upload, offset, copy=Upload._copy_from):
        """Between the last byte and the `send`."""
        if (received := copy(upload, offset)) == len(data) and drone.process.poll() is None:
            drone.kill()
        return received

    monkeypatch.setattr(Upload, "_copy_from", copy_then_kill)
    file = drone.client.send_file("rover", "map", path if kind == "path" else Pipe(data), on_progress=disturb)
    assert not steps and [one.id for one in drone.client.sent()] == [file]

    rover.start(drone.start())
    assert drone.client.wait(file, timeout=60).arrived
    steps += [(3 * MB, rover.kill), (6 * MB, rover.start)]
    rover.client.save(file, tmp_path / "saved", on_progress=disturb)
    assert not steps and (tmp_path / "saved").read_bytes() == data


def test_asyncio_goes_on_during_a_copy_and_can_cancel_one(drone, rover, tmp_path):
    rover.start(drone.start())
    data, threads = content(MB), set()

    async def send(client, cancels):
        loop, stalled, go_on = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

        def stall():
            loop.call_soon_threadsafe(stalled.set)
            assert go_on.wait(30)

        def note(*_):
            threads.add(threading.current_thread())

        sending = asyncio.create_task(
            client.send_file("rover", "map", Pipe(data, {600_000: stall}), on_progress=note)
        )
        await stalled.wait()
        assert (await client.status())["quotas"]["files"]["used"] > 0
        if cancels:
            sending.cancel()
            await asyncio.wait([sending])
        go_on.set()
        return None if cancels else await sending

    async def main():
        async with AsyncClient(drone.home) as sender, AsyncClient(rover.home) as recipient:
            await send(sender, cancels=True)
            await asyncio.to_thread(wait_for, lambda: drone.used("files") == 0)
            file = await send(sender, cancels=False)
            assert [one.id async for one in sender.sent()] == [file]
            mail = await anext(recipient.mail(timeout=30))
            assert await recipient.incoming() == []
            return await recipient.save(mail, tmp_path / "saved")

    assert asyncio.run(main()) == MB and (tmp_path / "saved").read_bytes() == data
    assert threads == {threading.main_thread()}
