"""Prints the tables of docs/performance.md, and fails if a target is missed. Arguments pick tables."""

import sys

from tests.bench import (
    airtime,
    delivery,
    field,
    files,
    grid,
    million,
    order,
    polls,
    real_files,
    reports,
    signed,
    simulator,
    speed,
    wear,
)

SAME_COST = 1.5


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def airtime_table():
    yield "Case", "Measured", "Target", True
    for case, measured, most, unit in airtime.rows():
        target = "" if most is None else f"≤ {most:,}"
        yield case, f"{figure(measured)} {unit}", target, most is None or measured <= most


def field_table():
    yield "Case", "Measured", "Target", True
    for case, measured, most, unit in field.rows():
        yield case, f"{figure(measured)} {unit}", f"≤ {most:,}", measured <= most


def reports_table():
    yield "A fleet of 30", "Over", "Dearest link", "Mean link", "Oldest word", "Target", True
    for case, minutes, dearest, mean, oldest_ms in reports.rows():
        costs = (f"{one:,.0f} B a minute" for one in (dearest, mean))
        oldest = f"{oldest_ms / 60_000:.0f} min"
        yield case, f"{minutes} min", *costs, oldest, f"≤ {reports.MOST}", dearest <= reports.MOST


def grid_table():
    results = grid.measure_all()
    yield f"Of {len(results)} cells", "Link and cargo", "Busy", "Sent", "Queue", "Target", True
    for title, cell, outcome in grid.worst(results):
        least_busy, most_sent = outcome.targets(cell.path)
        figures = f"{outcome.busy:.0%}", f"{outcome.sent:.2f} ×", f"{outcome.queue_ms:,.0f} ms"
        yield (
            title,
            str(cell),
            *figures,
            f"≥ {least_busy:.0%}, ≤ {most_sent} ×",
            outcome.meets_target(cell.path),
        )


def sockets_table():
    yield "Link and cargo", "Busy, virtual", "Busy, real", "Sent, virtual", "Sent, real", True
    for cell, virtual, real in grid.on_sockets():
        figures = f"{virtual.busy:.0%}", f"{real.busy:.0%}", f"{virtual.sent:.2f} ×", f"{real.sent:.2f} ×"
        yield str(cell), *figures, real.meets_target(cell.path)


def files_table():
    yield "Case", "Measured", "Beside", "Target", True
    yield from files.rows()
    yield from real_files.rows()


def polls_table():
    yield "Case", "At a tenth", "At full size", "Ratio", "Target", True
    for case, tenth, full in polls.rows():
        ratio = full / tenth
        yield (
            case,
            f"{figure(tenth)} µs",
            f"{figure(full)} µs",
            f"{ratio:.2f}",
            f"≤ {SAME_COST}",
            ratio <= SAME_COST,
        )


def speed_table():
    yield "Case", "tines", "Zenoh", "Ratio", "Target", True
    for case, ours, theirs, unit, most_ratio, most in speed.rows():
        ratio = ours / theirs
        target = f"ratio ≤ {most_ratio}" if most_ratio else f"≤ {most} {unit}" if most else ""
        held = ratio <= (most_ratio or ratio) and ours <= (most or ours)
        yield case, f"{figure(ours)} {unit}", f"{figure(theirs)} {unit}", f"{ratio:.2f}", target, held


def signed_table():
    yield "Case", "With keys", "The other", "That is", "Target", True
    for case, ours, theirs, unit, *verdict in signed.rows():
        yield case, f"{figure(ours)} {unit}", f"{figure(theirs)} {unit}", *verdict


def wear_table():
    yield "Written for each fact by", "Measured", "Target", True
    for case, measured, most in wear.rows():
        target = "" if most is None else f"≤ {most:,}"
        yield case, f"{figure(measured)} B", target, most is None or measured <= most


def million_table():
    yield "Case", *(shape.title for shape in million.SHAPES), "Target", True
    for case, measured, unit, most in million.rows():
        target = "" if most is None else f"≤ {most:,}"
        yield (
            case,
            *(f"{figure(one)} {unit}" for one in measured),
            target,
            most is None or max(measured) <= most,
        )


def order_table():
    yield "Clocks", "Pairs of writes", "Wrong by stamps", "Wrong by ages", "Robots disagree by ages", True
    for clocks, pairs, by_stamp, by_age, split in order.rows():
        yield clocks, str(pairs), f"{by_stamp:.1%}", f"{by_age:.1%}", f"{split:.1%}", by_stamp <= by_age


def simulator_table():
    yield "`tines sim` on the office trace", "1.0", "Now", "Times as fast", "Target", "Verdicts", True
    if reason := simulator.why_not():
        yield f"NOT RUN: {reason}", "", "", "", "", "", True
        return
    for case, old, new, least, agree in simulator.rows():
        times, target = (f"{figure(old)} s", f"{figure(new)} s"), f"≥ {least}" if least else ""
        held = agree and old / new >= (least or 0)
        yield case, *times, f"{old / new:.2f}", target, "the same" if agree else "differ", held


def delivery_table():
    head = "Delivered", "Sender heard", "Airtime", "Copies", "Faults"
    yield "Trace", "`--max-mail`", "Forwarding", *head, "Target", True
    if sys.version_info < (3, 11):
        yield "NOT RUN: 1.0 needs Python 3.11", *[""] * 8, True
        return
    for trace, room, mode, run, target, held in delivery.rows():
        if run is None:
            yield f"NOT RUN: {simulator.why_not()}", *[""] * 8, True
            continue
        heard = "" if run.heard is None else f"{run.heard:,}"
        figures = f"{run.share:.1%} ({run.delivered:,})", heard, f"{run.bytes / 1e6:.2f} MB"
        yield trace, str(room or ""), mode, *figures, f"{run.copies:,.0f}", str(run.faults), target, held


def main(names):
    tables = {
        "airtime": airtime_table,
        "field": field_table,
        "reports": reports_table,
        "grid": grid_table,
        "sockets": sockets_table,
        "files": files_table,
        "order": order_table,
        "polls": polls_table,
        "speed": speed_table,
        "signed": signed_table,
        "wear": wear_table,
        "million": million_table,
        "simulator": simulator_table,
        "delivery": delivery_table,
    }
    missed = 0
    for name in names or tables:
        for number, (*cells, held) in enumerate(tables[name]()):
            print(f"| {' | '.join(cells)}{'' if held else ' MISSED'} |", flush=True)
            if number == 0:
                print("|---" * len(cells) + "|")
            missed += not held
        print()
    return f"{missed} targets missed" if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
