"""Word of every robot: its version, its warnings and when it was last heard of. See docs/monitoring.md."""
