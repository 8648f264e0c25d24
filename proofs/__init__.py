"""Proofs about the protocol (z3) and about the code itself (CrossHair)."""
