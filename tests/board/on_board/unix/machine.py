"""Stands in for a board's UART in the Unix port: the descriptor in UART_FD, which does not block."""

import os


def UART(number, baudrate, timeout, rxbuf):
    return open(int(os.getenv("UART_FD")), "r+b")
