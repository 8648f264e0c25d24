"""The tines protocol as slow, plain Python: the oracle that every other implementation is held to.

It follows docs/protocol.md section by section, rescans everything and caches nothing. Read `rules`,
`wire`, `store` and `node` in that order. `sync_wire` and `sync` add the optional frames of docs/sync.md,
and `sync_features` its notices and Company. Time and Bookmark have only their codecs here.

`signatures`, `records`, `roster`, `guard`, `hpke` and `envelope` are docs/identity.md, as pure functions
that `node` does not call.

`spread_wire`, `spread_rules` and the node in `spread` are docs/spread.md. `slips` and `recipient` are
docs/receipts.md. `blocks`, `manifest` and `file_wire` are the formats of docs/blocks.md.
`doubt` is the Doubted frame of docs/carry-format.md, and `reports` the Word frame of docs/monitoring.md.

`radio_line`, `radio_wire`, `radio_stream`, `radio_session` and `radio_station` are the wire sections of
docs/radio-format.md. They use `noise` and `introduction`, which are the handshake of docs/sealed.md.
"""
