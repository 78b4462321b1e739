"""s3://, against MinIO on loopback, with boto3 and the icechunk package as the other side."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import tarfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import craft
import icechunk
import models
import numpy as np
import pytest
import samples
import web
import zarr
from command import BINARY, digests, execute, ok, refused, report, sha256, tensors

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
def bucket(address, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "*",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return Bucket(address)


@pytest.fixture
def proxy(bucket, monkeypatch):
    """Stands between ztconvert and the bucket. `forward` gives the arguments for `answer`."""

    def forward(x):
        with contextlib.closing(http.client.HTTPConnection(bucket.address)) as link:
            link.request(x.command, x.path, x.body, dict(x.headers))
            response = link.getresponse()
            return response.status, response.read(), dict(response.headers)

    with web.serving() as server:
        server.forward = forward
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
        yield server


def small():
    return craft.gguf("small.gguf", [craft.f32("a", 300, 100)])


def large():
    """Three parts."""
    return craft.gguf("m.gguf", [craft.blocks(f"t{i}", 0, 1000, 1000) for i in range(3)])


def error(code):
    return f"\n <Error><Code>{code}</Code><Message>injected</Message></Error>".encode()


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
    sts = boto3.client("sts", REGION, endpoint_url=f"http://{bucket.address}")
    role = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test")
    with web.serving(web.self_signed("cert.pem")) as secure:
        secure.handler = lambda x: x.answer(*proxy.forward(x))
        env = {
            "AWS_ENDPOINT_URL_S3": secure.url,
            "AWS_CA_BUNDLE": "cert.pem",
            "AWS_ACCESS_KEY_ID": role["Credentials"]["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": role["Credentials"]["SecretAccessKey"],
            "AWS_SESSION_TOKEN": role["Credentials"]["SessionToken"],
        }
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
        if "/chunks/" in x.path:
            crowd.join()
        x.answer(*proxy.forward(x))

    crowd, proxy.handler = web.Crowd(4), handler
    ok(large(), bucket.url("m.icechunk"), "-o", "chunk-size=1M", "-o", "s3.timeout=60")
    assert crowd.met


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_whose_answer_is_lost_lands_once(bucket, proxy, arrives):
    def handler(x):
        if "if-match" in x.headers and not lost:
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
