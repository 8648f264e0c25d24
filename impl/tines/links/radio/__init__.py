"""A sealed link over a shared, half-duplex radio channel. docs/radio-format.md specifies it."""
