"""Icechunk repositories and virtual chunks on s3://, beside the icechunk package."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import craft
import icechunk
import numpy as np
import pytest
import repos
import web
import zarr
from command import BINARY, execute, ok, refused, report, sha256
from s3_server import PASSWORD, USER, error, large, signed_again, small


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
