"""Drives one real `Robot` as `tines run` does, and does to it what the field does."""

import json
from base64 import b64decode, b64encode
from collections import deque
from contextlib import contextmanager

from tests.stack.taps import Fuse, PowerCut, TappedDisk, TappedLink, TappedStore
from tests.stack.wires import Port
from tines.links import Links
from tines.links.sealed.link import DatagramLink
from tines.robot.protocol import CHUNK, checked, encode
from tines.robot.robot import Robot
from tines.robot.time.withholding import mail_to_look_at
from tines.service.store import DiskStore
from tines.sim.agenda import NODES

HOUR = 3_600_000
BLOCKS = "files/"
MOST_STEPS_AT_ONCE = 100_000


class NoReply(Exception):
    """The robot has no power, or lost it before it replied. The request may have taken effect."""


class Station:
    """With `reads_mail`, a program on it reads the inbox whenever mail comes, and is done with it at once."""

    reports = True
    store_type, disk_type = TappedStore, TappedDisk

    def __init__(self, fleet, machine, settings, folder, calls):
        self.fleet, self.machine, self.settings, self.folder, self.calls = (
            fleet,
            machine,
            settings,
            folder,
            calls,
        )
        self.name, self.agenda = machine.invite.name, fleet.agenda
        self.reads_mail = self.powered = True
        self.robot = self.store = self.link = self.wake_at = None
        self.flush_ms = self.busy_until = 0  # After a flush it does nothing for so long, as with a slow card.
        self.arrived, self.fuse = deque(), Fuse()
        self.port, self.boards, self.radios = None, [], []
        machine.disk = self.disk_type(self._tell, self.fuse)
        folder.mkdir()
        self._join()

    # What a client does

    def ask(self, *requests):
        """The replies. With the service down, they come from the store, as those of a command do."""
        if not self.powered:
            raise NoReply
        replies, offline = None, self.robot is None
        with self._until_the_power_goes():
            if offline:
                self._open(open_links=None)
            for request in requests:
                self._tell("asked", request)
            replies = json.loads(encode({"all": self.robot.answer(json.loads(json.dumps(requests)))}))["all"]
            for request, reply in zip(requests, replies, strict=True):
                self._tell("answered", request, reply)
            if offline:
                self.stop()
        self._wake_by(self.agenda.now)
        if replies is None:
            raise NoReply
        return replies

    def call(self, op, **fields):
        """One reply, or `TinesError`."""
        return checked(self.ask({"op": op, **fields})[0])

    def pages(self, op, **fields):
        page = self.call(op, **fields)
        items = page["items"]
        while page["after"] is not None:
            page = self.call(op, **fields, after=page["after"])
            items += page["items"]
        return items

    def put(self, topic, value):
        return self.call("put", topic=topic, value=value)["id"]

    def send(self, to, topic, value, lifetime_ms=HOUR, **options):
        return self.call("send", to=to, topic=topic, value=value, lifetime_ms=lifetime_ms, **options)["id"]

    def send_file(self, to, topic, data, name="map.bin", lifetime_ms=HOUR, **options):
        upload = self.machine.random.randbytes(16).hex()
        parts = ((at, b64encode(data[at : at + CHUNK]).decode()) for at in range(0, len(data) or 1, CHUNK))
        common = {"upload": upload, "size": len(data), "to": to}
        for reply in self.ask(
            *({"op": "upload", "offset": at, "data_base64": part, **common} for at, part in parts)
        ):
            checked(reply)
        return self.call("send", topic=topic, name=name, lifetime_ms=lifetime_ms, **common, **options)["id"]

    def read_file(self, id):
        first = self.call("read_file", id=id)
        rest = (self.call("read_file", id=id, offset=at) for at in range(CHUNK, first["size"], CHUNK))
        return b"".join(b64decode(part["data_base64"]) for part in (first, *rest))

    def get(self, prefix=""):
        return {fact["topic"]: fact["value"] for fact in self.pages("get", prefix=prefix)}

    def read_mail(self):
        if inbox := self.pages("inbox"):
            for mail in inbox:
                if mail.get("file"):
                    self.read_file(mail["id"])
            self.ask(*({"op": "done", "id": mail["id"]} for mail in inbox))

    def join(self):
        """`tines join`, with its latest invite."""
        self.machine.invite = self.fleet.invite(self.name)
        self.call("reload")

    # What happens to it

    def boot(self):
        """Switch it on if it is off, with the service down."""
        if not self.powered:
            self.machine.reboot()
            self.powered = True
            self._tell("booted")
            for radio in self.radios:
                radio.plug.switch_on()

    def start(self):
        """Boot, and run the service."""
        self.boot()
        if self.robot is None:
            with self._until_the_power_goes():
                self._open(self._open_links)
            self._wake_by(self.agenda.now)
            self._deliver_mail()

    def stop(self):
        """SIGTERM."""
        with self._until_the_power_goes():
            if self.robot:
                self.robot.stop()
        self.kill()

    def kill(self):
        """`kill -9`. The files stay as they are, with their journal, and not as closing would leave them."""
        if self.store is not None:
            files = self._read_files()
            self.store.close()
            self._write_files(files)
            self.robot = self.store = None
            self.arrived.clear()
            self._tell("died")

    def cut_power(self):
        """At once. For a cut in the middle of the robot's work, set `fuse`."""
        self.kill()
        self.machine.disk.cut_power()
        self.powered = False
        for radio in self.radios:
            radio.plug.switch_off()
        self.fuse.clear()

    def wipe(self):
        """Give it an empty card and its old invite. It is left switched off."""
        self.restore({})

    def backup(self):
        blocks = {BLOCKS + name: bytes(data) for name, data in self.machine.disk.files.items()}
        return self._read_files() | blocks

    def restore(self, backup):
        self.cut_power()
        blocks = {name: data for name, data in backup.items() if name.startswith(BLOCKS)}
        self._write_files({name: data for name, data in backup.items() if name not in blocks})
        self.machine.disk.restore({name.removeprefix(BLOCKS): data for name, data in blocks.items()})
        self.machine.renew_copy_stamp()
        if not backup:
            self._join()
        self._tell("lost_store")

    def plug(self, board):
        self.boards.append(board)
        if self.robot:
            self.port.plug(board)

    def unplug(self, board):
        self.boards.remove(board)
        self.port.unplug(board)

    # The driver

    def wake(self):
        self._wake_by(self.agenda.now)

    def receive(self, source, datagram):
        if self.robot:
            self.arrived.append((datagram, source, self.agenda.now))
            self._wake_by(self.agenda.now)

    def tell_transmitted(self, data):
        self._tell("transmitted", data)

    def _tell(self, what, *arguments):
        if what == "flushed":
            self.busy_until = self.agenda.now + self.flush_ms
        for watcher in self.fleet.watchers:
            getattr(watcher, what)(self, *arguments)

    def _read_files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def _write_files(self, files):
        for path in self.folder.iterdir():
            path.unlink()
        for name, data in files.items():
            (self.folder / name).write_bytes(data)

    def _join(self):
        with DiskStore(self.folder / "store.db") as store:
            store.claim(self.machine.invite.node_id)
            store.flush(0)

    def _open(self, open_links):
        self.store = self.store_type(self.folder / "store.db", self._tell, self.fuse)
        invite = self.machine.invite
        self.robot = Robot(invite, self.settings, self.store, open_links, self.machine, reports=self.reports)
        self._tell("started")

    def _open_links(self, fleet_key, gate):
        link = self.link = DatagramLink(
            fleet_key,
            transmit=self._transmit,
            receive=self._receive,
            entropy=self.machine.random.randbytes,
            peers=self.calls,
            name=self.name,
            gate=gate,
        )
        links = [link, *(radio.open(fleet_key, gate) for radio in self.radios)]
        if self.fleet.boards is None:
            return TappedLink(Links(links), self._tell)
        self.port = Port(self)
        for board in self.boards:
            self.port.plug(board)
        return TappedLink(Links([*links, self.port]), self._tell)

    def _receive(self):
        if not self.arrived:
            return None
        datagram, source, at = self.arrived.popleft()
        return datagram, source, self.agenda.now - at

    def _transmit(self, target, datagram):
        self.tell_transmitted(datagram)
        self.fleet.network.send(self.name, target, datagram)

    @contextmanager
    def _until_the_power_goes(self):
        try:
            yield
        except PowerCut:
            self._blow_fuse()

    def _blow_fuse(self):
        self.cut_power()

    def _wake_by(self, at):
        at = max(at, self.busy_until)
        if self.robot and (self.wake_at is None or at < self.wake_at):
            self.wake_at = at
            self.agenda.add(at, NODES, self._work)

    def _work(self):
        if self.wake_at != self.agenda.now:
            return
        self.wake_at, events = None, []
        with self._until_the_power_goes():
            if self.robot:
                due_at = self._step_until_idle(events)
                self._tell("stepped", events)
                self._wake_by(self.machine.true_time(due_at))
        if any(map(mail_to_look_at, events)):
            self._deliver_mail()

    def _step_until_idle(self, events):
        for _ in range(MOST_STEPS_AT_ONCE):
            events += self.robot.step()
            due_at = self.robot.next_deadline()
            if due_at > self.machine.now() and not self.arrived:
                return due_at
        raise AssertionError(f"{self.name} asks to be stepped at once for ever")

    def _deliver_mail(self):
        try:
            if self.reads_mail and self.robot:
                self.read_mail()
        except NoReply:
            pass  # It reads its inbox again when it starts.
