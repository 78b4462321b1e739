"""Saves a state dict as each rank of a job would, in one process and with no socket."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch.distributed.checkpoint as dcp
from torch import distributed
from torch.distributed.tensor import distribute_tensor, init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

State = Mapping[str, Any]
Cuts = Mapping[str, Sequence[Any]]  # a placement for each axis of the mesh


@contextlib.contextmanager
def on_rank(rank: int, mesh_shape: tuple[int, ...], state: State, cuts: Cuts) -> Iterator[Any]:
    """Gives the state as that rank holds it."""
    world = math.prod(mesh_shape)
    distributed.init_process_group("fake", rank=rank, world_size=world, store=FakeStore())
    try:
        mesh = init_device_mesh("cpu", mesh_shape)
        yield dict(state) | {
            name: distribute_tensor(state[name], mesh, cut, src_data_rank=None)
            for name, cut in cuts.items()
        }
    finally:
        distributed.destroy_process_group()


def save_distributed(writer: Any, mesh_shape: tuple[int, ...], state: State, cuts: Cuts) -> None:
    """The steps of dcp.save, taken for each rank in turn."""
    planners = [dcp.DefaultSavePlanner() for _ in range(math.prod(mesh_shape))]
    plans = []
    for rank, planner in enumerate(planners):
        with on_rank(rank, mesh_shape, state, cuts) as own:
            planner.set_up_planner(own, is_coordinator=rank == 0)
            plans.append(planner.create_local_plan())
    plans, metadata = planners[0].create_global_plan(plans)
    writer.set_up_storage_writer(True)
    plans = writer.prepare_global_plan([writer.prepare_local_plan(plan) for plan in plans])
    pairs = zip(plans, planners, strict=True)
    writer.finish(metadata, [writer.write_data(*pair).wait() for pair in pairs])
