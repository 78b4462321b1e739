"""http:// and https://, against servers on loopback that misbehave on request."""

import gzip
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import craft
import icechunk
import pytest
import repos
import samples
import web
from command import BINARY, checks_passed, digests, execute, ok, refused, report, sha256, tensors

TOKEN = {"ZT_HTTP_TOKEN": "secret-token"}


@pytest.fixture(autouse=True)
def direct(monkeypatch, tmp_path):
    web.isolate(monkeypatch, tmp_path)


def offer(server, path):
    server.files[f"/{path}"] = Path(path).read_bytes()
    return f"{server.url}/{path}"


@pytest.fixture
def server():
    """Serves a model of 10 MB, whose order differs from that of its names, at `model`."""
    craft.gguf("m.gguf", [craft.blocks(f"blk.{i}.w", 0, 250, 256) for i in range(40)])
    with web.serving() as running:
        running.model = offer(running, "m.gguf")
        yield running


def converts(url, *options, env=None):
    ok(*options, "--no-sync", "--force", url, "out.gguf", env=env)
    assert sha256("out.gguf") == sha256("m.gguf")


def test_the_store_passes_the_vendors_check(server):
    assert {"a missing file", "reading"} <= checks_passed("http", server.model)


@pytest.mark.parametrize("name", samples.INPUTS)
def test_every_format_reads_as_it_does_from_a_disk(name):
    with web.serving() as server:
        server.files = {f"/{path}": content for path, content in samples.files_of(name).items()}
        assert samples.reads_as_from_a_disk(name, f"{server.url}/")


def test_shards_are_found_from_their_index_without_a_listing(server):
    index = craft.sharded("a b", [[craft.vector("x")], [craft.vector("y")]])
    for path in index.parent.iterdir():
        offer(server, path)
    assert set(tensors(f"{server.url}/{index}?download=true")) == {"x", "y"}
    assert "cannot list" in refused("ls", f"{server.url}/")["message"]


def test_attachments_are_named_one_by_one_or_missed_aloud(server):
    index = craft.sharded("hub", [[craft.vector("x")], [craft.vector("y")]])
    Path("hub/config.json").write_text("{}")
    for path in index.parent.iterdir():
        offer(server, path)
    url = f"{server.url}/hub/"
    assert "option attachments=NAME" in ok(url, "bare.zt").stderr
    assert not ok("-i", "attachments=config.json", url, "back/", "--to", "safetensors").stderr
    assert digests("back") == digests("hub")
    assert "no file matches" in refused("-i", "attachments=absent", url, "m.zt")["message"]


def test_listing_reads_the_header_alone(server):
    assert len(tensors(server.model)) == 40
    assert len(server.log) == 1 and server.sent <= 64 << 10


def test_a_conversion_fetches_each_byte_about_once_in_large_requests(server):
    converts(server.model)
    assert server.sent < 1.05 * Path("m.gguf").stat().st_size and len(server.log) < 12


def span(x):
    first, last = map(int, x.headers["Range"].removeprefix("bytes=").split("-"))
    return range(first, last + 1)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("m.zt", [], lambda x: len(span(x)) > 1 << 20),
        ("m.zt", ["--encode", "zstd"], lambda x: len(span(x)) == 4096),  # the seek tables
        ("m.icechunk/", [], lambda x: "/chunks/" in x.path),
    ],
)
def test_requests_are_on_their_way_at_once(server, name, options, counts):
    def handler(x):
        if counts(x):
            crowd.join()
        x.serve()

    ok("--no-sync", "m.gguf", name, *options)
    for path in filter(Path.is_file, Path().rglob("*")):
        offer(server, path)
    crowd, server.handler = web.Crowd(4), handler
    converts(f"{server.url}/{name}", "-i", "http.timeout=60")
    assert crowd.met


def drop_in_the_headers(x):
    x.wfile.write(b"HTTP/1.1 200 OK\r\nServer: test\r\n")
    x.hang_up()


def drop_with_no_stated_length(x):
    stated = x.send_header
    x.send_header = lambda name, value: name == "Content-Length" or stated(name, value)
    x.serve(share=0.5)


FAULTS = {
    "drop": (lambda x: x.serve(share=0.5), "request failed"),
    "drop in the headers": (drop_in_the_headers, "request failed"),
    "drop with no stated length": (drop_with_no_stated_length, "request failed"),
    "hang up": (web.Exchange.hang_up, "request failed"),
    "stall": (web.Exchange.stall, "timed out"),
    "429": (lambda x: x.answer(429), "HTTP 429"),
    "503": (lambda x: x.answer(503, b"busy"), "HTTP 503"),
}


