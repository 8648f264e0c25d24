"""Reading a peer's Digest: whether it is in step with us, and what it would keep."""

from collections import deque

from ...context import Context
from ...spans import EVERYTHING
from ...wire import MAX_OFFER, Digest


def is_selective(digest: Digest, offered: int) -> bool:
    """Whether this node, faced with so many facts, may rightly go on lacking some."""
    short_of_room = digest.room is not None and (digest.room <= digest.count or digest.room < offered)
    return short_of_room or digest.max_age_ms is not None or digest.keep_per_topic is not None


def keep_alike(a: Digest, b: Digest) -> bool:
    """Whether two nodes would end up with the same facts."""
    return (a.room, a.max_age_ms, a.keep_per_topic) == (b.room, b.max_age_ms, b.keep_per_topic)


class PeerDigest:
    """A peer's last Digest, read as what is worth sending."""

    def __init__(self, context: Context, digest: Digest) -> None:
        self._context = context
        self.digest = digest
        self._born_since = None if digest.max_age_ms is None else context.now - digest.max_age_ms

    def is_in_step(self) -> bool:
        return self._context.store.fingerprint(EVERYTHING) == (
            self.digest.count,
            int.from_bytes(self.digest.xor, "big"),
        )

    def finds_too_old(self, born: int) -> bool:
        return self._born_since is not None and born < self._born_since

    def next_offer(self, queue: deque[bytes], most: int) -> list[bytes]:
        """Take up to `most` ids from the queue, passing over a bounded number that are not worth offering."""
        ids: list[bytes] = []
        for _ in range(min(len(queue), MAX_OFFER)):
            ids += self.worth_offering([queue.popleft()])
            if len(ids) == most:
                break
        return ids

    def worth_offering(self, ids: list[bytes]) -> list[bytes]:
        if self._born_since is None and self.digest.keep_per_topic is None:
            return ids
        now = self._context.now
        facts = self._context.store._encoded_facts(ids, now, self.digest.keep_per_topic)
        return [id for id in ids if id in facts and not self.finds_too_old(now - facts[id][0])]
