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


def cases() -> Iterator[Row]:
    os.environ["no_proxy"] = "127.0.0.1"
    with web.serving() as server:
        server.files["/m.gguf"] = models.get("real-q4_k_m.gguf").read_bytes()
        url = f"{server.url}/m.gguf"
        convert = ztconvert("--no-sync", url, "out.zt")
        download = ["curl", "--silent", "--fail", "-o", "out", url]
        contenders: dict[str, Contender] = {"ours": convert, "curl": download}
        server.delay = 0.05
        for label, rate in (("100 MB/s a connection", 100e6), ("unthrottled", math.inf)):
            server.rate = rate
            times = race(contenders, min(ROUNDS, 3))
            case = f"GGUF over HTTP → .zt, 50 ms a request, {label}"
            yield Row(case, PEER, times["ours"], times["curl"], 1.5)
        yield memory_row("GGUF over HTTP → .zt", convert)
