"""bumble's virtual controllers on Unix sockets, with range between them."""

import asyncio
import os
from functools import partial

from bumble import hci, ll
from bumble.controller import Controller
from bumble.link import LocalLink
from bumble.transport.common import PacketParser

from tests.links.rigs import Background


class _Controller(Controller):
    """Adds what the virtual controller leaves out, and a real one does."""

    def on_hci_le_create_connection_cancel_command(self, _command):
        pending, self.pending_le_connection = self.pending_le_connection, None
        if pending is None:
            return hci.HCI_StatusReturnParameters(hci.HCI_ErrorCode.COMMAND_DISALLOWED_ERROR)
        failure = hci.HCI_LE_Connection_Complete_Event(
            status=hci.HCI_ErrorCode.UNKNOWN_CONNECTION_IDENTIFIER_ERROR,
            connection_handle=0,
            role=hci.Role.CENTRAL,
            peer_address_type=pending.peer_address_type,
            peer_address=pending.peer_address,
            connection_interval=0,
            peripheral_latency=0,
            supervision_timeout=0,
            central_clock_accuracy=0,
        )
        asyncio.get_running_loop().call_soon(self.send_hci_packet, failure)
        return hci.HCI_StatusReturnParameters(hci.HCI_ErrorCode.SUCCESS)

    def time_out(self, other):
        if connection := self.le_connections.get(other.random_address):
            self.on_le_disconnected(connection, hci.HCI_ErrorCode.CONNECTION_TIMEOUT_ERROR)


class _Range(LocalLink):
    def __init__(self):
        super().__init__()
        self.apart = set()
        self.on_data = lambda sender, data: True

    def send_advertising_pdu(self, sender, packet):
        for controller in self.controllers - {sender}:
            if frozenset((sender.name, controller.name)) not in self.apart:
                asyncio.get_running_loop().call_soon(self._hear, controller, sender, packet)

    def send_acl_data(self, sender, address, transport, data):
        if self.on_data(sender, data):
            super().send_acl_data(sender, address, transport, data)

    def _hear(self, controller, sender, packet):
        controller.on_ll_advertising_pdu(packet)
        if (
            isinstance(packet, ll.ConnectInd)
            and packet.advertiser_address == controller.random_address
            and sender.random_address not in controller.le_connections
        ):
            sender.time_out(controller)  # Another robot's request came first.


class _Batches:
    """Hands a host its packets a few at a time, as a busy machine does. That brings out races."""

    def __init__(self, writer):
        self._writer, self._waiting = writer, []

    def on_packet(self, packet):
        if not self._waiting:
            asyncio.get_running_loop().call_later(0.003, self._flush)
        self._waiting.append(packet)

    def _flush(self):
        if not self._writer.is_closing():
            self._writer.write(b"".join(self._waiting))
        self._waiting.clear()


class Air:
    """Each controller is reached as the bumble transport that `controller` returns."""

    def __init__(self, folder):
        self.range = _Range()
        self._folder = folder
        self._background = Background()
        self._servers, self._hosts = {}, {}

    def _path(self, name):
        return self._folder / f"{name}.hci"

    def spec(self, name):
        return f"unix:{self._path(name)}"

    def controller(self, name):
        serve = asyncio.start_unix_server(partial(self._serve, name), self._path(name))
        self._servers[name] = self._background.run(serve)
        return self.spec(name)

    def unplug(self, name):
        self._background.run(self._unplug(name))

    def part(self, one, other):
        self._background.run(self._part(one, other))

    def meet(self, one, other):
        self.range.apart.discard(frozenset((one, other)))

    def roles(self):
        """(the dialler's address, the other's) for each connection."""
        return [
            (connection.self_address, connection.peer_address)
            for controller in list(self.range.controllers)
            for connection in list(controller.le_connections.values())
            if connection.role == hci.Role.CENTRAL
        ]

    def close(self):
        for name in list(self._servers):
            self.unplug(name)
        self._background.close()

    async def _unplug(self, name):
        self._servers.pop(name).close()
        if os.path.exists(self._path(name)):
            os.unlink(self._path(name))
        if host := self._hosts.get(name):
            host[1].close()
            await host[0]

    async def _part(self, *names):
        self.range.apart.add(frozenset(names))
        both = [controller for controller in self.range.controllers if controller.name in names]
        for controller in both:
            for other in both:
                controller.time_out(other)

    async def _serve(self, name, reader, writer):
        self._hosts[name] = asyncio.current_task(), writer
        controller = _Controller(name, host_sink=_Batches(writer), link=self.range)
        parser = PacketParser(controller)
        try:
            while data := await reader.read(65536):
                parser.feed_data(data)
        except ConnectionError:
            pass
        finally:
            controller.le_legacy_advertiser.stop()
            for advertising in controller.advertising_sets.values():
                advertising.stop()
            controller.host = None
            self.range.remove_controller(controller)
            for other in self.range.controllers:
                other.time_out(controller)
            writer.close()
