"""Drives a Bluetooth controller from a thread of its own, keeping a channel to each member nearby."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress

from bumble.device import Device
from bumble.hci import Address
from bumble.transport import open_transport
from bumble.transport.common import TransportSpecError

from tines.common import timeouts
from tines.links.ble.channel import ChannelEvent
from tines.links.ble.neighbours import COMMAND_S, ROUND_S, Neighbours
from tines.links.handoff import Handoff

RESTART_S = 1.0
POWER_ON_S = 30.0  # A dongle may have firmware to load.
LEAVE_S = 1.0


class Radio:
    """Keeps the controller `spec` running, whatever befalls it, and puts what happens in `channel_events`.

    `advert` gives the bytes by which a member of the fleet at an address is known.
    """

    def __init__(
        self, spec: str, advert: Callable[[bytes], bytes], channel_events: Handoff[ChannelEvent]
    ) -> None:
        self.down: str | None = "starting"
        self.spec_error: Future[Exception | None] = Future()
        """Whether bumble understood `spec`, known once it has been tried."""
        self._spec, self._advert, self._channel_events = spec, advert, channel_events
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._keep_running())
        self._thread = threading.Thread(target=self._work, name="tines BLE", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Disconnect from everyone and release the controller."""
        with suppress(RuntimeError):  # Closed already.
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(3 * LEAVE_S)

    def _work(self) -> None:
        with closing(self._loop) as loop:
            loop.run_until_complete(asyncio.wait([self._task]))
            # bumble leaves tasks of its own behind.
            if left := asyncio.all_tasks(loop):
                for task in left:
                    task.cancel()
                loop.run_until_complete(asyncio.wait(left))
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.run_until_complete(loop.shutdown_default_executor())

    async def _keep_running(self) -> None:
        while True:
            try:
                await self._run_controller()
                self.down = "the controller went away"
            except (TimeoutError, asyncio.TimeoutError):
                self.down = "the controller does not answer"
            except Exception as error:  # bumble raises plain Exception too, and libusb has its own.
                self.down = f"{str(error) or type(error).__name__}; see the BLE set-up in docs/links.md"
                if not self.spec_error.done():
                    misspelt = (
                        isinstance(error, TransportSpecError | AssertionError) or type(error) is ValueError
                    )
                    self.spec_error.set_result(error if misspelt else None)
            await asyncio.sleep(RESTART_S)

    async def _run_controller(self) -> None:
        async with await open_transport(self._spec) as transport:
            if not self.spec_error.done():
                self.spec_error.set_result(None)
            device = Device.with_hci(
                "tines", Address.generate_static_address(), transport.source, transport.sink
            )
            neighbours = Neighbours(device, self._advert, self._channel_events)
            rounds = asyncio.create_task(self._run_rounds(device, neighbours))
            gone = transport.source.terminated
            try:
                await asyncio.wait([rounds, gone], return_when=asyncio.FIRST_COMPLETED)
            finally:
                # bumble loses its place if a command is cancelled, so the round gets time to end by itself.
                neighbours.stop()
                await asyncio.wait([rounds], timeout=LEAVE_S)
                rounds.cancel()
                (outcome,) = await asyncio.gather(rounds, return_exceptions=True)
                if not gone.done():
                    with suppress(Exception):  # If the controller has failed, its connections have too.
                        await asyncio.wait_for(neighbours.leave(), LEAVE_S)
            if isinstance(outcome, Exception) and not gone.done():
                raise outcome

    async def _run_rounds(self, device: Device, neighbours: Neighbours) -> None:
        async with timeouts.timeout(POWER_ON_S):
            await device.power_on()
        self.down = None
        while not neighbours.stopped:
            async with timeouts.timeout(COMMAND_S + ROUND_S):
                await neighbours.round()
            self.down = neighbours.refusal
