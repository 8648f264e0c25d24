"""The sealed link over a shared radio channel."""
