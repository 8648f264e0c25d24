"""The bytes of `docs/blocks.md`: manifests, blocks and their frames. `robot/files/` has the rules."""