def patience(fault, retries):
    """A short time-out may also hit a sound request, so only a stall gets one."""
    timeout = 0.3 if fault == "stall" else 60
    return "-i", f"http.retries={retries}", "-i", f"http.timeout={timeout}"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(server, fault):
    server.handler = lambda x: FAULTS[fault][0](x) if x.number in (0, 3) else x.serve()
    converts(server.model, *patience(fault, retries=30))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_an_error_and_leaves_no_file(server, fault):
    server.handler = lambda x: FAULTS[fault][0](x) if x.number else x.serve()
    message = refused(*patience(fault, retries=1), server.model, "out.gguf")["message"]
    assert server.model in message and FAULTS[fault][1] in message
    # Half of a range is progress, until the halves are tiny.
    assert "2 attempts" in message or fault in ("drop", "drop with no stated length")


def test_a_download_outlasts_30_seconds_without_a_network_and_resumes_where_it_stopped(server):
    def handler(x):
        if not x.number:
            x.serve()
        elif not outage:
            outage.append(time.monotonic())
            x.serve(share=0.9)
        elif time.monotonic() < outage[0] + 30:
            x.hang_up()
        else:
            x.serve()

    outage, server.handler = [], handler
    converts(server.model)
    assert server.sent < 1.05 * Path("m.gguf").stat().st_size and len(server.log) < 100


def test_progress_resets_the_count_of_retries(server):
    server.handler = lambda x: x.serve(share=0.3 if x.number and len(span(x)) > 300_000 else 1)
    converts(server.model, "-i", "http.retries=0")
    assert server.sent < 1.05 * Path("m.gguf").stat().st_size


def test_a_wait_of_over_five_minutes_is_not_begun(server):
    for header in ({"Retry-After": "301"}, {"RateLimit": '"api";r=0;t=301'}):
        server.handler = lambda x, header=header: x.answer(429, headers=header)
        assert "301 seconds" in refused("ls", server.model)["message"]
    assert len(server.log) == 2


def offer_zeros(server, mib):
    server.files["/big.gguf"] = craft.gguf("big.gguf", [("w", [0], 24, b"")]).read_bytes()
    count = (mib << 20).to_bytes(8, "little")
    head = server.files["/big.gguf"].replace(b"w\1\0\0\0" + bytes(8), b"w\1\0\0\0" + count)
    server.files["/big.gguf"] = head + bytes(mib << 20)
    return f"{server.url}/big.gguf"


def test_more_is_asked_for_than_memory_holds(server):
    """The first range is held back until 100 MiB have been asked for."""

    def handler(x):
        asked.append(len(span(x)))
        if sum(asked) >= 100 << 20:
            enough.set()
        if x.number and span(x).start < 1 << 20:
            held.append(enough.wait(60))
        x.serve()

    asked, held, enough, server.handler = [], [], threading.Event(), handler
    peak = execute("time", "--format=%M", BINARY, "verify", offer_zeros(server, 160)).expect(0)
    assert held == [True] and int(peak.stderr.split()[-1]) < 96 << 10


def test_answers_that_wait_for_memory_do_not_starve_the_one_that_is_needed(server):
    """The server has one worker, and the first range is the last to get it."""

    def handler(x):
        if span(x).start > 60 << 20:
            with worker:
                far.set()
                x.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
                x.serve()
            return
        if x.number and span(x).start < 1 << 20:
            far.wait(60)
            with worker:
                pass
        x.serve()

    worker, far, server.handler = threading.Lock(), threading.Event(), handler
    ok("verify", "-i", "http.retries=0", "-i", "http.timeout=60", offer_zeros(server, 63))


def test_a_length_that_ranges_do_not_state_is_asked_for(server):
    def handler(x):
        send = x.send_header
        x.send_header = lambda name, value: send(name, re.sub(r"/\d+$", "/*", value))
        x.answer(405) if x.command == "HEAD" and x.path != "/m.gguf" else x.serve()

    server.handler = handler
    converts(server.model)
    assert "does not tell its length" in refused("ls", server.model + "?other")["message"]


def test_a_refusal_does_not_count_while_other_requests_are_served(server):
    """The first range is refused twice, and before the second time the others are served."""
    refusals, retried, served = [], threading.Event(), threading.Event()

    def handler(x):
        first = span(x).start
        if x.number and first < 1 << 20 and len(refusals) < 2:
            refusals.append(x.number)
            if len(refusals) == 2:
                retried.set()
                served.wait(60)
            x.answer(429)
        elif first > 1 << 20:
            retried.wait(60)
            # The client asks for the rest of a range only once it has taken in the start.
            if first - 500_001 in starts:
                served.set()
            starts.add(first)
            x.serve(most=500_001)
        else:
            x.serve()

    starts, server.handler = set(), handler
    converts(server.model, "-i", "http.retries=1", "-i", "http.timeout=60")
    assert len(refusals) == 2


