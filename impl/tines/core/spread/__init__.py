"""Spares, tenders and slips, which `docs/spread.md` and `docs/receipts.md` specify.

`stock` lists what the node holds, in flows: one sender's mail of one kind for one recipient. `room` shares
the store among the flows, and `tendering` shares each contact among them. `choosing` answers what a peer
names. None of them acks, releases or puts a body on offer: they ask `Custody` to.
"""
