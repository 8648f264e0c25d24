"""What this robot has sent, and what became of it. `docs/receipts.md` specifies the word that comes back.

`ledger` keeps an `entry` for each message. `outbox` sends and calls back, `word` takes in what is heard, and
`outcome` says what an entry amounts to. `requests` answers the socket protocol with them.
"""
