"""Machines as network namespaces, with cables between them. No packet leaves them. It needs root."""

import ctypes
import os
import subprocess
from contextlib import ExitStack, contextmanager

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class Machine:
    """One namespace. Commands are split at spaces."""

    def __init__(self, name):
        self.name = f"tines-{os.getpid()}-{name}"
        self.prefix = ["ip", "netns", "exec", self.name]

    def run(self, command, input=None):
        words = [*self.prefix, *command.split()]
        return subprocess.run(words, input=input, stdout=subprocess.PIPE, text=True, check=True).stdout

    def ip(self, *commands):
        lines = "".join(f"{command}\n" for command in commands)
        subprocess.run(["ip", "-n", self.name, "-batch", "-"], input=lines, text=True, check=True)

    def bring_up(self, interface, *addresses):
        """Give an interface these addresses and no others."""
        self.ip(
            f"link set {interface} addrgenmode none",
            f"link set {interface} up",
            *(f"address add {each} dev {interface} {'nodad' * (':' in each)}" for each in addresses),
        )

    def cable(self, interface, addresses, other, other_interface, other_addresses):
        self.ip(f"link add name {interface} type veth peer name {other_interface} netns {other.name}")
        self.bring_up(interface, *addresses.split())
        other.bring_up(other_interface, *other_addresses.split())

    def forward(self):
        self.run("tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding", input="1")

    @contextmanager
    def inside(self):
        """Sockets that this thread opens meanwhile are this machine's, for good."""
        with open("/proc/thread-self/ns/net") as before, open(f"/run/netns/{self.name}") as own:
            _enter(own)
            try:
                yield
            finally:
                _enter(before)


class Machines(ExitStack):
    """Call it with names for new machines. Leaving the `with` block deletes them."""

    def __call__(self, *names):
        machines = [Machine(name) for name in names]
        for machine in machines:
            subprocess.run(["ip", "netns", "add", machine.name], check=True)
            self.callback(subprocess.run, ["ip", "netns", "delete", machine.name], check=True)
            machine.ip("link set lo up")
        return machines


def _enter(namespace):
    if _libc.setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")
