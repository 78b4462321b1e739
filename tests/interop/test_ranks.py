"""Checkpoints that many ranks wrote give whole tensors, or say why they cannot."""

import math
import os
import shutil
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from command import cat, ok, report
from ranks import on_rank, save_distributed
from test_pickles import gives, refusal
from test_readers import CUBE, LARGE
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
MESH = (3, 2)
WEIGHTS = {
    "tiles": torch.from_numpy(LARGE),
    "twice": torch.from_numpy(CUBE).bfloat16(),
    "short": torch.arange(8.0).reshape(2, 4),  # the third slice is empty
    "turned": torch.from_numpy(CUBE).permute(2, 0, 1),
    "norm": torch.arange(3),
    "plain": torch.tensor(0.5),
    "none": torch.zeros(0, 3),
}
CUTS = {
    "tiles": [Shard(0), Shard(1)],
    "twice": [Shard(2), Shard(2)],
    "short": [Shard(0), Replicate()],
    "turned": [Replicate(), Shard(1)],
    "norm": [Replicate(), Replicate()],
}


def place(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def save_each_rank(mesh, state, cuts):
    world = math.prod(mesh)
    for rank in range(world):
        with on_rank(rank, mesh, state, cuts) as own:
            torch.save(own, place(f"m/model_world_size_{world}_rank_{rank}.pt"))


def test_a_distributed_checkpoint():
    state = WEIGHTS | {"trainer": {"step": 7, "betas": (0.5, 0.75)}}
    save_distributed(dcp.FileSystemWriter("m", thread_count=2), MESH, state, CUTS)
    for named in ("m", "m/__5_1.distcp", "m/.metadata"):
        assert gives(WEIGHTS, named) == {"trainer.step": 7, "trainer.betas": [0.5, 0.75]}
    assert cat("m", "tiles", "--as", "f32") == LARGE.tobytes()

    largest = max(Path("m").glob("*.distcp"), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    assert "corrupt" in refusal("m")
    largest.write_bytes(bytes(len(content)))
    assert "zeros" in refusal("m")
    largest.write_bytes(content[:-1])
    assert "cut short" in refusal("m")
    largest.unlink()
    assert f"lacks '{largest.name}'" in refusal("m")
    Path("m/.metadata").unlink()
    assert "'.metadata'" in refusal("m")


def test_safetensors_slices():
    save_distributed(dcp.HuggingFaceStorageWriter("m", save_distributed=True), MESH, WEIGHTS, CUTS)
    files = sorted(Path("m").iterdir())
    for named in ("m", files[3]):
        assert gives(WEIGHTS, named) == {"format": "pt"}
    files[2].rename("renamed.safetensors")
    assert f"lacks '{files[2].name}'" in refusal("m")
    assert "one rank's slice" in refusal("renamed.safetensors")
    ok("-i", "shards=one", "renamed.safetensors", "slice.zt")


def test_safetensors_slices_in_several_files_for_each_rank():
    state = {"a": torch.arange(4.0), "b": torch.arange(6.0), "c": torch.ones(1)}
    numbers = {"a": 1, "b": 2, "c": 3}
    writer = dcp.HuggingFaceStorageWriter("m", numbers, save_distributed=True)
    save_distributed(writer, (3,), state, {"a": [Shard(0)], "b": [Shard(0)]})
    gives(state, "m")
    *others, last = sorted(Path("m").glob("*-model-00002-*"))
    last.unlink()
    assert last.name in refusal("m")
    for path in others:
        path.unlink()
    assert "shard-*-model-00002-of-00003" in refusal("m")


def test_a_missing_stage_of_a_pipeline_is_a_loss_and_the_optimizer_stays_behind():
    stages = [{"first": torch.ones(2)}, {"last": torch.zeros(2)}]
    for rank, state in enumerate(stages):
        with on_rank(0, (1,), state, {name: [Shard(0)] for name in state}) as own:
            for kind in ("model", "optim", "extra_state"):
                torch.save(own, place(f"m/{kind}_world_size_2_rank_{rank}.pt"))
    gives(stages[0] | stages[1], "m")
    os.remove("m/model_world_size_2_rank_1.pt")
    assert "only 'model_world_size_2_rank_1.pt' had" in refusal("m")


def test_a_file_of_dtensors_for_each_rank():
    state = WEIGHTS | {"nested": torch.from_numpy(CUBE).reshape(6, 35)}
    cuts = CUTS | {"nested": [_StridedShard(0, split_factor=2), Shard(0)]}
    save_each_rank(MESH, state | {"step": 7}, cuts)
    for named in ("m", "m/model_world_size_6_rank_4.pt"):
        assert gives(state, named) == {"step": 7}
    os.rename("m/model_world_size_6_rank_3.pt", "renamed.pt")
    assert "lacks 'model_world_size_6_rank_3.pt'" in refusal("m")
    assert "'tiles' (one rank's slice" in refusal("renamed.pt")


def test_twelve_ranks_of_which_a_replica_is_missing():
    state = {"w": torch.arange(30.0)}
    save_each_rank((2, 6), state, {"w": [Replicate(), Shard(0)]})
    os.remove("m/model_world_size_12_rank_4.pt")
    gives(state, "m")
    os.remove("m/model_world_size_12_rank_10.pt")
    assert "rank_4.pt' and 'model_world_size_12_rank_10.pt'" in refusal("m")


def test_what_does_not_say_where_it_lies_is_not_taken_for_whole():
    for rank in range(2):
        with on_rank(rank, (2,), {"w": torch.ones(2)}, {"w": [Shard(0)]}) as own:
            partial = type(own["w"]).from_local(torch.ones(2), own["w"].device_mesh, [Partial()])
            torch.save(own | {"sum": partial}, place(f"m/model_world_size_2_rank_{rank}.pt"))
    assert "'sum' (a DTensor" in refusal("m")
    save_each_rank((2,), {"flat": torch.ones(2)}, {})
    assert "shards=one" in refusal("m")


@pytest.mark.parametrize("name", ["consolidated.{:02}.pth", "mp_rank_{:02}/model_optim_rng.pt"])
def test_slices_that_record_no_axis(name):
    slices = [{"w": half.clone()} for half in WEIGHTS["short"].chunk(2, 1)]
    paths = [Path(place("m/" + name.format(rank))) for rank in range(2)]
    for state, path in zip(slices, paths, strict=True):
        torch.save(state, path)
    for named in {Path("m"), paths[0].parent, *paths}:
        assert "parallel" in refusal(named)
    gives(slices[1], paths[1], "--allow-loss", "files")
    paths[1].unlink() if paths[1].parent == Path("m") else shutil.rmtree(paths[1].parent)
    for named in ("m", paths[0]):
        gives(slices[0], named)


def test_zero_3_is_refused_with_the_way_on():
    stem = "run/global_step5/{}zero_pp_rank_0_mp_rank_00_{}_states.pt"
    files = [stem.format("", "model"), stem.format("bf16_", "optim")]
    for path in files:
        torch.save({"module": {"w": torch.empty(0)}}, place(path))
    Path("run/latest").write_text("global_step5")
    for named in ("run", "run/global_step5", *files):
        assert "zero_to_fp32.py" in refusal(named)
    torch.save({"w": torch.ones(2)}, "run/pytorch_model.bin")
    assert report("info", "run")["format"] == "pytorch"