def test_retry_after_is_obeyed(server):
    times = []

    def handler(x):
        times.append(time.monotonic())
        x.serve() if x.number else x.answer(429, headers={"Retry-After": "1"})

    server.handler = handler
    ok("ls", server.model)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    "wait", [web.Exchange.stall, lambda x: x.answer(503, b"", {"Retry-After": "60"})]
)
def test_a_wait_can_be_interrupted(server, wait):
    server.handler = lambda x: wait(x) if x.number else x.serve()
    with subprocess.Popen(
        [BINARY, "-i", "http.timeout=600", server.model, "out.gguf"], stderr=subprocess.DEVNULL
    ) as process:
        while len(server.log) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=50) != 0
    assert [path.name for path in Path().iterdir()] == ["m.gguf"]


def test_a_server_may_send_less_than_it_was_asked_for(server):
    server.handler = lambda x: x.serve(most=50_000)
    converts(server.model)


def test_a_server_that_ignores_ranges_serves_only_small_files(server):
    server.handler = lambda x: x.answer(200, server.files[x.path])
    assert "ignores range requests" in refused("ls", server.model)["message"]
    assert set(tensors(offer(server, craft.gguf("small.gguf", [craft.f32("a", 4)])))) == {"a"}


def test_a_server_may_refuse_a_range_that_ends_past_the_end(server):
    def handler(x):
        if span(x).stop <= (length := len(server.files[x.path])):
            x.serve()
        else:
            x.answer(416, headers={"Content-Range": f"bytes */{length}"})

    server.handler = handler
    assert set(tensors(offer(server, craft.gguf("small.gguf", [craft.f32("a", 4)])))) == {"a"}
    server.files["/empty.gguf"] = b""
    assert "is empty" in refused("ls", f"{server.url}/empty.gguf")["message"]


def test_a_compressed_answer_is_refused(server):
    server.handler = lambda x: x.answer(200, gzip.compress(b"{}"), {"Content-Encoding": "gzip"})
    assert "compressed with gzip" in refused("ls", server.model)["message"]


def test_the_wrong_range_is_refused(server):
    def handler(x):
        x.headers.replace_header("Range", "bytes=0-65535")
        x.serve()

    server.handler = handler
    assert "asked for a range" in refused(server.model, "out.gguf")["message"]


@pytest.mark.parametrize("change", ["etag", "length", "gone"])
def test_a_file_that_changes_midway_is_refused(server, change):
    def handler(x):
        if x.number and change != "etag":
            server.files = {} if change == "gone" else {x.path: Path("m.gguf").read_bytes() + b"x"}
        x.serve(etag='"2"' if x.number and change == "etag" else '"1"')

    server.handler = handler
    assert "changed on the server" in refused(server.model, "out.gguf")["message"]


def test_the_token_stays_with_its_host_and_an_expired_redirect_is_renewed(server):
    with web.serving() as hub:

        def redirect(x):
            target = "/moved" if x.path == "/m.gguf" else f"{server.model}?sig=a%2F{x.number}"
            x.answer(302, headers={"Location": target})

        hub.handler = redirect
        server.handler = lambda x: (
            x.answer(403) if x.number and x.path.endswith("F1") else x.serve()
        )
        converts(f"{hub.url}/m.gguf", env=TOKEN)
        assert {auth for _, _, auth in hub.log} == {"Bearer secret-token"}
    assert {auth for _, _, auth in server.log} == {None}
    assert server.log[0][1] == "/m.gguf?sig=a%2F1"


