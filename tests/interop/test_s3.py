"""s3://, against MinIO on loopback, with boto3 and the icechunk package as the other side."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import boto3
import botocore.session
import craft
import icechunk
import models
import numpy as np
import pytest
import repos
import samples
import web
import wheel_package
import zarr
from command import BINARY, checks_passed, digests, execute, ok, refused, report, sha256, tensors

USER, PASSWORD, REGION = "dummy-user", "dummy-password", "us-east-1"
icechunk.set_logs_filter("error")


def status_of(address, path):
    with contextlib.closing(http.client.HTTPConnection(address)) as link:
        try:
            link.request("GET", path)
            return link.getresponse().status
        except OSError:
            return None


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    env = {"HOME": str(folder), "MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, **quiet}
    env["MINIO_DOMAIN"] = "localhost"
    command = [models.CACHE / "minio/bin/minio", "server", "--quiet", "--address", address]
    with subprocess.Popen([*command, folder / "data"], env=env) as server:
        try:
            deadline = time.monotonic() + 60
            while status_of(address, "/minio/health/cluster") != 200:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield address
        finally:
            server.kill()


class Bucket:
    def __init__(self, address):
        self.address, self.name = address, uuid.uuid4().hex
        self.client = boto3.client("s3", endpoint_url=f"http://{address}")
        self.client.create_bucket(Bucket=self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content, **more):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, **more)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def listing(self):
        return [x["Key"] for x in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]

    def uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])

    def repository(self):
        return icechunk.s3_storage(
            bucket=self.name,
            prefix="m.icechunk",
            region=REGION,
            endpoint_url=f"http://{self.address}",
            allow_http=True,
            force_path_style=True,
            access_key_id=USER,
            secret_access_key=PASSWORD,
        )


@pytest.fixture
def bucket(address, monkeypatch, tmp_path):
    web.isolate(monkeypatch, tmp_path)
    settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return Bucket(address)


@pytest.fixture
def proxy(bucket, monkeypatch):
    """Stands between ztconvert and the bucket. `forward` gives the arguments for `answer`."""

    def forward(x):
        with contextlib.closing(http.client.HTTPConnection(bucket.address)) as link:
            path = urlsplit(x.path)._replace(scheme="", netloc="").geturl()
            link.request(x.command, path, x.body, dict(x.headers))
            response = link.getresponse()
            return response.status, response.read(), dict(response.headers)

    with web.serving() as server:
        server.forward, server.handler = forward, lambda x: x.answer(*forward(x))
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
        yield server


def small():
    return craft.gguf("small.gguf", [craft.f32("a", 300, 100)])


def large():
    """Three parts."""
    return craft.gguf("m.gguf", [craft.blocks(f"t{i}", 0, 1000, 1000) for i in range(3)])


def error(code):
    return f"\n <Error><Code>{code}</Code><Message>injected</Message></Error>".encode()


def test_the_store_passes_the_vendors_check_and_leaves_nothing(bucket):
    wanted = {"round trips", "conditional puts", "uploads", "resuming", "listing", "removing"}
    assert wanted <= checks_passed("s3", bucket.url("scratch/"))
    assert bucket.listing() == []


def test_a_model_converts_from_s3_to_s3_with_no_local_copy(bucket):
    bucket.put("m.gguf", large().read_bytes())
    ok(bucket.url("m.gguf"), bucket.url("m.zt"), env={"TMPDIR": "/nonexistent"})
    assert os.listdir() == ["m.gguf"]
    ok("m.gguf", "m.zt")
    assert bucket.get("m.zt") == Path("m.zt").read_bytes()


@pytest.mark.parametrize("name", [*samples.INPUTS, "split/", "shards/"])
def test_every_format_reads_as_it_does_from_a_disk(bucket, name):
    for key, content in samples.files_of(name).items():
        bucket.put(key, content)
    assert samples.reads_as_from_a_disk(name, bucket.url(""))


def test_a_folder_comes_back_with_its_attachments(bucket):
    craft.sharded("hub", [[craft.vector("x")], [craft.vector("y")]])
    Path("hub/more").mkdir()
    Path("hub/more/empty").touch()
    Path("hub/config.json").write_text("{}")
    ok("hub", bucket.url("hub/"), "--to", "safetensors")
    ok(bucket.url("hub"), "back/", "--to", "safetensors")
    assert digests("back") == digests("hub")


def test_force_removes_the_shards_that_it_supersedes(bucket):
    craft.gguf("m.gguf", [craft.f32(name, 100) for name in "abc"])
    ok("m.gguf", bucket.url("m.zt"), "--max-shard-size", "500")
    assert len(bucket.listing()) > 2
    ok("--force", "m.gguf", bucket.url("m.zt"))
    assert bucket.listing() == ["m.zt"]


@pytest.mark.parametrize(
    "options",
    [["--to", "zt"], ["--to", "zt", "--encode", "zstd"], ["--to", "gguf"], ["--to", "safetensors"]],
)
def test_shards_arrive_as_they_would_on_a_disk(bucket, options):
    for target in (bucket.url("set/"), "set/"):
        ok(large(), target, "--max-shard-size", "9M", *options)
    assert {key: bucket.get(key) for key in bucket.listing()} == {
        f"set/{name}": Path("set", name).read_bytes() for name in digests("set")
    }
    ok(bucket.url("set"), "back.gguf")
    assert sha256("back.gguf") == sha256("m.gguf")


def test_files_that_separate_plans_upload_are_published_by_one_or_aborted(bucket):
    def plan(*more):
        words = ["convert", "--max-shard-size", "9M", "m.gguf", bucket.url("m.gguf"), *more]
        return package._native.Plan(words, [])

    def write_apart():
        return [json.loads(json.dumps(plan("--force").write(file))) for file in (0, 1)]

    def contents():
        return {key: bucket.get(key) for key in bucket.listing()}

    package = wheel_package.package()
    Path("set").mkdir()
    ok("--max-shard-size", "9M", large(), "set/m.gguf")
    wanted = {path.name: path.read_bytes() for path in Path("set").iterdir()}
    receipts = write_apart()
    assert not bucket.listing() and all(map(bucket.uploads, wanted))
    plan().publish(receipts)
    assert contents() == wanted

    receipts = write_apart()
    plan("--force").discard(receipts)
    assert not any(map(bucket.uploads, wanted))
    with pytest.raises(package.Error, match="was aborted"):
        plan("--force").publish(receipts)
    assert contents() == wanted


def test_odd_keys_are_signed_and_listed_rightly(bucket):
    folder = "a b+c=d&é~(1)*"
    ok(small(), bucket.url(f"{folder}/50%25%3F.gguf"))
    assert bucket.listing() == [f"{folder}/50%?.gguf"]
    assert set(tensors(bucket.url(folder))) == {"a"}


def test_a_listing_goes_past_its_first_page(bucket):
    with tarfile.open("many.tar", "w") as archive:
        for i in range(1001):
            archive.addfile(tarfile.TarInfo(f"m/.{i}/x"))
    unpacked = {"snowball-auto-extract": "true"}  # MinIO's own, and quicker than a request for each
    bucket.put("many.tar", Path("many.tar").read_bytes(), Metadata=unpacked)
    assert bucket.client.list_objects_v2(Bucket=bucket.name, Prefix="m/")["IsTruncated"]
    bucket.put("m/z.gguf", small().read_bytes())
    assert set(tensors(bucket.url("m/"))) == {"a"}


def test_only_force_replaces_an_object_and_never_an_input(bucket):
    bucket.put("m.gguf", b"older")
    assert "--force" in refused(small(), bucket.url("m.gguf"))["message"]
    ok("--force", "small.gguf", bucket.url("m.gguf"))
    assert bucket.get("m.gguf") == Path("small.gguf").read_bytes()
    assert "an input" in refused("--force", bucket.url("m.gguf"), bucket.url("m.gguf"))["message"]


@pytest.mark.parametrize("model", [small, large])
def test_an_object_that_appears_meanwhile_is_kept(bucket, proxy, model):
    def handler(x):
        if "if-none-match" in x.headers:
            bucket.put("m.zt", b"theirs")
        x.answer(*proxy.forward(x))

    proxy.handler = handler
    assert refused(model(), bucket.url("m.zt"))["kind"] == "Conflict"
    assert bucket.get("m.zt") == b"theirs" and not bucket.uploads("m.zt")


@pytest.mark.parametrize("step", ["part", "completion"])
def test_a_failed_upload_is_aborted(bucket, proxy, step):
    def handler(x):
        if step == "part" and "partNumber=2" in x.path:
            x.answer(500, error("InternalError"))
        elif x.command == "POST" and "uploadId" in x.path:
            x.answer(200, error("InternalError"))
        else:
            open_uploads.extend(bucket.uploads("m.zt") if x.command == "DELETE" else [])
            x.answer(*proxy.forward(x))

    open_uploads, proxy.handler = [], handler
    message = refused("-o", "s3.retries=1", large(), bucket.url("m.zt"))["message"]
    assert "InternalError" in message and "2 attempts" in message
    assert len(open_uploads) == 1 and not bucket.uploads("m.zt") and not bucket.listing()


def test_an_interrupted_upload_is_aborted_though_the_server_is_busy(bucket, proxy):
    def handler(x):
        if "partNumber=2" in x.path:
            stalled.set()
            x.stall()
        elif x.command == "DELETE" and sum(entry[0] == "DELETE" for entry in proxy.log) < 3:
            x.answer(503, error("SlowDown"))
        else:
            x.answer(*proxy.forward(x))

    stalled, proxy.handler = threading.Event(), handler
    with subprocess.Popen([BINARY, large(), bucket.url("m.zt")]) as process:
        assert stalled.wait(60) and bucket.uploads("m.zt")
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0 and not bucket.uploads("m.zt") and not bucket.listing()


def test_an_interruption_while_the_root_is_published_leaves_the_set_whole(bucket, proxy):
    def handler(x):
        answer = proxy.forward(x)
        if x.command == "PUT" and x.path.endswith("/m.zt") and answer[0] == 200:
            process.send_signal(signal.SIGINT)
            x.answer(502)
        else:
            x.answer(*answer)

    proxy.handler = handler
    craft.gguf("m.gguf", [craft.f32(name, 100) for name in "abc"])
    process = subprocess.Popen([BINARY, "m.gguf", bucket.url("m.zt"), "--max-shard-size", "500"])
    process.wait()
    ok("verify", bucket.url("m.zt"))


@pytest.mark.parametrize("model", [small, large])
def test_a_lost_answer_to_publishing_is_no_failure(bucket, proxy, model):
    def handler(x):
        answer = proxy.forward(x)
        x.answer(502) if "if-none-match" in x.headers and answer[0] == 200 else x.answer(*answer)

    proxy.handler = handler
    path = model()
    ok(path, bucket.url("copy.gguf"))
    assert bucket.get("copy.gguf") == path.read_bytes()


def test_refusals_say_what_to_do_and_hold_no_secret(bucket):
    url = bucket.url("m.gguf")
    assert refused("ls", url)["kind"] == "NotFound"
    assert "no such bucket" in refused("ls", "s3://absent/m.gguf")["message"]
    wrong = refused("ls", url, env={"AWS_SECRET_ACCESS_KEY": "wrong-secret"})["message"]
    assert "SignatureDoesNotMatch" in wrong and "wrong-secret" not in wrong
    anonymous = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert "AWS_ACCESS_KEY_ID" in refused("ls", url, env=anonymous)["message"]


def test_a_failed_listing_is_not_taken_for_a_missing_folder(bucket, proxy):
    proxy.handler = lambda x: x.answer(*((500,) if "list-type" in x.path else proxy.forward(x)))
    assert "HTTP 500" in refused("-i", "s3.retries=0", "ls", bucket.url("folder"))["message"]


def test_a_key_is_not_cut_short_at_a_mark(bucket):
    for key, words in (("m#1.zt", "%23"), ("m?1.zt", "%3F")):
        assert words in refused(small(), bucket.url(key))["message"]
    assert not bucket.listing()


def test_an_empty_endpoint_option_is_refused(bucket):
    # With this region no other address could be made either.
    call = [BINARY, "ls", bucket.url("m.zt"), "-i", "s3.endpoint=", "-i", "s3.region=!"]
    assert "s3.endpoint is empty" in execute(*call).expect(2).stderr


def test_the_endpoint_option_comes_before_the_environment(bucket, proxy):
    ok("-o", f"s3.endpoint=http://{bucket.address}", small(), bucket.url("m.zt"))
    assert bucket.listing() == ["m.zt"] and not proxy.log


def test_temporary_credentials_work_over_tls(bucket, proxy):
    with web.serving(web.self_signed("cert.pem")) as secure:
        secure.handler = lambda x: x.answer(*proxy.forward(x))
        env = {"AWS_ENDPOINT_URL_S3": secure.url, "AWS_CA_BUNDLE": "cert.pem"}
        env |= keys_that_may(bucket, "*")
        ok(large(), bucket.url("m.gguf"), env=env)
        refused("ls", bucket.url("m.gguf"), env=env | {"AWS_SESSION_TOKEN": ""})
    assert bucket.get("m.gguf") == Path("m.gguf").read_bytes()


def test_virtual_chunks_refer_to_an_object_until_it_changes(bucket):
    bucket.put("a b/m.gguf", small().read_bytes())
    ok(bucket.url("a b/m.gguf"), bucket.url("m.icechunk"), "-o", "virtual=true")
    assert not any("/chunks/" in key for key in bucket.listing())
    call = ["--allow-url", bucket.url(""), "--force", bucket.url("m.icechunk"), "back.gguf"]
    assert "--allow-url" in refused(*call[2:])["message"]
    ok(*call)
    assert sha256("back.gguf") == sha256("small.gguf")
    bucket.put("a b/m.gguf", Path("small.gguf").read_bytes()[:-1] + b"!")
    assert "has changed" in refused(*call)["message"]


def messages(bucket):
    history = icechunk.Repository.open(bucket.repository()).ancestry(branch="main")
    return [commit.message for commit in history][:-1]


def commit(bucket, message):
    ok("--force", "small.gguf", bucket.url("m.icechunk"), "-o", f"message={message}")


def test_icechunk_reads_our_commit_and_we_read_it_back(bucket):
    small()
    commit(bucket, "ours")
    session = icechunk.Repository.open(bucket.repository()).readonly_session("main")
    values = np.asarray(zarr.open_array(session.store, path="a", mode="r"))
    assert values.tobytes() == craft.f32("a", 300, 100)[3]
    ok(bucket.url("m.icechunk"), "back.gguf")
    assert sha256("back.gguf") == sha256("small.gguf")
    assert report("log", bucket.url("m.icechunk"))


def test_chunks_are_on_their_way_at_once(bucket, proxy):
    def handler(x):
        if "/chunks/" in x.path and "probe" not in x.path:
            crowd.join()
        x.answer(*proxy.forward(x))

    crowd, proxy.handler = web.Crowd(4), handler
    ok(large(), bucket.url("m.icechunk"), "-o", "chunk-size=1M", "-o", "s3.timeout=60")
    assert crowd.met


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_whose_answer_is_lost_lands_once(bucket, proxy, arrives):
    def handler(x):
        if "if-match" in x.headers and x.path.endswith("/repo") and not lost:
            lost.append(x.number)
            if arrives:
                proxy.forward(x)
            x.hang_up()
        else:
            x.answer(*proxy.forward(x))

    small()
    lost, proxy.handler = [], handler
    commit(bucket, "once")
    assert messages(bucket) == ["once"]
    assert proxy.log[lost[0] + 1][0] == "GET"


def test_a_repository_is_read_while_another_writer_replaces_its_long_root(bucket, proxy):
    def handler(x):
        if x.path.endswith("/repo") and not x.headers["Range"].startswith("bytes=0-") and not met:
            met.append(x.number)
            session = theirs.writable_session("main")
            zarr.open_group(session.store).attrs["note"] = 1
            session.commit("meanwhile")
        x.answer(*proxy.forward(x))

    met, proxy.handler = [], lambda x: x.answer(*proxy.forward(x))
    small()
    commit(bucket, "first")
    theirs = icechunk.Repository.open(bucket.repository())
    theirs.set_metadata({"ballast": craft.noise(100_000).hex()})
    proxy.handler = handler
    assert "meanwhile" in ok("log", bucket.url("m.icechunk")).text and met


def test_racing_with_the_icechunk_package_loses_no_commit(bucket):
    def theirs(message):
        repository = icechunk.Repository.open(bucket.repository())
        while True:
            session = repository.writable_session("main")
            zarr.open_group(session.store).attrs["note"] = message
            with contextlib.suppress(icechunk.ConflictError):
                return session.commit(message)

    def ours(message):
        while True:
            outcome = execute(
                BINARY,
                "--json",
                "--force",
                "small.gguf",
                bucket.url("m.icechunk"),
                "-o",
                f"message={message}",
            )
            if outcome.status == 0:
                return
            assert '"Conflict"' in outcome.text

    small()
    commit(bucket, "first")
    work = [(writer, f"{writer.__name__} {i}") for i in range(8) for writer in (ours, theirs)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: job[0](job[1]), work))
    assert sorted(messages(bucket)) == sorted(["first", *(message for _, message in work)])


def test_a_history_is_tagged_rolled_back_and_pruned(bucket, proxy):
    url = bucket.url("m.icechunk")
    proxy.handler = lambda x: x.answer(*proxy.forward(x))
    for step in range(4):
        weights = [("w", "U8", [100_000], craft.noise(100_000, step))]
        ok("-o", f"message={step}", craft.safetensors(f"{step}.safetensors", weights), url)
        if step == 1:
            ok("tag", url, "good")
    ok("-o", "message=back", f"{url}@good", url)
    stray = "m.icechunk/chunks/" + "0" * 20
    bucket.put(stray, b"a writer's")
    before = len(bucket.listing())
    freed = report("prune", "--keep", 1, url)
    assert len(freed["expired"]) == 3 and 300_000 < freed["bytes"] < 310_000
    assert len(bucket.listing()) == before - freed["files"] + 1 and stray in bucket.listing()

    def years_ago(x):
        status, body, headers = proxy.forward(x)
        x.answer(status, re.sub(rb"<LastModified>\d{4}", b"<LastModified>2004", body), headers)

    proxy.handler = years_ago
    assert report("prune", "--keep", 1, url)["bytes"] == 10 and stray not in bucket.listing()
    ok("diff", url, "1.safetensors")
    repository = icechunk.Repository.open(bucket.repository())
    with repository.transaction("main", message="theirs") as store:
        assert zarr.open_array(store, path="w")[...].tobytes() == craft.noise(100_000, 1)
        zarr.create_array(store, name="more", data=np.arange(3))
    assert [each.message for each in repository.ancestry(branch="main")][:3] == [
        "theirs",
        "back",
        "1",
    ]


def test_a_commit_that_gets_no_clear_answer_is_repeated_after_growing_pauses(bucket, proxy):
    def handler(x):
        if x.command == "PUT" and x.path.endswith("/repo"):
            tries = times.setdefault("if-match" in x.headers, [])
            tries.append(time.monotonic())
            if len(tries) < 4:
                return x.answer(500, error("InternalError"))
        return x.answer(*proxy.forward(x))

    small()
    times, proxy.handler = {}, handler
    commit(bucket, "once")
    assert messages(bucket) == ["once"] and len(times) == 2
    assert all(tries[3] - tries[2] >= 0.5 for tries in times.values())


def test_if_match_has_no_quotes(bucket, proxy):
    proxy.handler = lambda x: x.answer(
        *((412,) if '"' in x.headers.get("if-match", "") else proxy.forward(x))
    )
    small()
    commit(bucket, "bare")
    assert messages(bucket) == ["bare"]


def signed_again(bucket, x, without):
    """Forwards a request as a server would that does not know the header."""
    headers = {name: x.headers[name] for name in ("If-Match", "If-None-Match") if name in x.headers}
    conditions = {name.replace("-", ""): value for name, value in headers.items()}
    conditions.pop(without.replace("-", ""))
    bucket.put(x.path.split("/", 2)[2], x.body, **conditions)
    x.answer(200)


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
@pytest.mark.parametrize("way", ["ignores", "does not implement"])
def test_a_server_without_conditions_gets_no_commit_unless_they_are_waived(
    bucket, proxy, header, way
):
    def handler(x):
        if header not in x.headers:
            x.answer(*proxy.forward(x))
        elif way == "ignores":
            signed_again(bucket, x, without=header)
        else:
            x.answer(501, error("NotImplemented"))

    proxy.handler = handler
    call = [large(), bucket.url("m.icechunk"), "-o", "message=waived"]
    message = refused(*call)["message"]
    assert f"{way} {header}" in message and "s3.conditional-writes=false" in message
    assert not bucket.listing()
    ok(*call, "-o", "s3.conditional-writes=false")
    assert messages(bucket) == ["waived"]


@pytest.mark.parametrize(
    ("to", "old_cut", "new_cut"),
    [("safetensors", 500, 500), ("safetensors", 500, 9999), ("gguf", 500, 500), ("zt", 500, 500)],
)
def test_however_far_force_gets_no_name_opens_a_mixture(bucket, proxy, to, old_cut, new_cut):
    def write(model, target, cut):
        ok("--force", "--for", "none", "--to", to, "--max-shard-size", cut, model, target)

    def handler(x):
        answer = proxy.forward(x)
        if x.command != "GET":
            states.append({key: bucket.get(key) for key in bucket.listing()})
        x.answer(*answer)

    for model in ("old", "new"):
        content = [(name, "I8", [400], craft.noise(400, (model, name))) for name in "ab"]
        craft.safetensors(f"{model}/model.safetensors", content)
        Path(model, "config.json").write_text(f'{{"is": "{model}"}}')
    write("old", bucket.url("m/"), old_cut)
    states, proxy.handler = [{key: bucket.get(key) for key in bucket.listing()}], handler
    write("new", bucket.url("m/"), new_cut)
    old, new = states[0].items(), states[-1].items()
    assert old != new and len(states) > 6
    for state in states:
        weights = {key: content for key, content in state.items() if "config" not in key}
        assert not weights or state.items() <= old or state.items() <= new
    # The old set stays whole until every byte of the new one has been sent.
    changes = [(method, path) for method, path, _ in proxy.log if method != "GET"]
    first_removal = [method for method, _ in changes].index("DELETE")
    assert all(method != "PUT" for method, _ in changes[-len(states) + 1 :][first_removal:])


@pytest.mark.parametrize("model", [small, large])
@pytest.mark.parametrize("signed", [True, False])
def test_a_body_that_is_damaged_on_its_way_is_sent_again(bucket, proxy, model, signed):
    def handler(x):
        if x.command == "PUT" and not damaged:
            damaged.append(x.number)
            x.body = x.body[:-4] + b"flip"
        x.answer(*proxy.forward(x))

    allow = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
    allow["Resource"] = f"arn:aws:s3:::{bucket.name}/*"
    policy = {"Version": "2012-10-17", "Statement": [allow]}
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    damaged, proxy.handler = [], handler
    ok(path := model(), bucket.url("copy.gguf"), "-o", f"s3.anonymous={str(not signed).lower()}")
    assert damaged and bucket.get("copy.gguf") == path.read_bytes()
    assert all(bool(authorization) == signed for _, _, authorization in proxy.log)


def test_a_completion_that_meets_another_write_is_not_repeated(bucket, proxy):
    def handler(x):
        completes = x.command == "POST" and "uploadId" in x.path
        x.answer(*((409, error("ConditionalRequestConflict")) if completes else proxy.forward(x)))

    proxy.handler = handler
    assert refused(large(), bucket.url("m.zt"))["kind"] == "Conflict"
    assert [method for method, _, _ in proxy.log].count("POST") == 2 and not bucket.uploads("m.zt")


def keys_that_may(bucket, *actions):
    allowed = {"Effect": "Allow", "Action": [f"s3:{action}" for action in actions]}
    resource = {"Resource": f"arn:aws:s3:::{bucket.name}/*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed | resource]})
    sts = boto3.client("sts", REGION, endpoint_url=f"http://{bucket.address}")
    role = sts.assume_role(RoleArn="arn:minio:iam:::role/a", RoleSessionName="test", Policy=policy)
    return {
        "AWS_ACCESS_KEY_ID": role["Credentials"]["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": role["Credentials"]["SecretAccessKey"],
        "AWS_SESSION_TOKEN": role["Credentials"]["SessionToken"],
    }


@pytest.mark.parametrize("model", [small, large])
def test_keys_that_may_only_write_replace_nothing_unasked(bucket, model):
    env = keys_that_may(bucket, "PutObject", "AbortMultipartUpload")
    ok(path := model(), bucket.url("new.gguf"), env=env)
    bucket.put("m.gguf", b"theirs")
    assert "--force" in refused(path, bucket.url("m.gguf"), env=env)["message"]
    assert bucket.get("m.gguf") == b"theirs" and not bucket.uploads("m.gguf")
    ok("--force", path, bucket.url("m.gguf"), env=env)
    assert bucket.get("m.gguf") == bucket.get("new.gguf") == path.read_bytes()


def test_keys_that_may_only_read_find_a_model_by_its_usual_names(bucket, proxy):
    def as_aws(x):  # MinIO tells even such keys that an object is missing
        status, *rest = proxy.forward(x)
        x.answer(*((403, error("AccessDenied")) if status == 404 else (status, *rest)))

    index = craft.sharded("hub", [[craft.vector("x")], [craft.vector("y")]])
    for path in index.parent.iterdir():
        bucket.put(str(path), path.read_bytes())
    proxy.handler, env = as_aws, keys_that_may(bucket, "GetObject")
    for name in ("hub/", index, "hub/model-00002-of-00002.safetensors"):
        assert len(report("ls", bucket.url(name), env=env)["tensors"]) == 2
    assert "attachments=NAME" in ok(bucket.url("hub/"), "m.zt", env=env).stderr
    assert "may not be read" in refused("ls", bucket.url("absent.zt"), env=env)["message"]
    assert "ListBucket" in refused("ls", bucket.url("other/"), env=env)["message"]


KEYS = f"aws_access_key_id = {USER}\naws_secret_access_key = {PASSWORD}\n"
WRONG_KEYS = KEYS.replace(PASSWORD, "secret-but-wrong")


@pytest.fixture
def files(bucket, monkeypatch):
    """Leaves the keys to AWS's two files. Only the stand-ins' endpoints are ever in them."""

    def write(config="", credentials=""):
        Path(".aws/config").write_text(config)
        Path(".aws/credentials").write_text(credentials)

    Path(".aws").mkdir()
    bucket.put("m.gguf", small().read_bytes())
    for name in ("CONFIG_FILE", "SHARED_CREDENTIALS_FILE", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.delenv("AWS_REGION")
    return write


def process(*lifetimes):
    """A credential_process whose runs give keys for so many seconds. `runs` gets its argument."""
    Path("get keys.py").write_text(f"""
