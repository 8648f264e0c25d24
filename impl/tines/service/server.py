"""The Unix socket. No client can hold up another, or make the service's memory grow."""

import os
import resource
import selectors
import socket
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from tines.common.errors import TinesError
from tines.core.observation import ObservationId
from tines.robot.handlers import is_write
from tines.robot.protocol import HELLO, PAGE, Message, encode, failure, read_bytes
from tines.robot.robot import Robot
from tines.service import clock
from tines.service.connection import Connection
from tines.service.files import give_to_owner
from tines.service.home import Home

MAX_CLIENTS = 128
"""Besides subscribers. These lose nothing by connecting again, so the stalest makes way for a new one."""
MAX_SUBSCRIBERS = 512
"""Clients that watch or follow mail. One that came back would repeat itself, so it is told why it goes."""
_MAX_BACKLOG_BYTES = 131_072
_TURN_MS = 50


@dataclass(slots=True)
class _Watch:
    prefix: bytes
    listing: bool = True
    """Whether it has yet to be sent some of the present beliefs: those past `after`."""
    after: bytes | None = None
    behind: bool = False
    """Whether it has missed a change. Then it is sent no more until a new listing begins."""

    def wants(self, topic: bytes) -> bool:
        listed = not self.listing or (self.after is not None and topic <= self.after)
        return listed and not self.behind and topic.startswith(self.prefix)

    def advance(self, after: str | None) -> None:
        self.after = None if after is None else bytes.fromhex(after)
        if after is None:
            self.listing, self.behind = self.behind, False


