"""A short, seeded run of libFuzzer from the corpus. `make firmware-fuzz` is the long one."""

import pytest

from tests.firmware.fuzzing import fuzz
from tests.firmware.tools import planted

pytestmark = pytest.mark.system

RUN = "-seed=1", "-runs=5000"
BUGS = {
    "heap-buffer-overflow": (
        "wire.c",
        "start + size > reader->bytes.size",
        "start + size > reader->bytes.size + 1",
    ),
    "AddressSanitizer": ("notice.c", "*features = flags + 1;", "*features = flags + 2;"),
    "a frame is above the MTU": ("send.c", "FRAG_OVERHEAD 37", "FRAG_OVERHEAD 27"),
    "before it was flushed": (
        "arrivals.c",
        "node->changed && tn_flush(node) != TINES_OK",
        "(node->durable_serial = node->last_serial, false)",
    ),
}


def test_fuzzing_finds_nothing(tmp_path):
    result = fuzz(tmp_path, *RUN)
    assert result.returncode == 0 and "Done 5000 runs" in result.stderr, result.stderr[-4000:]


@pytest.mark.parametrize("finding", BUGS)
def test_fuzzing_finds_a_planted_bug(finding, tmp_path):
    result = fuzz(tmp_path, *RUN, "-symbolize=0", extra=[planted(tmp_path, *BUGS[finding])])
    assert result.returncode != 0 and finding in result.stderr
