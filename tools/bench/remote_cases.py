"""Converting from a URL, beside a download of the same file in one stream.

The server is a Python thread for each connection, on loopback, so it shares the cores with the
client. It waits 50 ms before each answer; connecting is free. It then sends at 100 MB/s on each
connection, about what an object store gives one, with no limit on their sum. The unthrottled row
lifts that limit: the one stream then runs at the speed of memory, and round trips are all the cost.
"""

import math
import os
from collections.abc import Iterator

import models
import web
from harness import ROUNDS, Contender, Row, memory_row, race, ztconvert

PEER = "`curl`, one stream"
# What each connection sends at, the rounds, and the target. One throttled stream takes 21 s.
RATES = {"100 MB/s a connection": (100e6, 1, 0.5), "unthrottled": (math.inf, ROUNDS, 1.2)}


def cases() -> Iterator[Row]:
    os.environ["no_proxy"] = "127.0.0.1"
    with web.serving() as server:
        server.files["/m.gguf"] = models.get("large.gguf").read_bytes()
        url = f"{server.url}/m.gguf"
        convert = ztconvert("--no-sync", url, "out.zt")
        download = ["curl", "--silent", "--fail", "-o", "out", url]
        contenders: dict[str, Contender] = {"ours": convert, "curl": download}
        server.delay = 0.05
        for label, (rate, rounds, target) in RATES.items():
            server.rate = rate
            times = race(contenders, rounds)
            case = f"GGUF over HTTP → .zt, 50 ms a request, {label}"
            yield Row(case, PEER, times["ours"], times["curl"], target)
        yield memory_row("GGUF over HTTP → .zt", convert, 96)