def through(proxy):
    """The proxy answers for every host itself, so no name is looked up."""
    return {**TOKEN, "http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}


@pytest.mark.parametrize("host", ["models.invalid", "127.0.0.1.invalid", "localhost.invalid"])
def test_the_token_is_withheld_from_plain_http_and_a_denial_says_so(server, host):
    url = f"http://{host}/m.gguf"
    converts(url, env=through(server))
    server.handler = lambda x: x.answer(401)
    message = refused("ls", url, env=through(server))["message"]
    assert "ZT_HTTP_TOKEN was not sent" in message and "https" in message
    assert {auth for _, _, auth in server.log} == {None}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_for_loopback_goes_around_a_proxy(server, host):
    with web.serving() as proxy:
        converts(server.model.replace("127.0.0.1", host), env=through(proxy))
        assert proxy.log == []
    assert {auth for _, _, auth in server.log} == {"Bearer secret-token"}


def test_the_token_does_not_follow_a_redirect_from_loopback_and_a_denial_says_so(server):
    server.handler = lambda x: x.answer(302, headers={"Location": "http://models.invalid/m.gguf"})
    with web.serving() as proxy:
        proxy.handler = lambda x: x.answer(403)
        assert "redirect" in refused("ls", server.model, env=through(proxy))["message"]
        assert {auth for _, _, auth in proxy.log} == {None}


def test_a_redirect_is_followed_once_for_all_ranges(server):
    with web.serving() as hub:
        hub.handler = lambda x: x.answer(307, headers={"Location": server.model})
        converts(f"{hub.url}/m.gguf")
        assert len(hub.log) == 1


def test_an_address_that_serves_only_the_range_that_it_was_made_for_is_made_for_each(server):
    with web.serving() as hub:
        hub.handler = lambda x: x.answer(
            302, headers={"Location": f"{server.model}?{x.headers['Range']}"}
        )
        server.handler = lambda x: (
            x.serve() if x.path.endswith(x.headers["Range"]) else x.answer(403)
        )
        converts(f"{hub.url}/m.gguf")


def test_a_weak_etag_gives_way_to_the_time_for_a_virtual_chunk(server):
    def handler(x, day="01"):
        if "If-Match" in x.headers:
            x.answer(412)
        else:
            x.serve(etag='W/"1"', **{"Last-Modified": f"Mon, {day} Jan 2024 00:00:00 GMT"})

    server.handler = handler
    content = craft.f32("a", 300)
    ok(*repos.commit(offer(server, craft.gguf("small.gguf", [content])), virtual="true"))
    trusted = {f"{server.url}/": icechunk.credentials.HttpAccess}
    theirs = repos.root(repos.repository(authorize_virtual_chunk_access=trusted))
    assert theirs["a"][...].tobytes() == content[3]
    server.handler = lambda x: handler(x, day="08")
    assert "has changed" in refused("--allow-url", server.url, "repo", "m.zt")["message"]


def test_a_mirror_that_fails_is_left_for_the_one_that_the_server_names_next(server):
    server.files["/a b.gguf"] = server.files["/m.gguf"]
    server.handler = lambda x: x.answer(502) if x.number and x.path == "/m.gguf" else x.serve()
    with web.serving() as hub:
        hub.handler = lambda x: x.answer(
            302, headers={"Location": f"{server.url}/a b.gguf" if x.number else server.model}
        )
        converts(f"{hub.url}/m.gguf")


def test_redirects_lead_only_to_http_and_not_for_ever(server):
    for target, words in ((Path("m.gguf").absolute().as_uri(), "no http"), ("/m.gguf", "10 times")):
        server.handler = lambda x, target=target: x.answer(302, headers={"Location": target})
        assert words in refused("ls", server.model)["message"]


@pytest.mark.parametrize("status", [None, 401, 404])
def test_no_secret_is_printed(server, status):
    ok("m.gguf", "m.zt")
    url = offer(server, "m.zt").replace("//", "//me:secret-word@") + "?sig=secret-signature"
    if status:
        server.handler = lambda x: x.answer(status)
    for args in (["info", url], ["--json", "info", url], ["verify", url], [url, "out.gguf"]):
        outcome = execute(BINARY, *args, env=TOKEN).expect(1 if status else 0)
        assert "secret" not in outcome.text + outcome.stderr
    assert server.log[0][1].endswith("?sig=secret-signature")


def test_refusals_say_what_to_do(server):
    assert refused("ls", f"{server.url}/absent.gguf")["kind"] == "NotFound"
    assert "reading only" in refused("m.gguf", f"{server.url}/new.gguf")["message"]
    server.handler = lambda x: x.answer(401)
    assert "ZT_HTTP_TOKEN" in refused("ls", server.model)["message"]


def test_https_checks_the_certificate_and_never_falls_back(server):
    trusting = {"CURL_CA_BUNDLE": "cert.pem"}
    with web.serving(web.self_signed("cert.pem")) as secure:
        url = offer(secure, "m.gguf")
        assert "certificate" in refused("ls", url)["message"]
        converts(url, env=trusting)
        secure.handler = lambda x: x.answer(302, headers={"Location": server.model})
        assert "plain http" in refused("ls", url, env=trusting)["message"]


def test_libcurl_is_loaded_only_for_a_url(server):
    assert "libcurl" in ok("ls", server.model, env={"LD_DEBUG": "files"}).stderr
    assert "libcurl" not in ok("--no-sync", "m.gguf", "m.zt", env={"LD_DEBUG": "files"}).stderr
    assert report("ls", "m.zt")["tensors"]
