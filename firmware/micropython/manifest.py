"""Freezes the Python half into the firmware: include() this from your board's manifest."""

package("tines")  # noqa: F821
