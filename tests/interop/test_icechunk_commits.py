"""Our commits, beside those of the icechunk package and of each other."""

import fcntl
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import craft
import icechunk
import numpy as np
import pytest
import zarr
from command import BINARY, cat, digests, execute, ok, refused, report, sha256, tensors
from repos import VALUES, assert_reads_as_zarr, commit, create, messages, model, repository, root

pytestmark = pytest.mark.filterwarnings("ignore")


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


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


def race_from_one_parent(commands):
    """As race(), but none may land before each has written its snapshot."""
    lock = os.open("repo", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    expected = len(list(Path("repo/snapshots").glob("[!.]*"))) + len(commands)
    with ThreadPoolExecutor(1) as pool:
        landed = pool.submit(race, commands)
        while len(list(Path("repo/snapshots").glob("[!.]*"))) < expected and not landed.done():
            time.sleep(0.01)
        os.close(lock)
        return landed.result()


@pytest.mark.parametrize("keep", ["false", "true"])
def test_a_tag_never_holds_a_rivals_version_of_its_tensors(keep):
    ok(*commit(model(x=0, y=0)))
    sources = {"a": model("a.st", x=1, y=0), "b": model("b.st", x=0, y=1)}
    (tag,) = race_from_one_parent({n: commit(s, tag=n, keep=keep) for n, s in sources.items()})
    assert repository().list_tags() == {tag}
    ok("-i", f"ref={tag}", "repo", "back.safetensors")
    assert sha256("back.safetensors") == sha256(sources[tag])


@pytest.mark.parametrize(("keep", "count"), [("false", 1), ("true", 2)])
def test_only_keep_takes_in_a_rivals_new_tensor(keep, count):
    ok(*commit(model(x=0), keep=keep))
    commands = {n: commit(model(f"{n}.st", **{n: 1}), keep=keep) for n in "ab"}
    assert len(race_from_one_parent(commands)) == count
    assert len(set(root()) - {"x"}) == count
    ok("verify", "repo")


def test_keep_drops_the_attributes_of_a_group_only_when_allowed():
    ok(*commit(model(**{"g/w": 1})))
    with repository().transaction("main", message="theirs") as store:
        del zarr.open_group(store)["g/w"]
        zarr.open_group(store)["g"].attrs["note"] = "mine"
    assert "'/g'" in refused(*commit(model(g=1), keep="true"))["message"]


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
