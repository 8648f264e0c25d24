"""Stores: in memory, and on disk in SQLite."""
