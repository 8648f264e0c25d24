"""The blocking client."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from logging import Logger
from typing import Any, overload

from tines.client import download, forks
from tines.client.channel import RETRY_S, Channel
from tines.client.deferred_log import deferred_log
from tines.client.feeds import ArrivalFeed, BeliefFeed, Feed, Item, MailFeed, OutcomeFeed, WaitFeed
from tines.client.files import Incoming, OnProgress, PathOrFile
from tines.client.items import (
    DEFAULT_LIFETIME,
    Data,
    Fact,
    Lifetime,
    Mail,
    Rule,
    Several,
    id_or_refusal,
    keep_request,
    names_several,
    prefix_request,
    put_request,
    send_file_request,
    send_request,
    sent_ids,
    topic_request,
)
from tines.client.outcomes import Goal, Kind, Outcome, id_of
from tines.client.pipeline import Pipeline
from tines.client.sources import Source, default_name, open_source
from tines.client.upload import Upload
from tines.common.errors import TinesError
from tines.core.backports import Self
from tines.robot.protocol import BATCH, HELLO, PAGE, Message, checked, not_sent
from tines.service.home import Home


@dataclass(slots=True)
class _Channels:
    """A client's connections in one process."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    """Held by the thread that is using `calls`."""
    calls: Channel | None = None
    feeds: set[Channel] = field(default_factory=set)
    closing: threading.Event = field(default_factory=threading.Event)
    """Wakes the feeds that wait for the service to start."""

    def hang_up(self) -> None:
        if self.calls:
            self.calls.close()
            self.calls = None


