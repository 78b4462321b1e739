"""ztconvert.ray on a cluster of two nodes on loopback, against a local run."""

import os
from pathlib import Path

import numpy as np
import pytest
import wheel_package
from command import digests, ok
from safetensors.numpy import save_file

pytestmark = pytest.mark.filterwarnings("ignore:llama.cpp will not run")
SHARDED = {"max_shard_size": "300K", "quantize": "*=q8_0"}
FLAGS = ["--max-shard-size", "300K", "--quantize", "*=q8_0"]


@pytest.fixture(scope="module")
def zt(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{wheel_package.site()}:{Path(__file__).parent}")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without this file, Ray asks the clouds' metadata addresses where it runs.
        home = tmp_path_factory.mktemp("home")
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
        patch.setenv("HOME", str(home))
        # It then takes the loopback address, and seeks no other.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 << 20}
        node |= {"resources": {"TPU": 0}, "node_ip_address": "127.0.0.1"}
        cluster.add_node(**node, include_dashboard=False)
        cluster.add_node(**node)
        ray.init(cluster.address, _node_ip_address="127.0.0.1")
        yield wheel_package.package()
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture(autouse=True)
def model(scratch):
    random = np.random.default_rng(0)
    state = {f"t{i}": random.standard_normal((256, 512), np.float32) for i in range(8)}
    save_file(state, "m.safetensors")
    return state


@pytest.mark.parametrize("name", ["m.gguf", "m.zt"])
def test_the_files_equal_a_local_runs(zt, name):
    os.mkdir("ours")
    os.mkdir("local")
    seen = []
    result = zt.ray.convert(
        "m.safetensors", f"ours/{name}", **SHARDED, progress=lambda *at: seen.append(at)
    )
    ok(*FLAGS, "m.safetensors", f"local/{name}")
    assert digests("ours") == digests("local")
    assert len(result.files) == len(seen) >= 4 and seen[-1][0] == seen[-1][1]


def with_hook(name):
    variables = {"__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": f"ray_hooks.{name}"}
    return {"runtime_env": {"env_vars": variables}}


def test_a_killed_workers_task_is_repeated(zt):
    os.mkdir("local")
    zt.ray.convert(
        "m.safetensors", "ours/", to="gguf", task_options=with_hook("die_once"), **SHARDED
    )
    ok(*FLAGS, "--to", "gguf", "m.safetensors", "local/")
    assert digests("ours") == digests("local")
    assert sorted(os.listdir()) == ["killed", "local", "m.safetensors", "ours"]


def test_a_failed_run_publishes_nothing(zt, model):
    model["t5"][3, 3] = np.nan
    save_file(model, "m.safetensors")
    with pytest.raises(zt.Error, match="t5") as caught:
        zt.ray.convert("m.safetensors", "m.gguf", **SHARDED)
    assert caught.value.tensor == "t5" and os.listdir() == ["m.safetensors"]


def test_an_interrupt_stops_the_tasks_that_run_and_those_that_wait(zt):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = SHARDED | {"task_options": with_hook("stall_after_the_first")}
    with pytest.raises(KeyboardInterrupt):
        zt.ray.convert("m.safetensors", "m.gguf", progress=interrupt, **options)
    assert sorted(os.listdir()) == ["first", "m.safetensors"]


def test_on_s3_the_files_appear_together_or_not_at_all(zt, model, bucket):
    keys = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    options = SHARDED | {"task_options": {"runtime_env": {"env_vars": keys | {"no_proxy": "*"}}}}
    ok("m.safetensors", bucket.url("in.safetensors"))
    zt.ray.convert(bucket.url("in.safetensors"), bucket.url("ours/m.zt"), **options)
    ok(*FLAGS, "m.safetensors", bucket.url("local/m.zt"))
    names = [key.removeprefix("local/") for key in bucket.listing() if key.startswith("local/")]
    assert len(names) >= 4
    assert all(bucket.get(f"ours/{name}") == bucket.get(f"local/{name}") for name in names)

    before = bucket.listing()
    model["t5"][3, 3] = np.nan
    save_file(model, "m.safetensors")
    with pytest.raises(zt.Error, match="t5"):
        zt.ray.convert("m.safetensors", bucket.url("bad/m.zt"), **options)
    assert bucket.listing() == before
    assert not any(bucket.uploads(f"bad/{name}") for name in names)
