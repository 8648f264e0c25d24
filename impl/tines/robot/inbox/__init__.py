"""The recipient's side of `docs/receipts.md`, for this robot and for the boards that it keeps.

`desk` is what the rest of the robot calls. All that must last is in notes, which `books` keeps in memory and
writes once before each flush. So a mark is flushed, or lost, together with the change that it records.
"""
