"""Real KISS modems: Dire Wolf processes that hear each other's audio, with no sound card and no network.

Each plays into a pipe, through ALSA's `file` plugin. A thread mixes those at the speed of real sound, and
feeds the mix to each one's standard input. One that is sending hears silence, as a radio does.
"""

import os
import subprocess
import threading
import time
from array import array
from contextlib import suppress

from tests.links.rigs import Cable
from tests.service.harness import wait_for

STEP_S = 0.02
CONFIG = """\
ADEVICE stdin air
ARATE {samples}
CHANNEL 0
MYCALL N0CALL
MODEM {rate}
AGWPORT 0
KISSPORT 0
SERIALKISS {port} 9600
"""
ALSA = 'pcm.air {{ type file; slave.pcm null; file "{pipe}"; format raw }}\n'


class Wolf:
    """`path` is its serial port."""

    def __init__(self, folder, rate, samples):
        folder.mkdir()
        self._cable, self._log = Cable(folder), folder / "log"
        self.path = self._cable.paths[0]
        os.mkfifo(folder / "audio")
        self.audio = os.open(folder / "audio", os.O_RDWR | os.O_NONBLOCK)
        (folder / ".asoundrc").write_text(ALSA.format(pipe=folder / "audio"))
        port = os.path.realpath(self._cable.paths[1])  # The shortest name for it.
        (folder / "config").write_text(CONFIG.format(samples=samples, rate=rate, port=port))
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                ["direwolf", "-c", folder / "config", "-t", "0", "-q", "hd"],
                env={"PATH": os.environ["PATH"], "HOME": str(folder)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
            )

    def log(self):
        return self._log.read_text(errors="replace")

    def play(self, count):
        try:
            return os.read(self.audio, count)
        except BlockingIOError:
            return b""

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        os.close(self.audio)
        self._cable.unplug()


class Pack:
    """Use it in a `with` block. `rate` is 1200 for AFSK, or 9600 for G3RUH."""

    def __init__(self, folder, count, rate):
        self._folder, self._count, self._rate = folder, count, rate
        self._samples = 12_000 if rate <= 1200 else 48_000
        self.wolves, self._stop = [], threading.Event()
        self._thread = threading.Thread(target=self._mix, daemon=True)

    def __enter__(self):
        self._thread.start()
        try:
            for number in range(self._count):
                self.wolves.append(Wolf(self._folder / f"wolf{number}", self._rate, self._samples))
            wait_for(lambda: all("for serial port KISS" in wolf.log() for wolf in self.wolves))
        except BaseException:
            self.__exit__(True)
            raise
        return self.wolves

    def __exit__(self, failure, *_):
        self._stop.set()
        self._thread.join()
        for wolf in self.wolves:
            wolf.close()
            if failure:
                print(wolf.log()[-3000:])

    def _mix(self):
        count, due = 2 * int(self._samples * STEP_S), time.monotonic()
        while not self._stop.wait(max(0, (due := due + STEP_S) - time.monotonic())):
            wolves = list(self.wolves)
            sounds = {wolf: sound.ljust(count, b"\0") for wolf in wolves if (sound := wolf.play(count))}
            tracks = [array("h", sound) for sound in sounds.values()] or [array("h", bytes(count))]
            if len(tracks) > 1:
                tracks = [array("h", (sum(samples) // len(samples) for samples in zip(*tracks, strict=True)))]
            for wolf in wolves:
                with suppress(BrokenPipeError):
                    wolf.process.stdin.write(bytes(count) if wolf in sounds else tracks[0].tobytes())
