"""We read what the icechunk and zarr packages write."""

import asyncio
import json
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import craft
import icechunk
import ml_dtypes
import numpy as np
import pytest
import zarr
from command import cat, ok, refused, report, tensors
from repos import VALUES, assert_reads_as_zarr, commit, create, messages, model, repository, root
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)
from zarr.codecs.numcodecs import CRC32C
from zarr.core.buffer import default_buffer_prototype

pytestmark = pytest.mark.filterwarnings("ignore")

NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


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
        "summed": {"compressors": CRC32C()},
        "summed-first": {"compressors": CRC32C(location="start")},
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


def test_small_arrays_that_lie_in_the_manifest():
    session = create().writable_session("main")
    ways = {
        "whole": {},
        "padded": {"chunks": (6, 4)},
        "wide": {"chunks": (5, 5)},
        "cut": {"chunks": (1, 4)},
        "big": {"serializer": BytesCodec(endian="big")},
        "turned": {"filters": TransposeCodec(order=(1, 0))},
    }
    for name, way in ways.items():
        way = {"chunks": (5, 4), "compressors": None} | way
        array = zarr.create_array(session.store, name=name, shape=(5, 4), dtype="i4", **way)
        array[...] = np.arange(20).reshape(5, 4) + 1
    session.commit("first")
    assert not list(Path("repo").glob("chunks/*"))
    assert_reads_as_zarr()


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


def test_an_attribute_of_a_group_and_one_of_the_root_may_have_one_name():
    session = create().writable_session("main")
    group = zarr.create_group(session.store, attributes={"a": 0, "g/a": 1, "g/b": 2})
    group.create_group("g", attributes={"a": 3, "b": 2})
    group.create_array("t", data=VALUES)
    session.commit("first")
    assert report("info", "repo")["attributes"] == {"a": 0, "g/a": 1, "g/b": 2, "/g/a": 3}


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
