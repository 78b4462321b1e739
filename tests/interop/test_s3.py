"""Reading and publishing on s3://, against MinIO, with boto3 as the other side."""

import json
import os
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import craft
import pytest
import samples
import wheel_package
from command import BINARY, checks_passed, digests, ok, refused, report, sha256, tensors
from s3_server import error, keys_that_may, large, small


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
