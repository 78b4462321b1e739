"""Icechunk repositories, both ways against the icechunk and zarr packages."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import craft
import icechunk
import ml_dtypes
import models
import numpy as np
import pytest
import zarr
from command import BINARY, cat, digests, execute, ok, refused, report, sha256, tensors
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)
from zarr.core.buffer import default_buffer_prototype

icechunk.set_logs_filter("error")
pytestmark = pytest.mark.filterwarnings("ignore")

VALUES = np.arange(35, dtype=np.float32).reshape(7, 5) / 4
NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def storage():
    return icechunk.local_filesystem_storage("repo")


def create(**options):
    return icechunk.Repository.create(storage(), **options)


def repository(**options):
    return icechunk.Repository.open(storage(), **options)


def root(repo=None, **ref):
    session = (repo or repository()).readonly_session(**(ref or {"branch": "main"}))
    return zarr.open_group(session.store, mode="r")


def messages(branch="main"):
    return [commit.message for commit in repository().ancestry(branch=branch)]


def put(session, key, content):
    """Stores what zarr would refuse to write."""
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    asyncio.run(session.store.set(key, default_buffer_prototype().buffer.from_bytes(content)))


def array_json(data_type, shape, fill_value, **changes):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2] * len(shape)}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": fill_value,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
    } | changes


def assert_reads_as_zarr(*options, **ref):
    members = root(**ref).members(max_depth=None)
    arrays = {name: node for name, node in members if isinstance(node, zarr.Array)}
    listed = tensors("repo", *options)
    assert {name: tuple(entry["shape"]) for name, entry in listed.items()} == {
        name: array.shape for name, array in arrays.items()
    }
    for name, array in arrays.items():
        little_endian = array.dtype.newbyteorder("<")
        assert cat("repo", name, *options) == np.asarray(array[...], little_endian).tobytes(), name


def model(path="m.safetensors", **seeds):
    """A tensor of 200,000 bytes for each keyword, which its name and seed decide."""
    content = [(n, "U8", [200_000], craft.noise(200_000, (n, seed))) for n, seed in seeds.items()]
    return craft.safetensors(path, content)


def commit(source, *options, **sink):
    pairs = [word for k, v in sink.items() for word in ("-o", f"{k.replace('_', '-')}={v}")]
    return ("--to", "icechunk", "--no-sync", *options, *pairs, source, "repo")


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize("spec_version", [1, 2])
def test_every_codec_with_edge_and_absent_chunks(spec_version):
    turn = TransposeCodec(order=(2, 0, 1))
    inner = ShardingCodec(chunk_shape=(1, 2, 2), codecs=[turn, BytesCodec(endian="big")])
    early = ShardingCodec(chunk_shape=(2, 2, 1), index_location="start")
    nested = ShardingCodec(chunk_shape=(2, 2, 4), codecs=[inner])
    ways = {
        "raw": {},
        "rows": {"chunks": (1, 2, 9)},
        "whole": {"chunks": (7, 5, 9)},
        "zstd": {"compressors": ZstdCodec()},
        "chain": {"compressors": [Crc32cCodec(), GzipCodec(), ZstdCodec(), Crc32cCodec()]},
        "lz4": {"compressors": BloscCodec(cname="lz4", shuffle="bitshuffle")},
        "blosc": {"compressors": BloscCodec(cname="zstd", shuffle="shuffle")},
        "turned": {"filters": turn},
        "turned-twice": {"filters": [turn, TransposeCodec(order=(1, 0, 2))]},
        "big": {"serializer": BytesCodec(endian="big")},
        "big-zstd": {"serializer": BytesCodec(endian="big"), "compressors": ZstdCodec()},
        "sharded": {"chunks": (2, 2, 2), "shards": (4, 4, 6), "compressors": ZstdCodec()},
        "index-first": {"serializer": early},
        "nested": {"serializer": nested},
        "turned-shard": {"chunks": (4, 4, 4), "filters": turn, "serializer": early},
        "zipped-shard": {"serializer": inner, "compressors": GzipCodec()},
    }
    session = create(spec_version=spec_version).writable_session("main")
    values = np.random.default_rng(0).normal(size=(7, 5, 9)).astype("f4")
    for name, way in ways.items():
        way = {"chunks": (4, 2, 4), "compressors": None} | way
        array = zarr.create_array(
            session.store, name=f"g/{name}", shape=(7, 5, 9), dtype="f4", fill_value=-2.5, **way
        )
        array[2:, :, 3:] = values[2:, :, 3:]
    session.commit("first")
    assert_reads_as_zarr()


def test_every_numpy_type_with_scalars_and_empty_arrays():
    session = create().writable_session("main")
    for dtype in NUMPY_TYPES:
        array = zarr.create_array(
            session.store,
            name=dtype,
            shape=(5,),
            chunks=(2,),
            dtype=dtype,
            fill_value=1,
            serializer=BytesCodec(endian="big"),
        )
        array[:2] = np.array([0, 77 - 3j if dtype[0] == "c" else 77]).astype(dtype)
    zarr.create_array(session.store, name="scalar", shape=(), dtype="i8")[()] = -5
    zarr.create_array(session.store, name="unset", shape=(), dtype="f4", fill_value=3)
    zarr.create_array(session.store, name="empty", shape=(3, 0), dtype="f2")
    session.commit("first")
    assert_reads_as_zarr()
    types = {name: entry["parts"][0]["type"] for name, entry in tensors("repo").items()}
    assert (types["?"], types["c8"], types["c16"]) == ("bool", "complex64", "complex128")


def test_fill_values_in_every_spelling():
    cases = [
        ("float32", "NaN", np.float32("nan")),
        ("float32", "0x7fc00123", np.uint32(0x7FC00123)),
        ("float64", "-Infinity", np.float64("-inf")),
        ("float16", "Infinity", np.float16("inf")),
        ("float16", 0.1, np.float16(0.1)),
        ("float32", -0.0, np.float32(-0.0)),
        ("float32", 7, np.float32(7)),
        ("complex64", ["NaN", 1.5], np.array([np.nan, 1.5], "f4")),
        ("int8", -128, np.int8(-128)),
        ("uint64", 2**64 - 1, np.uint64(2**64 - 1)),
        ("bool", True, np.bool_(True)),
        ("bfloat16", "0x3f80", ml_dtypes.bfloat16(1)),
        ("float8_e8m0fnu", 0.25, ml_dtypes.float8_e8m0fnu(0.25)),
    ]
    for name in ("bfloat16", *(f"float8_{n}" for n in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"))):
        narrow = getattr(ml_dtypes, name)
        cases += [(name, -1.3, narrow(-1.3)), (name, "NaN", narrow(np.nan))]
    session = create().writable_session("main")
    for number, (data_type, spelling, _) in enumerate(cases):
        put(session, f"{number}/zarr.json", array_json(data_type, [3], spelling))
    session.commit("first")
    for number, (data_type, spelling, element) in enumerate(cases):
        assert cat("repo", number) == np.asarray(element).tobytes() * 3, (data_type, spelling)


def test_an_array_that_cannot_be_decoded_is_named_and_can_be_left_out():
    session = create().writable_session("main")
    zarr.create_array(session.store, name="good", data=VALUES)
    zarr.create_array(session.store, name="words", shape=(2,), dtype=str)
    codecs = [{"name": "bytes"}, {"name": "acme.squeeze"}]
    put(session, "squeezed/zarr.json", array_json("uint8", [4], 0, codecs=codecs))
    session.commit("first")
    assert set(tensors("repo")) == {"good", "words", "squeezed"}
    for other, name, cause in [
        ("words", "squeezed", "acme.squeeze"),
        ("squeezed", "words", "string"),
    ]:
        message = refused("--exclude", other, "repo", "m.zt")["message"]
        assert name in message
        assert cause in message
    ok("--exclude", "words", "--exclude", "squeezed", "repo", "m.zt")
    assert cat("m.zt", "good") == VALUES.tobytes()


def test_attributes_of_every_node_are_kept():
    session = create().writable_session("main")
    group = zarr.create_group(session.store, attributes={"lr": 0.5, "raw": {"$bytes": "no tag"}})
    group.create_group("g", attributes={"depth": [1, None], "seed": 2**100 + 1})
    group.create_array("g/a%41", data=VALUES, attributes={"unit": "m"}, dimension_names=["y", "x"])
    session.commit("first")
    ok("repo", "m.zt")
    shutil.rmtree("repo")
    ok(*commit("m.zt"))
    attributes = root().attrs.asdict()
    assert (attributes["lr"], attributes["g/depth"]) == (0.5, [1, None])
    assert attributes["g/seed"] == str(2**100 + 1)
    assert attributes["raw"] == {"$map": [["$bytes", "no tag"]]}
    assert set(tensors("repo")) == {"g/a%41"}
    array = root()["g/a%2541"]
    assert (array.attrs["unit"], array.attrs["dimension_names"]) == ("m", ["y", "x"])
    assert array.metadata.dimension_names == ("y", "x")
    assert tensors("repo")["g/a%41"]["attributes"] == tensors("m.zt")["g/a%41"]["attributes"]


@pytest.mark.parametrize("spec_version", [1, 2])
def test_refs_split_manifests_and_the_log(spec_version):
    any_axis = icechunk.ManifestSplitDimCondition.Any()
    splitting = icechunk.ManifestSplittingConfig.from_dict(
        {icechunk.ManifestSplitCondition.AnyArray(): {any_axis: 2}}
    )
    config = icechunk.RepositoryConfig(manifest=icechunk.ManifestConfig(splitting=splitting))
    repo = create(spec_version=spec_version, config=config)
    with repo.transaction("main", message="first") as store:
        zarr.create_array(store, name="a", data=VALUES, chunks=(1, 1))
        zarr.create_array(store, name="gone", data=VALUES)
    first = repo.lookup_branch("main")
    repo.create_tag("v1 works!", first)
    repo.create_tag("dead", first)
    repo.delete_tag("dead")
    repo.create_branch("side", first)
    with repo.transaction("main", message="second") as store:
        zarr.open_group(store)["a"][3] = -1
        del zarr.open_group(store)["gone"]
    with repo.transaction("side", message="aside") as store:
        zarr.open_group(store)["a"].attrs["note"] = 1

    assert len(list(Path("repo/manifests").iterdir())) > 12
    assert_reads_as_zarr()
    assert_reads_as_zarr("-i", "ref=side", branch="side")
    assert_reads_as_zarr("-i", "ref=v1 works!", tag="v1 works!")
    assert_reads_as_zarr("-i", f"ref={first}", snapshot_id=first)
    assert refused("ls", "repo", "-i", "ref=dead")["kind"] == "NotFound"

    log = report("log", "repo")
    assert log["tags"] == {"v1 works!": first}
    assert log["branches"] == {name: repo.lookup_branch(name) for name in ("main", "side")}
    assert [(entry["message"], entry["changes"]) for entry in log["snapshots"]] == [
        ("aside", {"metadata changed": ["/a"]}),
        ("second", {"deleted": ["/gone"], "chunks changed": ["/a"]}),
        ("first", {"added": ["/", "/a", "/gone"]}),
        ("Repository initialized", {}),
    ]
    written = datetime.fromisoformat(log["snapshots"][2]["time"])
    assert written == repo.lookup_snapshot(first).written_at


def test_moves_and_expired_history_survive_our_commit():
    ok(*commit(model(a=1), message="one"))
    ok(*commit(model(a=1, b=1), message="two"))
    session = repository().rearrange_session("main")
    session.move("/a", "/c")
    session.commit("moved")
    repository().expire_snapshots(datetime.now(UTC))
    repository().garbage_collect(datetime.now(UTC))
    assert cat("repo", "c") == craft.noise(200_000, ("a", 1))
    ok(*commit(model(b=2, c=2), message="three"))
    assert messages() == ["three", "moved", "Repository initialized"]
    changes = report("log", "repo")["snapshots"][1]["changes"]
    assert (changes["added"], changes["moved"]) == (["/", "/b", "/c"], ["/a -> /c"])


@pytest.mark.parametrize("folder", ["chunks", "manifests", "snapshots"])
def test_a_lost_or_short_file_is_named_and_never_becomes_fill(folder):
    ok(*commit(model(a=1)))
    victim = max(Path("repo", folder).iterdir(), key=lambda path: path.stat().st_size)
    victim.write_bytes(victim.read_bytes()[:-9])
    assert victim.name in refused("repo", "m.zt")["message"]
    victim.unlink()
    assert victim.name in refused("repo", "m.zt")["message"]


def test_virtual_chunks_that_the_library_wrote():
    data = Path("data").absolute()
    data.mkdir()
    prefix = data.as_uri() + "/"
    config = icechunk.RepositoryConfig.default()
    store = icechunk.local_filesystem_store(str(data))
    config.set_virtual_chunk_container(icechunk.VirtualChunkContainer(prefix, store, name="here"))
    session = create(config=config).writable_session("main")
    values = np.arange(1200, dtype="u2")  # enough references for the library to compress them
    group = zarr.create_group(session.store)
    group.create_array("many", shape=(1200,), chunks=(1,), dtype="u2", compressors=None)
    for number in range(20):
        (data / f"piece-{number}").write_bytes(values.tobytes())
    for n in range(len(values)):
        session.store.set_virtual_ref(
            f"many/c/{n}", f"{prefix}piece-{n % 20}", offset=2 * n, length=2
        )
    (data / "whole").write_bytes(b"skip" + VALUES.tobytes())
    soon = datetime.now(UTC) + timedelta(seconds=30)
    for name, location, checksum in [
        ("timed", prefix + "whole", soon),
        ("tagged", prefix + "whole", "another-etag"),
        ("relative", "vcc://here/whole", None),
    ]:
        group.create_array(name, shape=(7, 5), dtype="f4", compressors=None)
        session.store.set_virtual_ref(
            f"{name}/c/0/0", location, offset=4, length=VALUES.nbytes, checksum=checksum
        )
    session.commit("first")
    manifest = max(Path("repo/manifests").iterdir(), key=lambda path: path.stat().st_size)
    assert (
        repository().inspect_manifest(manifest.name)["compression"]["num_compressed_refs"] == 1200
    )

    allow = ("--allow-url", prefix)
    message = refused("repo", "m.zt")["message"]
    assert message.startswith("repo")
    assert "--allow-url" in message
    assert cat("repo", "many", *allow) == values.tobytes()
    assert cat("repo", "timed", *allow) == cat("repo", "relative", *allow) == VALUES.tobytes()
    assert "another-etag" in refused("cat", "repo", "tagged", *allow)["message"]
    assert cat("repo", "tagged", "-i", "check-virtual=false", *allow) == VALUES.tobytes()
    os.utime(data / "whole", (soon.timestamp() + 5,) * 2)
    assert "has changed" in refused("cat", "repo", "timed", *allow)["message"]
    (data / "piece-7").unlink()
    assert "piece-7" in refused("--include", "many", *allow, "repo", "m.zt")["message"]


def test_our_virtual_references_copy_nothing_and_the_library_follows_them():
    create(config=icechunk.RepositoryConfig(inline_chunk_threshold_bytes=77)).save_config()
    prime = craft.noise(4 * 1009 * 3)
    source = craft.safetensors("in put/m.safetensors", [("w", "F32", [1009, 3], prime)])
    prefix = source.absolute().parent.as_uri() + "/"
    ok(*commit(f"repo/../{source}", virtual="true", chunk_size=1000))
    assert not Path("repo/chunks").exists()
    access = {unquote(prefix): icechunk.credentials.LocalFileSystemAccess}
    repo = repository(authorize_virtual_chunk_access=access)
    assert repo.config.inline_chunk_threshold_bytes == 77
    assert root(repo)["w"][...].tobytes() == prime
    ok("--allow-url", prefix, "repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)

    assert "virtual" in refused(*commit(source, "--cast", "f16", virtual="true"))["message"]
    source.write_bytes(source.read_bytes()[:-1] + b"!")
    assert "has changed" in refused("--allow-url", prefix, "repo", "m.zt")["message"]


@pytest.mark.parametrize("codec", ["none", "zstd", "gzip", "blosc"])
def test_zarr_reads_what_we_write(codec):
    shapes = {
        "scalar": [],
        "empty": [0, 3],
        "even": [64, 32],
        "prime": [1009],
        "deep": [3, 1009, 2],
    }
    content = {
        n: np.arange(np.prod(s, dtype=int), dtype="i4").reshape(s) for n, s in shapes.items()
    }
    source = craft.safetensors(
        "m.safetensors", [(n, "I32", a.shape, a.tobytes()) for n, a in content.items()]
    )
    ok(*commit(source, codec=codec, chunk_size=1000))
    for name, values in content.items():
        np.testing.assert_array_equal(root()[name][...], values, strict=True)
        assert np.prod(root()[name].chunks) * 4 <= 1000
    ok("repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)


def test_types_that_zarr_lacks_are_unsigned_unless_asked_for():
    bits = craft.noise(8)
    content = [("h", "BF16", [4], bits), ("q", "F8_E4M3", [8], bits), ("t", "F4", [16], bits)]
    source = craft.safetensors("m.safetensors", content)
    ok(*commit(source, tag="plain"))
    assert (root()["h"].dtype, root()["h"].attrs["ztconvert"]["dtype"]) == ("u2", "bf16")
    assert (root()["q"].dtype, root()["q"].attrs["ztconvert"]["type"]) == ("u1", "f8_e4m3fn")
    assert root()["t"].attrs["ztconvert"]["shape"] == [16]
    assert {root()[name][...].tobytes() for name in ("h", "q", "t/data")} == {bits}

    ok(*commit(source, extension_types="true"))
    store = repository().readonly_session("main").store
    for name, data_type in [("h", "bfloat16"), ("q", "float8_e4m3fn")]:
        stored = asyncio.run(store.get(f"{name}/zarr.json", default_buffer_prototype()))
        assert json.loads(stored.to_bytes())["data_type"] == data_type
    for ref in ("plain", "main"):
        ok("--force", "-i", f"ref={ref}", "repo", "back.safetensors")
        assert sha256("back.safetensors") == sha256(source)


def test_our_attribute_on_an_array_of_other_values_is_refused():
    ok(*commit(craft.safetensors("m.safetensors", [("h", "BF16", [4], craft.noise(8))])))
    with repository().transaction("main", message="as f16") as store:
        attributes = root()["h"].attrs.asdict()
        zarr.create_array(store, name="copy", data=np.ones(4, "f2"), attributes=attributes)
    assert "float16" in refused("repo", "m.zt")["message"]


def test_any_name_comes_back_and_zarr_finds_its_array():
    names = ["a", "a/b", "a/b/c", "g/c", "c", "/x", "x//y", "..", "g/zarr.json", ".zattrs", "__v"]
    names += ["50%", "%2F", "back\\slash", "bell\x07", "café/ü", "g-h", " ", "", "%"]
    source = craft.safetensors("m.safetensors", [craft.vector(name) for name in sorted(names)])
    ok(*commit(source))
    arrays = [node for _, node in root().members(max_depth=None) if isinstance(node, zarr.Array)]
    assert {a[...].tobytes() for a in arrays} == {craft.vector(name)[3] for name in names}
    ok("repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(source)


def test_a_real_gguf_comes_back_after_the_library_rewrote_its_attributes():
    source = models.get("real-q4_k_m.gguf")
    ok(*commit(source))
    with repository().transaction("main", message="touch") as store:
        group = zarr.open_group(store)
        group.attrs.put(dict(sorted(group.attrs.asdict().items())))
    assert root().attrs["general.architecture"] == "llama"
    ok("--no-sync", "repo", "back.gguf")
    assert sha256("back.gguf") == sha256(source)


def test_taking_turns_with_the_library():
    ok(*commit(model(a=1, b=1, c=1), message="ours", tag="v1"))
    repo = repository(config=icechunk.RepositoryConfig(num_updates_per_repo_info_file=3))
    repo.save_config()
    repo.set_metadata({"owner": "them"})
    with repo.transaction("main", message="theirs", metadata={"step": 7}) as store:
        zarr.open_group(store)["a"][0] += 1
    assert_reads_as_zarr()
    ok(*commit(model(a=1, b=1, d=1), message="ours again"))
    ok(*commit(model(a=2), message="aside", branch="side", tag="v2"))

    repo = repository()
    history = list(repo.ancestry(branch="main"))
    assert messages("side") == ["aside", "ours again", "theirs", "ours", "Repository initialized"]
    assert (history[1].metadata, repo.get_metadata()) == ({"step": 7}, {"owner": "them"})
    diff = repo.diff(from_snapshot_id=history[1].id, to_snapshot_id=history[0].id)
    assert (diff.new_arrays, diff.deleted_arrays) == ({"/d"}, {"/c"})
    assert set(diff.updated_chunks) == {"/a", "/d"}
    assert [type(update.kind).__name__ for update in repo.ops_log()][::-1] == [
        *("RepoInitialized", "NewCommit", "TagCreated", "ConfigChanged", "MetadataChanged"),
        *("NewCommit", "NewCommit", "BranchCreated", "NewCommit", "TagCreated"),
    ]
    collected = repo.garbage_collect(datetime.now(UTC))
    assert (collected.chunks_deleted, collected.manifests_deleted) == (0, 0)
    assert_reads_as_zarr("-i", "ref=v1", tag="v1")
    assert root()["a"][...].tobytes() == craft.noise(200_000, ("a", 1))


def test_the_library_rebases_by_our_transaction_log():
    ok(*commit(model(a=1, b=1)))
    sessions = {name: repository().writable_session("main") for name in "ab"}
    for name, session in sessions.items():
        zarr.open_group(session.store)[name][0] += 1
    ok(*commit(model(a=1, b=2)))
    sessions["a"].commit("elsewhere", rebase_with=icechunk.ConflictDetector())
    with pytest.raises(icechunk.RebaseFailedError):
        sessions["b"].commit("the same chunk", rebase_with=icechunk.ConflictDetector())
    assert_reads_as_zarr()


def test_the_library_commits_on_top_of_an_array_with_split_manifests():
    values = np.arange(3 * 20_011, dtype="u2").reshape(3, -1)
    source = craft.safetensors("m.safetensors", [("w", "U16", values.shape, values.tobytes())])
    ok(*commit(source, chunk_size=2))
    assert len(list(Path("repo/manifests").iterdir())) == 2
    with repository().transaction("main", message="theirs") as store:
        zarr.open_group(store)["w"][2, 5] = values[2, 5] = 9
    assert cat("repo", "w") == values.tobytes()


def test_nodes_of_other_programs_are_dropped_only_when_allowed():
    ok(*commit(model(a=1)))
    with repository().transaction("main", message="theirs") as store:
        zarr.create_array(store, name="notes/loss", data=VALUES)
    message = refused(*commit(model(a=2)))["message"]
    assert "/notes/loss" in message
    assert "--allow-loss nodes" in message

    ok(*commit(model(b=2), keep="true"))
    assert set(tensors("repo")) == {"a", "b", "notes/loss"}
    ok(*commit(model(b=3), "--allow-loss", "nodes"))
    assert set(root()) == {"b"}


def test_an_array_of_another_program_is_replaced_only_by_one_of_its_shape():
    with create().transaction("main", message="theirs") as store:
        zarr.create_array(store, name="a", shape=(200_000,), dtype="f4")
        zarr.create_array(store, name="b", data=VALUES)
    message = refused(*commit(model(a=1, b=1)))["message"]
    assert "the branch's '/b', which" in message
    ok(*commit(model(a=1), keep="true"))
    assert root()["a"].dtype == "u1"


def test_keep_drops_no_tensor_or_attribute_and_doubles_no_name():
    ok(*commit(model(**{"a": 1, "a/b": 1, "g/w": 1}), "--set", "old=1", "--set", "step=1"))
    ok(*commit(model(**{"a/b": 2, "a": 2}), "--set", "step=2", keep="true"))
    assert (root().attrs["old"], root().attrs["step"]) == (1, 2)
    assert "'/g/w'" in refused(*commit(model(g=1), keep="true"))["message"]
    assert "'/a'" in refused(*commit(model(**{"a/c": 1}), keep="true"))["message"]
    ok(*commit(model(**{"a/b": 3}), "--allow-loss", "nodes", keep="true"))
    assert set(tensors("repo")) == {"a/b", "g/w"}
    assert cat("repo", "a/b") == craft.noise(200_000, ("a/b", 3))


def test_each_feature_flag_forbids_its_own_change_and_no_other():
    same = model("same.st", a=1, b=1)
    retyped = [("a", "I8", [200_000], craft.noise(200_000, ("a", 1)))]
    changes = {
        "create_new_nodes": commit(model("more.st", a=1, b=1, c=1)),
        "delete_nodes": commit(model("fewer.st", a=1)),
        "update_chunks": commit(model("other.st", a=1, b=2)),
        "update_array_metadata": commit(craft.safetensors("i8.st", retyped), keep="true"),
        "update_group_metadata": commit(same, "--set", "step=1"),
        "create_branch": commit(same, branch="side"),
        "create_tag": commit(same, tag="v1"),
        "commit": commit(same),
    }
    ok(*commit(same))
    start = repository().lookup_branch("main")
    for flag, words in changes.items():
        for other in changes:
            repository().set_feature_flag(other, other != flag)
        assert f"'{flag}'" in refused(*words)["message"]
        for other in changes:
            repository().set_feature_flag(other, other in (flag, "commit"))
        ok(*words)
        repository().reset_branch("main", start)
    repository().set_feature_flag("update_chunks", True)
    repository().set_feature_flag("update_config", False)
    os.utime(same, (1e9, 1e9))
    assert "'update_config'" in refused(*commit(same, virtual="true"))["message"]


def test_what_a_repository_forbids_is_refused_before_anything_is_written():
    source = model(a=1)
    Path("repo").mkdir()
    Path("repo/notes.txt").touch()
    assert "notes.txt" in refused(*commit(source, "--force"))["message"]
    Path("repo/notes.txt").unlink()

    repo = create(spec_version=1)
    with repo.transaction("main", message="old") as store:
        zarr.create_array(store, name="a", data=VALUES)
    assert "version 1" in refused(*commit(source))["message"]
    icechunk.upgrade_icechunk_repository(repo, dry_run=False)
    ok(*commit(model(b=1), tag="v1", keep="true"))
    assert_reads_as_zarr()

    assert refused(*commit(source, tag="v1"))["kind"] == "Conflict"
    frozen = icechunk.RepoStatus(availability=icechunk.RepoAvailability.read_only)
    repository().set_status(frozen)
    assert "read-only" in refused(*commit(source))["message"]


def test_a_commit_costs_what_changed():
    seeds = {f"t{number}": 0 for number in range(100)}
    ok(*commit(model(**seeds)))
    before = size("repo")
    ok(*commit(model(**seeds | {"t7": 1})))
    assert size("repo") < 1.02 * before
    assert report("log", "repo")["snapshots"][0]["changes"] == {"chunks changed": ["/t7"]}
    assert root()["t7"][...].tobytes() == craft.noise(200_000, ("t7", 1))


def race(commands):
    """The messages of the commits that were reported. The others must be conflicts."""
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(
            pool.map(lambda words: execute(BINARY, "--json", *words), commands.values())
        )
    failures = [json.loads(outcome.stdout)["error"] for outcome in outcomes if outcome.status]
    assert [error for error in failures if error["kind"] != "Conflict"] == []
    return {name for name, outcome in zip(commands, outcomes, strict=True) if outcome.status == 0}


def test_racing_writers_of_one_tensor_lose_no_commit_and_leave_no_garbage():
    landed = race({f"w{n}": commit(model(f"{n}.st", a=n), message=f"w{n}") for n in range(32)})
    assert sorted(messages()[:-1]) == sorted(landed)
    for entry in list(repository().ancestry(branch="main"))[:-1]:
        expected = craft.noise(200_000, ("a", int(entry.message[1:])))
        assert root(snapshot_id=entry.id)["a"][...].tobytes() == expected
    assert repository().garbage_collect(datetime.now(UTC)).bytes_deleted == 0


def test_racing_writers_of_different_tensors_all_land():
    commands = {f"t{n}": commit(model(f"{n}.st", **{f"t{n}": n}), keep="true") for n in range(24)}
    assert race(commands) == set(commands)
    assert len(messages()) == 25
    for number in range(24):
        assert root()[f"t{number}"][...].tobytes() == craft.noise(200_000, (f"t{number}", number))


def test_a_killed_writer_leaves_the_last_commit_readable():
    names = [f"t{number}" for number in range(20)]
    sources = [model(f"{seed}.st", **dict.fromkeys(names, seed)) for seed in range(2)]
    started = time.monotonic()
    ok(*commit(sources[0], message=0))
    duration = time.monotonic() - started
    killed = 0
    for step in range(25):
        other = 1 - int(messages()[0])
        with subprocess.Popen([BINARY, *map(str, commit(sources[other], message=other))]) as writer:
            time.sleep(duration * step / 20)
            writer.kill()
        killed += writer.returncode == -signal.SIGKILL
        seed = int(messages()[0])
        assert root()["t19"][...].tobytes() == craft.noise(200_000, ("t19", seed))
        ok("--force", "--no-sync", "repo", "back.safetensors")
        assert sha256("back.safetensors") == sha256(sources[seed])
    assert killed > 0
    ok(*commit(sources[0]))
    assert not [name for name in digests("repo") if name.startswith(".")]
