"""The Zenoh side of the benchmark: in memory, unencrypted, over TCP on loopback, scouting off."""

import json
import sys
import threading
import time

import zenoh


def open_session(role, endpoint):
    config = zenoh.Config()
    settings = {"scouting/multicast/enabled": False, "scouting/gossip/enabled": False, "listen/endpoints": []}
    for key, value in (settings | {f"{role}/endpoints": [f"tcp/{endpoint}"]}).items():
        config.insert_json5(key, json.dumps(value))
    return zenoh.open(config)


def say(value):
    print(value, flush=True)


def hold(endpoint, count):
    """Serve `count` facts to whoever asks, and count the tasks that arrive."""
    facts = {f"cell/{n:06d}": f"{n:064d}".encode() for n in range(count)}
    tasks = []

    def reply(query):
        with query:
            for key, value in facts.items():
                query.reply(key, value)

    with open_session("listen", endpoint) as session:
        session.declare_queryable("cell/**", reply)
        session.declare_queryable("tasks", lambda query: query.reply("tasks", str(len(tasks))))
        session.declare_subscriber("task", lambda sample: tasks.append(sample.payload.to_bytes()))
        say("ready")
        sys.stdin.read()


def join(endpoint, count):
    """Say when the first fact comes, and then the seconds from asking to having them all."""
    facts, finished = {}, threading.Event()

    def keep(reply):
        facts[str(reply.ok.key_expr)] = reply.ok.payload.to_bytes()
        if len(facts) == 1:
            say("first")
        if len(facts) == count:
            finished.set()

    with open_session("connect", endpoint) as session:
        start = time.perf_counter()
        session.get("cell/**", keep, consolidation=zenoh.ConsolidationMode.NONE, timeout=120)
        assert finished.wait(120)
        say(time.perf_counter() - start)


def send(endpoint, count):
    """Say the seconds until the holder has all the tasks."""
    with open_session("connect", endpoint) as session:
        publisher = session.declare_publisher("task", congestion_control=zenoh.CongestionControl.BLOCK)
        start = time.perf_counter()
        for n in range(count):
            publisher.put(f"{n:064d}")
        while int(next(iter(session.get("tasks"))).ok.payload.to_string()) < count:
            time.sleep(0.001)
        say(time.perf_counter() - start)


def stay(endpoint, _):
    with open_session("connect", endpoint):
        sys.stdin.read()


if __name__ == "__main__":
    {"hold": hold, "join": join, "send": send, "stay": stay}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
