"""Runs real robots over a contact trace, frame by frame and from a seed. See `docs/simulator.md`."""

from .batch import simulate_many
from .farm import farm
from .formats import FORMATS, read_trace
from .report import render_report
from .result import Result
from .settings import Settings
from .simulation import Simulation, simulate
from .trace import Encounter, Trace
from .verdict import OUTCOMES
from .workload import Fact, Message, Workload, random_workload, read_workload

__all__ = [
    "FORMATS",
    "OUTCOMES",
    "Encounter",
    "Fact",
    "Message",
    "Result",
    "Settings",
    "Simulation",
    "Trace",
    "Workload",
    "farm",
    "random_workload",
    "read_trace",
    "read_workload",
    "render_report",
    "simulate",
    "simulate_many",
]
