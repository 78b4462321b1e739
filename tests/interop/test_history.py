"""A training run's history: its state in archives, tags, rollbacks and pruning."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import craft
import models
import numpy as np
import pytest
import repos
import torch
import transformers
import zarr
import ztensor
from command import BINARY, cat, digests, execute, ok, peer, refused, report, tensors
from repos import commit, messages, model

PREFIX = "ztconvert.attachments/"
LARGE = 17 << 20  # more than a .zt file has in its manifest


def checkpoint(step, state=None, name="optimizer.pt"):
    folder = Path(f"checkpoint-{step}")
    folder.mkdir(exist_ok=True)
    model(folder / "model.safetensors", w=step, frozen=0)
    (folder / "config.json").write_text(f'{{"step": {step}}}')
    (folder / name).write_bytes(craft.noise(300_000, step) if state is None else state)
    return folder


def run(*steps, **options):
    for step in steps:
        ok(*commit(checkpoint(step), message=step, **options))


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def age(folder="repo"):
    for path in Path(folder).rglob("*"):
        os.utime(path, (1e9, 1e9))


def assert_restores(source, folder, *options):
    shutil.rmtree("back", ignore_errors=True)
    ok("--no-sync", *options, source, "back/")
    assert digests("back") == digests(folder)


def train(output, resume=None):
    """Dropout and the shuffle use the random state, and AdamW's steps depend on those before."""
    torch.manual_seed(0)
    shape = {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 8, "vocab_size": 256}
    net = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape))
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(256, (24, 8))]
    arguments = transformers.TrainingArguments(
        output,
        max_steps=6,
        save_steps=3,
        per_device_train_batch_size=2,
        learning_rate=1e-2,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    transformers.Trainer(net, arguments, train_dataset=rows).train(resume_from_checkpoint=resume)
    return Path(output, "checkpoint-6/model.safetensors").read_bytes()


def test_a_trainer_that_resumes_from_a_commit_ends_as_one_that_never_stopped():
    unbroken = train("whole")
    for step in (3, 6):
        ok(*commit(f"whole/checkpoint-{step}", tag=f"step-{step}"))
    ok("repo@step-3", "repo")
    ok("prune", "--keep", 1, "repo")
    assert_restores("repo", "whole/checkpoint-3")
    assert train("resumed", "back") == unbroken
    Path("back/optimizer.pt").unlink()
    assert train("without-state", "back") != unbroken


@pytest.mark.parametrize(
    "flags",
    [
        ["--to=zt"],
        ["--to=zt", "--encode=zstd-seekable", "--max-shard-size=1M"],
        ["--to=icechunk"],
        ["--to=icechunk", "-o", "codec=zstd"],
    ],
    ids=" ".join,
)
def test_an_archive_keeps_a_large_attachment_under_a_digest(flags):
    state = craft.noise(LARGE)
    folder = checkpoint(1, state)
    ok("--no-sync", *flags, folder, "kept")
    assert set(tensors("kept")) == {"w", "frozen"}
    assert report("id", "kept") == report("id", folder / "model.safetensors")
    assert cat("kept", "optimizer.pt") == state and cat("kept", "config.json") == b'{"step": 1}'
    assert report("verify", "kept")["checked"] == 3
    ok("diff", "kept", folder)
    assert_restores("kept", folder)

    probe = state[LARGE // 2 + 5000 :][:64]
    stored = [*Path().glob("kept/chunks/*"), *Path().glob("kept*")]
    (holder,) = (path for path in stored if path.is_file() and probe in path.read_bytes())
    holder.write_bytes(holder.read_bytes().replace(probe, bytes(64)))
    for call in (("verify", "kept"), ("kept", "out/"), ("kept", "out.zt")):
        assert refused(*call)["kind"] == "Malformed"
    assert len(execute(BINARY, "cat", "kept", "optimizer.pt").expect(1).stdout) < LARGE


def test_the_reference_and_the_packages_read_an_attachment():
    state = craft.noise(LARGE)
    folder = checkpoint(1, state, "optimizer é.pt")
    ok("--no-sync", folder, "m.zt")
    peer(models.CACHE / "cargo/bin/zt", "verify", "m.zt")
    assert ztensor.open("m.zt")[PREFIX + "optimizer%20%C3%A9.pt"].tobytes() == state
    assert_restores("m.zt", folder)
    run(2)
    stored = repos.root()[PREFIX + "optimizer.pt"]
    assert stored[...].tobytes() == craft.noise(300_000, 2)
    assert stored.attrs["ztconvert.attachment"] == 1


def test_an_attachment_of_a_later_version_is_a_loss():
    run(1)
    with repos.repository().transaction("main", message="later") as store:
        zarr.open_array(store, path=PREFIX + "optimizer.pt").attrs["ztconvert.attachment"] = 2
    assert "newer ztconvert" in refused("repo", "out/")["message"]
    ok("--allow-loss", "attachments", "repo", "out/")
    assert set(digests("out")) == {"config.json", "model.safetensors"}


def test_an_attachment_costs_what_changed_in_it():
    state = bytearray(craft.noise(3 << 20))
    ok(*commit(checkpoint(1, state)))
    for edited in (state, state[:1000] + b"edit" + state[1004:], state + b"longer"):
        before = size("repo")
        ok(*commit(checkpoint(1, edited)))
        assert size("repo") - before < 600_000
        assert_restores("repo", "checkpoint-1")


def test_keep_replaces_an_attachment_in_either_form():
    for state in (b"small", craft.noise(300_000), b"small again"):
        ok(*commit(checkpoint(1, state), keep="true"))
        assert_restores("repo", "checkpoint-1")


def test_a_restored_state_is_not_mixed_with_the_one_that_it_replaces():
    ok(*commit(checkpoint(1, name="rng_state.pth")))
    folder = checkpoint(2)
    assert report("--force", "repo", f"{folder}/")["removed"] == [f"{folder}/optimizer.pt"]
    assert digests(folder) == digests("checkpoint-1")


def test_virtual_references_leave_attachments_in_the_repository():
    folder = checkpoint(1)
    age(folder)
    ok(*commit(folder, virtual="true"))
    assert cat("repo", "optimizer.pt") == (folder / "optimizer.pt").read_bytes()


def test_a_tag_names_any_commit_once():
    run(1, 2)
    first = report("log", "repo")["snapshots"][1]["id"]
    assert report("tag", f"repo@{first}", "old") == {"tag": "old", "snapshot": first}
    ok("tag", "repo", "new")
    repository = repos.repository()
    assert repository.lookup_tag("old") == first
    assert repository.lookup_tag("new") == repository.lookup_branch("main")
    assert refused("tag", "repo", "old")["kind"] == "Conflict"
    for name in ("main", first):
        assert "REPO@" in refused("tag", "repo", name)["message"]
    assert refused("tag", "repo@absent", "x")["kind"] == "NotFound"
    assert "no history" in refused("tag", "checkpoint-1", "x")["message"]


def test_an_old_commit_becomes_the_tip_as_it_was_stored():
    run(1, codec="zstd", chunk_size="50KiB", tag="good")
    run(2)
    chunks = digests("repo/chunks")
    ok("repo@good", "repo")
    assert digests("repo/chunks") == chunks and messages()[1:3] == ["2", "1"]
    assert report("verify", "repo")["checked"] == 3
    assert_restores("repo", "checkpoint-1")
    assert repos.root()["w"][...].tobytes() == cat("checkpoint-1", "w")
    assert "never replaced" in refused("--to=icechunk", "repo", "repo")["message"]


def test_a_rollback_logs_its_changes_and_an_edited_one_reuses_the_chunks():
    run(1, tag="good")
    run(2)
    chunks, before = digests("repo/chunks"), repos.repository().lookup_branch("main")
    ok("repo@good", "repo")
    changes = repos.repository().diff(from_snapshot_id=before, to_branch="main")
    assert set(changes.updated_chunks) == {"/w", f"/{PREFIX}optimizer.pt"}
    assert not changes.updated_arrays and changes.updated_groups == {"/"}
    ok("--set", "note=again", f"repo@{before}", "repo")
    assert digests("repo/chunks") == chunks
    assert report("info", "repo")["attributes"]["note"] == "again"
    assert report("id", "repo") == report("id", "checkpoint-2")


def test_a_rollback_asks_before_it_drops_what_another_program_added():
    run(1, tag="good")
    with repos.repository().transaction("main", message="theirs") as store:
        zarr.create_array(store, name="notes", data=repos.VALUES)
    assert "/notes" in refused("repo@good", "repo")["message"]
    ok("--allow-loss", "nodes", "repo@good", "repo")
    assert "notes" not in repos.root()


def test_prune_keeps_each_branchs_last_and_the_tagged_and_the_package_goes_on():
    run(1)
    run(2, tag="best")
    run(3)
    run(4, 5, 6, branch="side")
    run(7, 8)
    untouched = digests("repo")
    planned = report("prune", "--dry-run", "--keep", 2, "repo")
    assert digests("repo") == untouched
    sizes = {name: Path("repo", name).stat().st_size for name in untouched}
    done = report("prune", "--keep", 2, "repo")
    gone = set(untouched) - set(digests("repo"))
    assert done == planned | {"dry_run": False}
    assert (len(done["expired"]), done["kept"]) == (3, 5)
    assert (done["files"], done["bytes"]) == (len(gone), sum(sizes[name] for name in gone))
    assert messages()[:-1] == ["8", "7", "2"] and messages("side")[:-1] == ["6", "5", "2"]
    for ref, step in (("best", 2), ("side", 6), ("main", 8)):
        assert_restores(f"repo@{ref}", f"checkpoint-{step}")
    assert not ok("log", "repo").stderr

    # The package finds nothing more to collect, knows each change, and commits.
    repository = repos.repository()
    later = next(iter(repository.ops_log())).updated_at.replace(year=2999)
    assert repository.garbage_collect(later, dry_run=True).bytes_deleted == 0
    first = list(repository.ancestry(branch="main"))[-1].id
    assert "/frozen" in repository.diff(from_snapshot_id=first, to_branch="main").new_arrays
    with repository.transaction("main", message="theirs") as store:
        zarr.open_array(store, path="w")[:3] = np.uint8([1, 2, 3])
    assert cat("repo", "w")[:3] == b"\1\2\3"


def test_a_frozen_tensor_keeps_no_other_chunk_of_its_commit():
    run(1, 2, 3)
    for _ in range(2):
        ok("prune", "--keep", 1, "repo")
        assert size("repo/chunks") < 1.2 * size("checkpoint-3")
    repository = repos.repository()
    repository.rewrite_manifests("theirs", branch="main")
    repository.garbage_collect(next(iter(repository.ops_log())).updated_at.replace(year=2999))
    ok("prune", "--keep", 1, "repo")
    assert_restores("repo", "checkpoint-3")


def test_the_log_of_a_pruned_rollback_has_no_change_that_was_undone():
    run(1, tag="good")
    ok(*commit(model(w=2)))
    ok("repo@good", "repo")
    ok("prune", "--keep", 1, "repo")
    assert not {"added", "deleted"} & set(report("log", "repo")["snapshots"][0]["changes"])


def test_prune_takes_a_deleted_branch_once_it_is_a_day_old():
    run(1)
    run(2, branch="side")
    repos.repository().delete_branch("side")
    assert report("prune", "--keep", 1, "repo")["files"] == 0
    age()
    assert report("prune", "--keep", 1, "repo")["bytes"] > 500_000
    assert_restores("repo", "checkpoint-1")


def test_prune_refuses_a_wrong_call_and_obeys_the_repository():
    run(1, 2)
    for words in (["repo"], ["--keep=0", "repo"], ["--keep=-1", "repo"], ["--keep=1", "repo@main"]):
        execute(BINARY, "prune", *words).expect(2)
    for flag in ("expiration", "garbage_collection"):
        repos.repository().set_feature_flag(flag, False)
        assert flag in refused("prune", "--keep", 1, "repo")["message"]
        repos.repository().set_feature_flag(flag, True)


def start(*words):
    return subprocess.Popen([BINARY, "--quiet", *map(str, words)])


def test_a_committer_that_races_with_prune_loses_nothing():
    """Each commit shares a chunk with its parent, and all that is older is garbage at once."""
    run(0)
    began = time.monotonic()
    run(1)
    duration = time.monotonic() - began
    chance = random.Random(0)
    for step in range(2, 102):
        folder = checkpoint(step)
        age()
        calls = [commit(folder, message=step), ("prune", "--keep", 1, "repo")]
        chance.shuffle(calls)
        first = start(*calls[0])
        time.sleep(chance.random() * duration)
        second = start(*calls[1])
        assert (first.wait(), second.wait()) == (0, 0)
        ok("diff", "repo", folder)
        shutil.rmtree(folder)
    assert messages()[0] == "101" and len(messages()) <= 3
