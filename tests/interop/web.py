"""HTTP servers on loopback, for the tests and the benchmark."""

import contextlib
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from command import peer

SLICE = 1 << 18


class Exchange(BaseHTTPRequestHandler):
    """One request, with ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def dispatch(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.number = len(self.server.log)
            self.server.log.append((self.command, self.path, self.headers.get("Authorization")))
        time.sleep(self.server.delay)
        self.server.handler(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = dispatch  # noqa: N815

    def answer(
        self,
        status: int,
        body: bytes | memoryview = b"",
        headers: dict[str, str] | None = None,
        share: float = 1,
    ) -> None:
        """Sends `share` of the body, and hangs up if that is not all."""
        self.send_response_only(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = share < 1
        share = 0 if self.command == "HEAD" else share
        start, sent = time.perf_counter(), body[: int(len(body) * share)]
        for at in range(0, len(sent), SLICE):
            piece = sent[at : at + SLICE]
            time.sleep(max(0, start + (at + len(piece)) / self.server.rate - time.perf_counter()))
            with self.server.lock:
                self.server.sent += len(piece)
            self.wfile.write(piece)

    def serve(self, etag: str = '"1"', share: float = 1, most: int = 1 << 62, **more: str) -> None:
        """Answers with the file, or with at most `most` bytes of the range that was asked for."""
        content = self.server.files.get(unquote(urlsplit(self.path).path))
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if content is None:
            self.answer(404)
        elif not wanted:
            self.answer(200, memoryview(content), {"ETag": etag, **more}, share)
        elif (first := int(wanted[1])) >= len(content):
            self.answer(416, headers={"Content-Range": f"bytes */{len(content)}"})
        else:
            end = min(int(wanted[2]) + 1, first + most, len(content))
            headers = {"ETag": etag, "Content-Range": f"bytes {first}-{end - 1}/{len(content)}"}
            self.answer(206, memoryview(content)[first:end], headers | more, share)

    def hang_up(self) -> None:
        self.close_connection = True

    def stall(self) -> None:
        self.server.closing.wait()
        self.hang_up()

    def log_message(self, *_: object) -> None:
        pass


class Crowd:
    """Holds those who `join` until `count` wait at once. `met` says whether they came to that."""

    def __init__(self, count: int) -> None:
        self.met = False
        self.barrier = threading.Barrier(count, lambda: setattr(self, "met", True), timeout=30)

    def join(self) -> None:
        with contextlib.suppress(threading.BrokenBarrierError):
            self.barrier.wait()
            self.barrier.abort()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.handler: Callable[[Exchange], None] = Exchange.serve
        self.delay = 0.0  # seconds before each answer
        self.rate = float("inf")  # bytes a second on each connection
        self.log: list[tuple[str, str, str | None]] = []  # method, path, authorization
        self.sent = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def handle_error(self, *_: object) -> None:
        """A client that has seen enough hangs up."""


def self_signed(certificate: str) -> ssl.SSLContext:
    """Writes a certificate for the loopback address, and its key beside it."""
    key = f"{certificate}.key"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    peer("openssl", "req", "-x509", *making, *subject, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls


@contextlib.contextmanager
def serving(tls: ssl.SSLContext | None = None) -> Iterator[Server]:
    with Server() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def isolate(monkeypatch: Any, home: object) -> None:
    """Leaves a test no credential, proxy or setting of the user's, and an empty home."""
    inherited = r"(AWS|HF|HUGGING|TRANSFORMERS|XDG|ZT_HTTP).*|.*_proxy"
    for name in [name for name in os.environ if re.fullmatch(inherited, name, re.IGNORECASE)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("no_proxy", "*")