class Client:
    """This robot's tines. Threads may share one. Every method may raise `TinesError`.

    It connects when first used, and again whenever the service restarts. While the service is down it works
    on the store directly, unless `offline` is False. A call gives up after `timeout` seconds without a reply.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, timeout: float = 30.0, offline: bool = True
    ) -> None:
        with forks.held_off():  # Finding the usual home takes an import.
            self._home = Home(home)
        self._timeout = timeout
        self._offline = offline
        self._name: str | None = None
        self._has_outcomes = False
        self._channels = forks.PerProcess(_Channels)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, and end this client's endless iterators, in whichever thread they run."""
        self._closed = True
        channels = self._channels.get()
        channels.closing.set()
        for channel in list(channels.feeds):
            channel.interrupt()
        with channels.turn:
            channels.hang_up()

    @property
    def name(self) -> str:
        """This robot's name."""
        self._name = self._name or self._ask(HELLO)["name"]
        return self._name

    def running(self) -> bool:
        """Whether the service is up."""
        try:
            Channel(self._home).close()
        except ConnectionError:
            return False
        return True

    def put(self, topic: Data, value: Data) -> str:
        """Publish a fact, and return its id once it is on disk."""
        return self.put_many([(topic, value)])[0]

    def put_many(self, facts: Iterable[tuple[Data, Data]]) -> list[str]:
        """Publish (topic, value) pairs, sharing disk writes. If it raises, some may have been published."""
        return [checked(reply)["id"] for reply in self._ask_many(put_request(*fact) for fact in facts)]

    def delete(self, topic: Data) -> str:
        """Delete exactly this topic on every robot, and return the delete's id once it is on disk."""
        return str(self._ask(topic_request("delete", topic))["id"])

    def get(self, prefix: Data = "") -> list[Fact]:
        """The newest fact or inbox message of each topic that starts with `prefix`, in topic order."""
        return [Fact.from_json(item) for item in self._pages(prefix_request("get", prefix))]

    def export(self, prefix: Data = "", *, deletes: bool = False) -> Iterator[Fact]:
        """Every stored fact whose topic starts with `prefix`. Within a topic, the oldest comes first.

        Without `deletes` it leaves out the deletes, and the whole of each topic that stands deleted.
        """
        return map(Fact.from_json, self._pages(prefix_request("export", prefix) | {"deletes": deletes}))

    def set_aside(self) -> Iterator[Fact]:
        """The facts and deletes that were taken out of the store because their signer was removed."""
        return map(Fact.from_json, self._pages({"op": "set_aside"}))

    def vouch(self, name: str) -> int:
        """Sign a removed member's facts that were set aside here, so that they spread. Returns how many."""
        return int(self._ask({"op": "vouch", "name": name})["facts"])

    def history(self, topic: Data, limit: int | None = None) -> Iterator[Fact]:
        """The stored facts of exactly this topic, deletes included, the newest first. It reads as it goes."""
        return map(Fact.from_json, self._pages(topic_request("history", topic) | {"limit": limit}))

    def keep(self, prefix: Data, rule: Rule) -> None:
        """Set how much history the whole fleet keeps of each topic that starts with `prefix`.

        `rule` is a count, a timedelta, or text such as "10k", "2 days" or "all". None removes the rule.
        """
        self._ask(keep_request(prefix, rule))

    def keep_rules(self) -> list[dict[str, Any]]:
        """The fleet's rules as far as they have reached this robot, as `tines keep --json` prints them."""
        return list(self._ask({"op": "keep_rules"})["rules"])

    @overload
    def send(  # type: ignore[overload-overlap]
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
    def send(
        self,
        to: str,
        topic: Data,
        value: Data,
        lifetime: Lifetime = ...,
        *,
        urgent: bool = ...,
        replace: bool = ...,
    ) -> str: ...

    def send(
        self,
        to: str | Several,
        topic: Data,
        value: Data,
        lifetime: Lifetime = DEFAULT_LIFETIME,
        *,
        urgent: bool = False,
        replace: bool = False,
    ) -> str | dict[str, str | TinesError]:
        """Send mail to the robot named `to`, and return its id once it is on disk.

        `lifetime` is text such as "2h", seconds, or a timedelta. `urgent` mail goes ahead of all else.
        `replace` calls back this robot's earlier mail to that recipient on that topic.

        A list, names with commas, or "*" for all others makes one message for each recipient. It then
        returns each one's id, or its refusal, by name. It raises only if none was sent.
        """
        sent = self._send(send_request(to, topic, value, lifetime, urgent=urgent, replace=replace))
        return sent_ids(to, sent)

    @overload
    def send_file(  # type: ignore[overload-overlap]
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
    def send_file(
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

    def send_file(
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
        """`send` a file, given as a path or a binary file object. It returns once the robot has a copy.

        `name` is shown to the recipient, and is by default the last part of the path. `on_progress` is told
        how many bytes the robot has, and how many there are if that is known.
        """
        name = default_name(source) if name is None else name
        request = send_file_request(to, topic, name, lifetime, urgent=urgent, replace=replace)
        with open_source(source) as opened:
            return sent_ids(to, self._send_file(request, opened, on_progress))

    def send_many(
        self,
        messages: Iterable[tuple[str, Data, Data]],
        lifetime: Lifetime = DEFAULT_LIFETIME,
        *,
        urgent: bool = False,
        replace: bool = False,
    ) -> list[str | TinesError]:
        """Send (name, topic, value) triples, sharing disk writes. Returns each one's id, or its refusal."""
        # If either of these raises, none is sent.
        requests = [send_request(*message, lifetime, urgent=urgent, replace=replace) for message in messages]
        if any(names_several(request["to"]) for request in requests):
            raise TinesError("invalid", "send_many() takes one name in each triple: send() takes several")
        if urgent or replace:
            self._require_outcomes()
        return list(map(id_or_refusal, self._ask_many(iter(requests))))

    def sent(self, *, to: str | None = None, outcome: Kind | None = None) -> Iterator[Outcome]:
        """What became of this robot's mail, the newest first. It reads as it goes."""
        self._require_outcomes()
        return map(Outcome.from_json, self._pages({"op": "sent", "to": to, "outcome": outcome}))

    def outcome(self, mail: Outcome | str) -> Outcome:
        """What is known now of a message that this robot sent. The start of its id is enough."""
        try:
            if "outcome" in (held := self.message(id_of(mail))):
                return Outcome.from_json(held)
        except TinesError as error:
            if error.code != "not_found":
                raise
        self._require_outcomes()
        raise not_sent(id_of(mail))

    def wait(self, mail: Outcome | str, until: Goal = "delivered", timeout: float | None = None) -> Outcome:
        """Wait until a message is "delivered" or "done", or until its "cancel" has been answered.

        It also returns once that cannot happen or cannot be learnt, and after `timeout` seconds. So look at
        the outcome that it returns. It waits through restarts of the service.
        """
        self._require_outcomes()
        return self._first(WaitFeed(id_of(mail), until, timeout)) or self.outcome(mail)

    def outcomes(self, timeout: float | None = None) -> Iterator[Outcome]:
        """Each outcome that changes after this call, until `timeout` seconds pass without one.

        Of changes that come close together, it may give only the last.
        """
        return self._follow(self._started(OutcomeFeed(timeout)))

    def cancel(self, mail: Outcome | str) -> Outcome:
        """Call back a message that this robot sent. The outcome's `cancel` says if that was in time."""
        self._require_outcomes()
        return Outcome.from_json(self._ask({"op": "cancel", "id": id_of(mail)}))

    def inbox(self) -> list[Mail]:
        """The mail to this robot that is neither done nor expired, in the order in which to handle it."""
        return [Mail.from_json(item) for item in self._pages({"op": "inbox"})]

    def incoming(self) -> list[Incoming]:
        """The files for this robot that have begun to arrive, and are not in the inbox yet."""
        self._require_outcomes()
        return [Incoming.from_json(item) for item in self._pages({"op": "incoming"})]

    def save(
        self,
        mail: Mail | Fact | str,
        target: PathOrFile,
        *,
        overwrite: bool = False,
        on_progress: OnProgress | None = None,
    ) -> int:
        """Write a file in the inbox, or a message's value, to a path or a binary file object.

        A path gets all of it, on disk, or is left as it was. It returns the size. The message stays in the
        inbox until it is `done`. `on_progress` is told how many bytes are written, and how many there are.
        """
        self._require_outcomes()
        mail_id = mail if isinstance(mail, str) else mail.id
        return download.save(self._pipeline(), mail_id, target, overwrite, on_progress)

    def done(self, *mail: Mail | str) -> None:
        """Close messages, given as `Mail` or by id, for good. Doing so twice is harmless."""
        ids = (one.id if isinstance(one, Mail) else one for one in mail)
        for reply in list(self._ask_many({"op": "done", "id": mail_id} for mail_id in ids)):
            checked(reply)

    def watch(
        self, prefix: Data = "", timeout: float | None = None, *, deletes: bool = False
    ) -> Iterator[Fact]:
        """What `get` returns, and then each change to it, until `timeout` seconds pass without one.

        After a restart of the service, or if the reader falls far behind, it starts again with what `get`
        returns. So a fact may come twice and a passing value may be missed, but the last is the newest.
        With `deletes` it also gives the topics that are deleted, both at each start and as it happens.
        """
        return self._follow(BeliefFeed(prefix, timeout, deletes))

    def watch_all(
        self,
        prefix: Data = "",
        timeout: float | None = None,
        *,
        after: str | None = None,
        on_missed: Callable[[int], object] | None = None,
    ) -> Iterator[Fact]:
        """Every fact and delete once, in order of arrival here, until `timeout` seconds pass without one.

        It starts with what is stored, or past the fact whose `cursor` is `after`. `on_missed` is told how
        many facts, of any topic, were dropped before it got to them. By default that logs a warning.
        """
        return self._follow(ArrivalFeed(prefix, timeout, after, on_missed))

    def mail(self, timeout: float | None = None) -> Iterator[Mail]:
        """The inbox, and then each arrival, until `timeout` seconds pass without one.

        One iterator yields a message once. Every later one yields it again, until it is `done`.
        """
        return self._follow(MailFeed(timeout))

    def status(self) -> dict[str, Any]:
        """The object that `tines status --json` prints."""
        report = self._ask({"op": "status"}) | {"mail": list(self._pages({"op": "held"}))}
        if "files_refused" in report:  # A service that still runs 1.0 knows no files.
            report["incoming"] = list(self._pages({"op": "incoming"}))
        return report

    def fleet(self) -> dict[str, Any]:
        """The object that `tines status --fleet --json` prints."""
        self._require_outcomes()
        return self._ask({"op": "fleet"})

    def metrics(self) -> str:
        """The text that `tines metrics` prints."""
        self._require_outcomes()
        return str(self._ask({"op": "metrics"})["text"])

    def message(self, mail_id: str) -> dict[str, Any]:
        """One entry of the `mail` in `status`: where a message is, as far as this robot knows."""
        return self._ask({"op": "message", "id": mail_id})

    def carry(self, folder: str | os.PathLike[str]) -> dict[str, Any]:
        """Swap with a folder, such as a USB stick. Returns the object that `tines carry --json` prints."""
        with forks.held_off():
            from tines.carry.swap import carry

        self._require_outcomes()
        return carry(self._exchange, os.fspath(folder), self._timeout)

    def reload(self) -> None:
        """Make the service read the home's identity again, as `tines join` does."""
        self._ask({"op": "reload"})

    def _replay(self, facts: Iterable[tuple[Data, Data | None]]) -> list[str]:
        """`put_many`, where None is a delete. A program's stray None must not be one, so this is private."""
        requests = (
            topic_request("delete", t) if value is None else put_request(t, value) for t, value in facts
        )
        return [checked(reply)["id"] for reply in self._ask_many(requests)]

    def _send(self, request: Message) -> list[Message]:
        """The id or the refusal for each recipient."""
        if request.keys() & {"urgent", "replace"} or names_several(request["to"]):
            self._require_outcomes()
        reply = self._ask(request)
        return list(reply.get("sent") or [reply])

    def _send_file(self, request: Message, source: Source, on_progress: OnProgress | None) -> list[Message]:
        self._require_outcomes()
        return list(Upload(self._pipeline(), source, on_progress).send(request)["sent"])

    def _pipeline(self) -> Pipeline:
        return Pipeline(self._home, self._timeout, self._exchange)

    def _require_outcomes(self) -> None:
        """A 1.0 service would pass over the options that it does not know, and send the mail without them."""
        if not self._has_outcomes and self.running():
            if self._exchange([{"op": "next_outcomes"}])[0].get("error") == "invalid":
                raise TinesError("version", "the service still runs tines 1.0, which lacks this: restart it")
            self._has_outcomes = True

    def _started(self, feed: OutcomeFeed) -> OutcomeFeed:
        """Fix its start now, so that what the program does next is not missed."""
        self._require_outcomes()
        feed.items(self._ask(feed.request()))
        return feed

    def _first(self, feed: Feed[Item]) -> Item | None:
        with closing(self._follow(feed)) as items:
            return next(items, None)

    def _ask(self, request: Message) -> Message:
        return checked(self._exchange([request])[0])

    def _ask_many(self, requests: Iterator[Message]) -> Iterator[Message]:
        while window := list(islice(requests, BATCH)):
            yield from self._exchange(window)

    def _pages(self, request: Message) -> Iterator[Message]:
        after = None
        while True:
            reply = self._ask(request | {"after": after})
            yield from reply["items"]
            if (after := reply["after"]) is None:
                return

    def _exchange(self, requests: list[Message]) -> list[Message]:
        replies: list[Message] = []
        written = 0

        def unanswered(most: int) -> list[Message]:
            window = enumerate(requests[len(replies) : len(replies) + most], start=len(replies))
            return [request | {"retry": True} if n < written else request for n, request in window]

        channels = self._channels.get()
        with deferred_log() as log, channels.turn:
            deadline = time.monotonic() + self._timeout
            while True:
                try:
                    channel = channels.calls = channels.calls or Channel(self._home)
                    # As many at once as share a flush. Those that a restart cuts off are sent again.
                    while window := unanswered(PAGE):
                        written = max(written, len(replies) + len(window))
                        channel.write(window, self._timeout)
                        for _ in window:
                            replies.append(channel.read(self._timeout))
                        deadline = time.monotonic() + self._timeout
                    return replies
                except ConnectionRefusedError:
                    if self._offline and (answers := self._answer_here(unanswered(BATCH), log)) is not None:
                        return replies + answers
                    time.sleep(RETRY_S)
                except (ConnectionError, TimeoutError):
                    channels.hang_up()
                except BaseException:
                    channels.hang_up()  # Replies still on their way would be taken for the next call's.
                    raise
                if time.monotonic() > deadline:
                    raise TinesError(
                        "unavailable",
                        f"the service of {self._home.path} did not answer in {self._timeout:g} s"
                        + (", and may yet act on the request" if written else "")
                        + ": check `tines run` and its log",
                    )

    def _answer_here(self, requests: list[Message], log: Logger) -> list[Message] | None:
        with forks.held_off():
            from tines.service.offline import answer

            return answer(self._home, requests, log)

    def _look_in_store(self, feed: Feed[Item], request: Message) -> list[Item]:
        with deferred_log() as log, self._channels.get().turn:
            replies = self._answer_here([request], log) if self._offline else None
        return feed.items(replies[0]) if replies else []

    def _follow(self, feed: Feed[Item]) -> Generator[Item, None, None]:
        with suppress(TimeoutError):
            while not self._closed:
                with suppress(ConnectionError), closing(Channel(self._home)) as channel:
                    self._channels.get().feeds.add(channel)
                    try:
                        yield from self._read_feed(feed, channel)
                    finally:
                        self._channels.get().feeds.discard(channel)
                if not self._closed and (request := feed.while_down()):
                    yield from self._look_in_store(feed, request)
                feed.patience()
                self._channels.get().closing.wait(RETRY_S * 4)

    def _read_feed(self, feed: Feed[Item], channel: Channel) -> Iterator[Item]:
        asked = False
        while not self._closed:
            if feed.asks_each_time or not asked:
                channel.write([feed.request()], feed.patience())
                asked = True
            for item in feed.items(channel.read(feed.patience())):
                yield item
                feed.resume()
