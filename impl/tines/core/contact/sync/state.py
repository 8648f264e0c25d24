"""One contact's sync: the answers that it owes, what its Digests have said, and its asker."""

from collections.abc import Callable

from ...context import Context
from ...observation import NodeId
from ...recent import Recent
from ...wire import Answer, Digest, encode
from ..facts import ContactFacts
from ..outbox import Proposal
from ..timing import Timing
from .asker import Asker
from .coverage import Coverage


class ContactSync:
    def __init__(self, context: Context, timing: Timing, facts: ContactFacts, nonce: int) -> None:
        self._context = context
        self._timing = timing
        self._facts = facts
        self.nonce = nonce
        self.asker: Asker | None = None  # There is one exactly while the peer speaks sync.
        self.coverage: Coverage | None = None  # The same, on a node with a log.
        self.bookmark_reply: bytes | None = None
        self._board: NodeId | None = None
        self._takes_first_facts = True
        self.peer_has_packed = False
        self.peer_thinks_us_empty = False
        # By token, so that a request repeated while its answer waits for a slow link gets only one.
        self._answers: Recent[int, bytes] | None = None

    def note_board(self, board: NodeId, *, has_keys: bool) -> None:
        """Member records are of no use to one without keys, which would trim them and get them again."""
        self._board, self._takes_first_facts = board, has_keys

    def start(self, first_token: int, our_digest: Callable[[], Digest]) -> Asker:
        self._facts.hand_over_to_sync()
        if log := self._context.log:
            self.coverage = Coverage(self._context, self._timing, log, our_digest)
        self.asker = Asker(self._context, self._timing, self._facts, first_token, self.coverage)
        if self._board and self.coverage:
            self.asker.serve_board(self._board, self.coverage, takes_first_facts=self._takes_first_facts)
        return self.asker

    def stop(self) -> None:
        if self.asker:
            self.asker.stop()
        self.asker = self.coverage = None

    def revive(self) -> None:
        if self.asker:
            self.asker.revive()

    def note_pack(self) -> None:
        self.peer_has_packed = True

    def note_digest_sent(self, digest: Digest) -> None:
        self.peer_thinks_us_empty |= digest.count == 0

    def ask_to_start_again(self, nonce: int) -> None:
        self.nonce, self.peer_thinks_us_empty = nonce, False

    def owe_answer(self, token: int, bits: bytes) -> None:
        if self._answers is None:
            self._answers = Recent(self._timing.most_owed)
        self._answers.put(token, bits)

    def owe_bookmark(self, reply: bytes | None) -> None:
        self.bookmark_reply = reply

    def propose_bookmark_reply(self) -> Proposal | None:
        return Proposal(self.bookmark_reply, lambda: self.owe_bookmark(None)) if self.bookmark_reply else None

    def is_quiet(self) -> bool:
        return not self._answers and (self.asker is None or self.asker.is_quiet())

    def propose_answer(self) -> Proposal | None:
        if not (answers := self._answers):
            return None
        token, bits = next(iter(answers.items()))
        return Proposal(encode(Answer(self._context.me, token, bits)), lambda: answers.pop(token))

    def propose_first(self, mtu: int) -> Proposal | None:
        return self.asker.propose_first(mtu) if self.asker else None

    def propose_request(self, mtu: int) -> Proposal | None:
        return self.asker.propose(mtu) if self.asker else None
