"""The journal of a robot's custody steps, which `tines audit` reads. `docs/audit.md` has the format."""
