"""Bluetooth Low Energy, on bumble."""