class Server:
    """Serves clients in turns. A client is heard again only when it has read its replies."""

    def __init__(self, home: Home, robot: Robot, selector: selectors.BaseSelector) -> None:
        self._home = home
        self._robot = robot
        self._selector = selector
        # In order of their last turn, with the events that each is registered for.
        self._clients: dict[Connection, int] = {}
        self._watches: dict[Connection, _Watch] = {}
        self._awaiting_mail: set[Connection] = set()
        self._subscribers: dict[Connection, None] = {}  # The oldest first.
        # Leave descriptors for the store and the links, and for accepting a client in order to refuse it.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_clients = min(MAX_CLIENTS, descriptors // 4)
        self._max_subscribers = min(MAX_SUBSCRIBERS, descriptors // 2)
        self._listener = _listen(home)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def close(self) -> None:
        """Stop listening, and hang up on everyone."""
        self._home.socket.unlink(missing_ok=True)
        self._listener.close()
        for client in list(self._clients):
            client.transmit()
            self._drop(client)

    @property
    def has_work(self) -> bool:
        """Whether `serve` has more to do without waiting for any socket."""
        return any(map(self._is_ready, self._clients))

    def serve(self) -> None:
        """Give each ready client a turn, as far as the time allows: one read, or a run of writes."""
        deadline = clock.now() + _TURN_MS
        writes: list[tuple[Connection, Message]] = []
        for client in list(filter(self._is_ready, self._clients)):
            if len(writes) >= 2 * PAGE or clock.now() > deadline:
                break
            self._clients[client] = self._clients.pop(client)
            if client in self._watches:
                self._list_beliefs(client)
            elif run := self._take_writes(client):
                writes += ((client, request) for request in run)
            else:
                self._read(client)
        if writes:
            self._write(writes)
        for client in list(self._clients):
            self._settle(client)

    def facts_changed(self, ids: Iterable[ObservationId], *, own: bool = False) -> None:
        """Tell the watchers of those that are now believed. This robot's own puts always are."""
        if not self._watches:
            return
        views, now = self._robot.views, clock.now()
        watched = [
            obs
            for obs in filter(None, (views.visible(id, now) for id in ids))
            if any(watch.wants(obs.topic) for watch in self._watches.values())
        ]
        if not own:
            beliefs = {topic: views.belief(topic, now) for topic in {obs.topic for obs in watched}}
            watched = [obs for obs in watched if obs == beliefs[obs.topic]]
        for obs in watched:
            line = encode({"items": [views.fact(obs)]})
            for client, watch in self._watches.items():
                if watch.wants(obs.topic):
                    self._push(client, watch, line)

    def mail_arrived(self, ids: Iterable[ObservationId]) -> None:
        """Let those who wait for mail look again."""
        self._awaiting_mail.clear()
        self.facts_changed(ids)

    def _push(self, client: Connection, watch: _Watch, line: bytes) -> None:
        if len(client.unsent) > _MAX_BACKLOG_BYTES:
            client.transmit()
        if len(client.unsent) > _MAX_BACKLOG_BYTES:
            # A listing under way is finished first, or a slow reader might never see the later topics.
            watch.behind, watch.listing = watch.listing, True
        else:
            client.unsent += line

    def _is_ready(self, client: Connection) -> bool:
        if client.unsent or client in self._awaiting_mail:
            return False
        return self._watches[client].listing if client in self._watches else client.has_request

    def _take_writes(self, client: Connection) -> list[Message]:
        run: list[Message] = []
        while client.greeted and len(run) < PAGE and (request := client.peek()) and is_write(request):
            run.append(request)
            client.take()
        return run

    def _write(self, writes: list[tuple[Connection, Message]]) -> None:
        made: dict[str, list[ObservationId]] = {"put": [], "send": [], "done": []}
        for (client, request), reply in zip(writes, self._robot.answer([r for _, r in writes]), strict=True):
            client.reply(reply)
            if "id" in reply:
                made[request["op"]].append(bytes.fromhex(reply["id"]))
        self.facts_changed(made["put"], own=True)
        if made["send"]:
            self.mail_arrived(made["send"])

    def _read(self, client: Connection) -> None:
        request = client.peek() or {}
        op = request.get("op")
        if not client.greeted and op != "hello":
            client.refuse(
                TinesError("version", f"the first request must be {encode(HELLO).decode().strip()}")
            )
            return
        if op in ("watch", "next_mail") and not self._subscribe(client):
            return
        if op == "watch":
            try:
                self._watches[client] = _Watch(read_bytes(request, "prefix", b""))
            except TinesError as error:
                client.reply(failure(error))
            client.take()
            return
        (reply,) = self._robot.answer([request])
        if op == "next_mail" and reply.get("items") == []:
            self._awaiting_mail.add(client)
            return
        client.greeted |= "error" not in reply
        client.reply(reply)
        client.take()

    def _subscribe(self, client: Connection) -> bool:
        """Count it among the subscribers. Past their limit, the process with the most loses its newest."""
        self._subscribers[client] = None
        if len(self._subscribers) > self._max_subscribers:
            counts = Counter(one.pid for one in self._subscribers)
            loser = max(reversed(self._subscribers), key=lambda one: counts[one.pid])
            loser.refuse(
                TinesError(
                    "full",
                    f"the service takes {self._max_subscribers} watch and mail iterators at once, and this "
                    f"process has the most ({counts[loser.pid]}): end some, or watch one shorter prefix",
                )
            )
            del self._subscribers[loser]
        return client in self._subscribers

    def _list_beliefs(self, client: Connection) -> None:
        watch = self._watches[client]
        beliefs = self._robot.views.beliefs(watch.prefix, watch.after)
        client.reply({"items": beliefs["items"]})
        watch.advance(beliefs["after"])

    def _settle(self, client: Connection) -> None:
        """Send what can be sent, and choose what to wait for."""
        if client.unsent:
            client.transmit()
        parked = client in self._watches or client in self._awaiting_mail
        if client.ended and (parked or not (client.unsent or client.has_request)):
            self._drop(client)
            return
        events = selectors.EVENT_WRITE if client.unsent else selectors.EVENT_READ
        if events != self._clients[client]:
            self._clients[client] = events
            self._selector.modify(client.socket, events, lambda: self._attend(client))

    def _attend(self, client: Connection) -> None:
        if self._clients.get(client) != selectors.EVENT_READ:
            return  # It is writable, which `serve` sees to, or has just been dropped.
        if client in self._watches or client in self._awaiting_mail:
            client.expect_silence()
        elif not client.has_request:
            client.receive()

    def _accept(self) -> None:
        with suppress(OSError):
            client = Connection(self._listener.accept()[0])
            self._clients[client] = selectors.EVENT_READ
            self._selector.register(client.socket, selectors.EVENT_READ, lambda: self._attend(client))
        if len(self._clients) - len(self._subscribers) > self._max_clients:
            # The process with the most connections loses its stalest. A sound client reconnects.
            callers = [client for client in self._clients if client not in self._subscribers]
            counts = Counter(client.pid for client in callers)
            self._drop(max(callers, key=lambda client: counts[client.pid]))

    def _drop(self, client: Connection) -> None:
        self._selector.unregister(client.socket)
        client.socket.close()
        del self._clients[client]
        self._subscribers.pop(client, None)
        self._watches.pop(client, None)
        self._awaiting_mail.discard(client)


def _listen(home: Home) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.setblocking(False)
    try:
        home.socket.unlink(missing_ok=True)
        with home.socket_address() as address:
            listener.bind(address)
        os.chmod(home.socket, 0o600)  # Nobody can connect before `listen`.
        give_to_owner(home.socket, home.path)
        listener.listen(MAX_CLIENTS)
    except OSError as error:
        listener.close()
        raise TinesError("storage", f"cannot listen on {home.socket}: {error.strerror}") from error
    return listener