import json, sys, time
with open("runs", "a+") as runs:
    print(sys.argv[1], file=runs)
    runs.seek(0)
    life = {lifetimes}[len(runs.readlines()) - 1]
end = life and time.strftime("%Y-%m-%dT%H:%M:%S.5+02:00", time.gmtime(time.time() + life + 7200))
print(json.dumps(dict(Version=1, AccessKeyId="{USER}", SecretAccessKey="{PASSWORD}",
                      **({{"Expiration": end}} if end else {{}}))))
""")
    return f"credential_process = '{sys.executable}' -S get\\ keys.py \"$HOME;\"'*'\n"


def test_keys_and_settings_are_taken_in_the_order_that_boto3_takes_them(bucket, proxy, files):
    lab = {"AWS_PROFILE": "my lab"}
    title = "[profile 'my lab']\n"
    for config, credentials, env in (
        (f"# a\n[default]\n; b\n  {KEYS.replace('\n', '\r\n  ')}", "", {}),
        (f"[default]\nregion = x\n{title}{WRONG_KEYS}", f"[my lab]\n{KEYS}", lab),
        (f"{title}region = r1\n{WRONG_KEYS}{process(*[None] * 9)}", "[my lab]\nregion=r2", lab),
        (f"{title}region = r1\ncredential_process = false", f"[my lab]\n{KEYS}", lab),
        (
            f"{title}region = r1\n{WRONG_KEYS}",
            "",
            lab
            | {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD}
            | {"AWS_DEFAULT_REGION": "r3"},
        ),
    ):
        files(config, credentials)
        ok("ls", bucket.url("m.gguf"), env=env)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            session = botocore.session.Session()
            assert session.get_credentials().secret_key == PASSWORD
            assert f"/{session.get_config_variable('region') or REGION}/s3/" in proxy.log[-1][2]
    assert set(Path("runs").read_text().split()) == {"$HOME;*"}


def test_a_profile_gives_the_endpoint_and_its_services_come_first(
    bucket, proxy, files, monkeypatch
):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name)
    # Without an endpoint this region is refused, so no request can be meant for AWS.
    start = f"[default]\n{KEYS}region = _\nendpoint_url = {proxy.url}\n"
    files(
        f"{start}services = ours\n[services ours]\ns3 =\n  endpoint_url = http://{bucket.address}"
    )
    ok("ls", bucket.url("m.gguf"))
    assert not proxy.log
    files(start)
    ok("ls", bucket.url("m.gguf"))
    assert proxy.log


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[profile other]", "profile 'lab' is neither"),
        (f"[profile lab]\nrole_arn = a\n{KEYS}", "role_arn"),
        ("[profile lab]\nsso_session = a", "sso_session"),
        ("[profile lab]\naws_secret_access_key = secret-alone", "needs both"),
        ("[profile lab]\n\nsecret-with-no-key", "line 3 of"),
        ("[profile lab]\nservices = absent", "[services absent]"),
        ("[profile lab]\ns3 =\n addressing_style = both", "addressing_style"),
        ("[profile lab]\ncredential_process = ./absent secret-word", "cannot start './absent'"),
        ("[profile lab]\ncredential_process = false", "exit status 1"),
        ("[profile lab]\ncredential_process = echo secret-word", "does not print JSON"),
        ("[profile lab]\ncredential_process = echo {}", "AccessKeyId"),
        ("[profile lab]\ncredential_process = echo 'a", "quote"),
        ("[profile lab]\ncredential_process = yes", "far more"),
    ],
)
def test_a_profile_that_cannot_serve_is_refused_before_any_request(
    bucket, proxy, files, config, words
):
    files(config)
    message = refused("ls", bucket.url("m.gguf"), "-i", "s3.profile=lab")["message"]
    assert words in message and "secret-" not in message and not proxy.log


def test_a_process_runs_once_and_again_when_its_keys_expire(bucket, proxy, files):
    def handler(x):
        if x.number == 0:
            time.sleep(3)
        completes = x.command == "POST" and "uploadId" in x.path and not refusals
        refusals.extend([x.number] * completes)
        x.answer(*((400, error("ExpiredToken")) if completes else proxy.forward(x)))

    large()
    refusals, proxy.handler = [], handler
    files(f"[default]\n{process(3, 3600, None)}")
    ok("m.gguf", bucket.url("copy.gguf"))
    assert len(Path("runs").read_text().split()) == 3
    assert bucket.get("copy.gguf") == Path("m.gguf").read_bytes()


def test_the_bucket_can_go_in_the_name_of_the_host(bucket, proxy, files):
    """The stand-in is also the HTTP proxy, so no name is looked up."""
    files(f"[default]\n{KEYS}s3 =\n    addressing_style = virtual\n")
    endpoint = proxy.url.replace("127.0.0.1", "localhost")
    env = {"AWS_ENDPOINT_URL_S3": endpoint, "http_proxy": proxy.url, "no_proxy": ""}
    ok("small.gguf", bucket.url("copy.gguf"), env=env)
    assert bucket.get("copy.gguf") == Path("small.gguf").read_bytes()
    assert all(path.startswith(f"http://{bucket.name}.localhost:") for _, path, _ in proxy.log)


@pytest.mark.parametrize("status", [301, 400])
def test_the_region_that_the_server_names_is_followed_once(bucket, proxy, status):
    def handler(x):
        moved = (status, b"", {"x-amz-bucket-region": "eu-west-9"})
        x.answer(*(proxy.forward(x) if "/eu-west-9/" in x.headers["Authorization"] else moved))

    proxy.handler = handler
    ok(large(), bucket.url("m.zt"))
    assert sum(f"/{REGION}/" in authorization for _, _, authorization in proxy.log) == 1
    proxy.handler = lambda x: x.answer(status, b"", {"x-amz-bucket-region": f"r{x.number}"})
    assert "bucket is in r" in refused("ls", bucket.url("m.zt"))["message"]


@pytest.mark.parametrize("spec_version", [1, 2])
def test_a_virtual_chunk_comes_from_the_server_that_its_container_names(
    bucket, proxy, spec_version
):
    def container(prefix, url, **more):
        store = icechunk.s3_store(endpoint_url=url, allow_http=True, force_path_style=True, **more)
        return icechunk.VirtualChunkContainer(bucket.url(prefix), store)

    bucket.put("data/chunk", b"wrong")
    with web.serving() as elsewhere:
        elsewhere.files[f"/{bucket.name}/data/chunk"] = b"right"
        config = icechunk.RepositoryConfig.default()
        config.set_virtual_chunk_container(container("", proxy.url))
        config.set_virtual_chunk_container(container("data/", elsewhere.url, anonymous=True))
        session = repos.create(config=config, spec_version=spec_version).writable_session("main")
        zarr.create_array(session.store, name="a", shape=(5,), dtype="u1", compressors=None)
        session.store.set_virtual_ref("a/c/0", bucket.url("data/chunk"), offset=0, length=5)
        session.commit("first")

        call = ["--allow-url", bucket.url(""), "repo"]
        assert f"--allow-url {elsewhere.url}/" in refused(*call, "m.zt")["message"]
        assert not elsewhere.log
        assert ok("cat", "--allow-url", elsewhere.url, *call, "a").stdout == b"right"
    assert not proxy.log and {authorization for _, _, authorization in elsewhere.log} == {None}


def test_a_container_records_how_its_files_were_reached_and_is_not_shared_with_namesakes(
    bucket, proxy
):
    bucket.put("m.gguf", small().read_bytes())
    ok(*repos.commit(bucket.url("m.gguf"), virtual="true"), env={"AWS_REGION": "eu-west-9"})
    (container,) = repos.repository().config.virtual_chunk_containers.values()
    (options,) = container.store
    assert (options.endpoint_url, options.region) == (proxy.url, "eu-west-9")
    assert options.allow_http and options.force_path_style and not options.anonymous

    keys = icechunk.s3_credentials(access_key_id=USER, secret_access_key=PASSWORD)
    trusted = icechunk.containers_credentials({bucket.url(""): keys})
    theirs = repos.root(repos.repository(authorize_virtual_chunk_access=trusted))
    assert theirs["a"][...].tobytes() == craft.f32("a", 300, 100)[3]

    other = ["--force", "-i", f"s3.endpoint=http://{bucket.address}"]
    outcome = execute(BINARY, *repos.commit(bucket.url("m.gguf"), *other, virtual="true"))
    assert "on another server" in outcome.expect(1).stderr


def test_prune_keeps_what_the_package_commits_just_before_its_update(bucket, proxy):
    url = bucket.url("m.icechunk")
    for step in range(3):
        ok(repos.model(w=step, frozen=0), url)
    session = icechunk.Repository.open(bucket.repository()).writable_session("main")
    zarr.open_array(session.store, path="w")[:3] = np.uint8([1, 2, 3])
    waiting = [session]

    def commit_first(x):
        if x.command == "PUT" and x.path.endswith("/repo") and waiting:
            waiting.pop().commit("theirs")
        x.answer(*proxy.forward(x))

    proxy.handler = commit_first
    assert len(report("prune", "--keep", 1, url)["expired"]) == 3
    assert ok("cat", url, "w").stdout == b"\1\2\3" + ok("cat", "m.safetensors", "w").stdout[3:]
    assert report("verify", url)["checked"] == 1
