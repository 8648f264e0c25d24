"""Wire constants. Changing one is a new wire version; local values live in `Limits`."""

from typing import Final

WIRE_VERSION: Final = 0xA1
"""The first byte of every frame."""
MAX_TOPIC: Final = 64
"""The longest topic, in bytes."""
MAX_PAYLOAD: Final = 1024
"""The longest payload, in bytes."""
MAX_FRAME: Final = 1500
"""The longest frame, in bytes."""
MIN_MTU: Final = 85
"""The smallest MTU that a node sends over."""
SUMMARY_BYTES: Final = 512
"""The largest Bloom filter in a summary."""
BLOOM_K: Final = 3
"""Bits set in a summary for each fact."""
ACK_IDS_CAP: Final = 90
"""The most ids in one ack."""
MAX_SIG: Final = 64
"""The longest signature, in bytes."""
MAX_FRAGMENTS: Final = 64
"""The most fragments of one observation."""
MAX_OBSERVATION: Final = 1233
"""The longest encoded observation, in bytes."""
ID_BYTES: Final = 16
"""The length of a node's or an observation's id."""
