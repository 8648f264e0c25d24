"""The asyncio client."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from itertools import islice
from typing import Any, overload

from tines.client import forks
from tines.client.blocking import Client
from tines.client.channel import RETRY_S, connect, parse
from tines.client.feeds import ArrivalFeed, BeliefFeed, Feed, Item, MailFeed, OutcomeFeed, WaitFeed
from tines.client.files import Incoming, OnProgress, PathOrFile
from tines.client.items import DEFAULT_LIFETIME, Data, Fact, Lifetime, Mail, Rule, Several
from tines.client.outcomes import Goal, Kind, Outcome, id_of
from tines.common import timeouts
from tines.common.errors import TinesError
from tines.core.backports import Self
from tines.robot.protocol import HELLO, MAX_REPLY_BYTES, PAGE, Message, checked, encode
from tines.service.home import Home


class AsyncClient:
    """`Client`, for asyncio. Calls run on a worker thread, so one that is cancelled may still take effect."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, timeout: float = 30.0, offline: bool = True
    ) -> None:
        with forks.held_off():  # Finding the usual home takes an import.
            self._home = Home(home)
        self._client = Client(self._home.path, timeout=timeout, offline=offline)
        self._feeding = forks.PerProcess[set[asyncio.StreamWriter]](set)
        self._starting: set[asyncio.Task[OutcomeFeed]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """See `Client.close`."""
        self._closed = True
        for writer in self._feeding.get():
            writer.close()
        await asyncio.to_thread(self._client.close)

    async def name(self) -> str:
        """See `Client.name`."""
        return await asyncio.to_thread(lambda: self._client.name)

    async def running(self) -> bool:
        """See `Client.running`."""
        return await asyncio.to_thread(self._client.running)

    async def put(self, topic: Data, value: Data) -> str:
        """See `Client.put`."""
        return await asyncio.to_thread(self._client.put, topic, value)

    async def put_many(self, facts: Iterable[tuple[Data, Data]]) -> list[str]:
        """See `Client.put_many`."""
        return await asyncio.to_thread(self._client.put_many, facts)

    async def delete(self, topic: Data) -> str:
        """See `Client.delete`."""
        return await asyncio.to_thread(self._client.delete, topic)

    async def get(self, prefix: Data = "") -> list[Fact]:
        """See `Client.get`."""
        return await asyncio.to_thread(self._client.get, prefix)

    async def export(self, prefix: Data = "", *, deletes: bool = False) -> AsyncIterator[Fact]:
        """See `Client.export`."""
        async for fact in _in_pages(self._client.export(prefix, deletes=deletes)):
            yield fact

    def set_aside(self) -> AsyncIterator[Fact]:
        """See `Client.set_aside`."""
        return _in_pages(self._client.set_aside())

    async def vouch(self, name: str) -> int:
        """See `Client.vouch`."""
        return await asyncio.to_thread(self._client.vouch, name)

    def history(self, topic: Data, limit: int | None = None) -> AsyncIterator[Fact]:
        """See `Client.history`."""
        return _in_pages(self._client.history(topic, limit))

    async def keep(self, prefix: Data, rule: Rule) -> None:
        """See `Client.keep`."""
        await asyncio.to_thread(self._client.keep, prefix, rule)

    async def keep_rules(self) -> list[dict[str, Any]]:
        """See `Client.keep_rules`."""
        return await asyncio.to_thread(self._client.keep_rules)

    @overload
    async def send(  # type: ignore[overload-overlap]
        self,
        to: Several,
        topic: Data,
        value: Data,
        lifetime: Lifetime = ...,
        *,
        urgent: bool = ...,
        replace: bool = ...,
    ) -> dict[str, str | TinesError]: ...

    @overload
    async def send(
        self,
        to: str,
        topic: Data,
        value: Data,
        lifetime: Lifetime = ...,
        *,
        urgent: bool = ...,
        replace: bool = ...,
    ) -> str: ...

    async def send(
        self,
        to: str | Several,
        topic: Data,
        value: Data,
        lifetime: Lifetime = DEFAULT_LIFETIME,
        *,
        urgent: bool = False,
        replace: bool = False,
    ) -> str | dict[str, str | TinesError]:
        """See `Client.send`."""
        await self._let_feeds_start()
        return await asyncio.to_thread(
            lambda: self._client.send(to, topic, value, lifetime, urgent=urgent, replace=replace)
        )

    @overload
    async def send_file(  # type: ignore[overload-overlap]
        self,
        to: Several,
        topic: Data,
        source: PathOrFile,
        lifetime: Lifetime = ...,
        *,
        name: Data | None = ...,
        urgent: bool = ...,
        replace: bool = ...,
        on_progress: OnProgress | None = ...,
    ) -> dict[str, str | TinesError]: ...

    @overload
    async def send_file(
        self,
        to: str,
        topic: Data,
        source: PathOrFile,
        lifetime: Lifetime = ...,
        *,
        name: Data | None = ...,
        urgent: bool = ...,
        replace: bool = ...,
        on_progress: OnProgress | None = ...,
    ) -> str: ...

    async def send_file(
        self,
        to: str | Several,
        topic: Data,
        source: PathOrFile,
        lifetime: Lifetime = DEFAULT_LIFETIME,
        *,
        name: Data | None = None,
        urgent: bool = False,
        replace: bool = False,
        on_progress: OnProgress | None = None,
    ) -> str | dict[str, str | TinesError]:
        """See `Client.send_file`. Cancelling it abandons the copy, unless that has just ended."""
        await self._let_feeds_start()
        return await _copying(
            lambda told: self._client.send_file(
                to, topic, source, lifetime, name=name, urgent=urgent, replace=replace, on_progress=told
            ),
            on_progress,
        )

    async def send_many(
        self,
        messages: Iterable[tuple[str, Data, Data]],
        lifetime: Lifetime = DEFAULT_LIFETIME,
        *,
        urgent: bool = False,
        replace: bool = False,
    ) -> list[str | TinesError]:
        """See `Client.send_many`."""
        await self._let_feeds_start()
        return await asyncio.to_thread(
            self._client.send_many, messages, lifetime, urgent=urgent, replace=replace
        )

    async def sent(self, *, to: str | None = None, outcome: Kind | None = None) -> AsyncIterator[Outcome]:
        """See `Client.sent`."""
        async for one in _in_pages(await asyncio.to_thread(self._client.sent, to=to, outcome=outcome)):
            yield one

    async def outcome(self, mail: Outcome | str) -> Outcome:
        """See `Client.outcome`."""
        return await asyncio.to_thread(self._client.outcome, mail)

    async def wait(
        self, mail: Outcome | str, until: Goal = "delivered", timeout: float | None = None
    ) -> Outcome:
        """See `Client.wait`."""
        await asyncio.to_thread(self._client._require_outcomes)
        async with aclosing(self._follow(WaitFeed(id_of(mail), until, timeout))) as outcomes:
            async for outcome in outcomes:
                return outcome
        return await self.outcome(mail)

    def outcomes(self, timeout: float | None = None) -> AsyncIterator[Outcome]:
        """See `Client.outcomes`. Call it while the event loop runs."""
        start = asyncio.create_task(asyncio.to_thread(self._client._started, OutcomeFeed(timeout)))
        self._starting.add(start)
        start.add_done_callback(self._starting.discard)

        async def follow() -> AsyncIterator[Outcome]:
            async with aclosing(self._follow(await start)) as outcomes:
                async for outcome in outcomes:
                    yield outcome

        return follow()

    async def cancel(self, mail: Outcome | str) -> Outcome:
        """See `Client.cancel`."""
        await self._let_feeds_start()
        return await asyncio.to_thread(self._client.cancel, mail)

    async def inbox(self) -> list[Mail]:
        """See `Client.inbox`."""
        return await asyncio.to_thread(self._client.inbox)

    async def incoming(self) -> list[Incoming]:
        """See `Client.incoming`."""
        return await asyncio.to_thread(self._client.incoming)

    async def save(
        self,
        mail: Mail | Fact | str,
        target: PathOrFile,
        *,
        overwrite: bool = False,
        on_progress: OnProgress | None = None,
    ) -> int:
        """See `Client.save`. Cancelling it abandons the copy, unless that has just ended."""
        return await _copying(
            lambda told: self._client.save(mail, target, overwrite=overwrite, on_progress=told), on_progress
        )

    async def done(self, *mail: Mail | str) -> None:
        """See `Client.done`."""
        await asyncio.to_thread(self._client.done, *mail)

    def watch(
        self, prefix: Data = "", timeout: float | None = None, *, deletes: bool = False
    ) -> AsyncIterator[Fact]:
        """See `Client.watch`."""
        return self._follow(BeliefFeed(prefix, timeout, deletes))

    def watch_all(
        self,
        prefix: Data = "",
        timeout: float | None = None,
        *,
        after: str | None = None,
        on_missed: Callable[[int], object] | None = None,
    ) -> AsyncIterator[Fact]:
        """See `Client.watch_all`."""
        return self._follow(ArrivalFeed(prefix, timeout, after, on_missed))

    def mail(self, timeout: float | None = None) -> AsyncIterator[Mail]:
        """See `Client.mail`."""
        return self._follow(MailFeed(timeout))

    async def status(self) -> dict[str, Any]:
        """See `Client.status`."""
        return await asyncio.to_thread(self._client.status)

    async def fleet(self) -> dict[str, Any]:
        """See `Client.fleet`."""
        return await asyncio.to_thread(self._client.fleet)

    async def metrics(self) -> str:
        """See `Client.metrics`."""
        return await asyncio.to_thread(self._client.metrics)

    async def message(self, mail_id: str) -> dict[str, Any]:
        """See `Client.message`."""
        return await asyncio.to_thread(self._client.message, mail_id)

    async def carry(self, folder: str | os.PathLike[str]) -> dict[str, Any]:
        """See `Client.carry`."""
        await self._let_feeds_start()
        return await asyncio.to_thread(self._client.carry, folder)

    async def reload(self) -> None:
        """See `Client.reload`."""
        await asyncio.to_thread(self._client.reload)

    async def _let_feeds_start(self) -> None:
        """So that `outcomes` misses nothing that this client does after calling it."""
        if self._starting:
            await asyncio.wait(self._starting)

    async def _follow(self, feed: Feed[Item]) -> AsyncGenerator[Item, None]:
        with suppress(TimeoutError, asyncio.TimeoutError):
            while not self._closed:
                with suppress(ConnectionError):
                    sock = connect(self._home)
                    reader, writer = await asyncio.open_unix_connection(sock=sock, limit=MAX_REPLY_BYTES)
                    self._feeding.get().add(writer)
                    try:
                        writer.write(encode(HELLO) + encode(feed.request()))
                        checked(await _read(reader, feed))
                        while not self._closed:
                            for item in feed.items(await _read(reader, feed)):
                                yield item
                                feed.resume()
                            if feed.asks_each_time:
                                writer.write(encode(feed.request()))
                    finally:
                        self._feeding.get().discard(writer)
                        writer.close()
                if not self._closed and (request := feed.while_down()):
                    for item in await asyncio.to_thread(self._client._look_in_store, feed, request):
                        yield item
                feed.patience()
                await asyncio.sleep(RETRY_S * 4)


async def _copying(copy: Callable[[OnProgress], Item], on_progress: OnProgress | None) -> Item:
    """`copy` runs on a thread, and `on_progress` on the loop. After a cancel, it stops at its next chunk."""
    loop, is_over = asyncio.get_running_loop(), threading.Event()

    def told(done: int, size: int | None) -> None:
        if is_over.is_set():
            raise asyncio.CancelledError
        if on_progress:
            loop.call_soon_threadsafe(on_progress, done, size)

    try:
        return await asyncio.to_thread(copy, told)
    finally:
        is_over.set()


async def _in_pages(items: Iterator[Item]) -> AsyncIterator[Item]:
    while page := await asyncio.to_thread(lambda: list(islice(items, PAGE))):
        for item in page:
            yield item


async def _read(reader: asyncio.StreamReader, feed: Feed[Item]) -> Message:
    async with timeouts.timeout(feed.patience()):
        return parse(await reader.readline())
