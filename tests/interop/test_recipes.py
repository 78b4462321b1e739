"""Recipes, against llama-quantize."""

import os
import re
from dataclasses import dataclass, field

import craft
import gguf
import models
import numpy as np
import pytest
from command import execute, ok, peer, refused, tensors

MIXTURES = ("q2_k", "q3_k_s", "q3_k_m", "q3_k_l", "q4_k_s", "q4_k_m", "q5_k_s", "q5_k_m", "iq4_xs")
PLAIN = ("q4_0", "q4_1", "q5_0", "q5_1", "q6_k", "q8_0", "iq4_nl", "mxfp4_moe")
SMALL = ("iq3_s", "iq3_m", "tq1_0", "tq2_0", "q1_0")
FLOATS = ("f32", "f16", "bf16")
WEIGHTED = ("iq3_xxs", "iq3_xs", "q2_k_s", "iq2_xxs", "iq2_xs", "iq2_s", "iq2_m", "iq1_s", "iq1_m")
ALIASES = ("q3_k", "q4_k", "q5_k")
DENSE = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")


@dataclass
class Model:
    """The names and keys of a model, with matrices of two rows."""

    architecture: str = "llama"
    layers: int = 18
    kv_heads: int = 8
    experts: int = 0
    row: int = 256
    matrices: tuple[str, ...] = DENSE
    others: dict[str, tuple[int, ...]] = field(default_factory=lambda: {"output.weight": (2, 256)})

    def shapes(self):
        shapes = {"token_embd.weight": (2, self.row), **self.others}
        for layer in reversed(range(self.layers)):  # the file's order must not matter
            shapes[f"blk.{layer}.attn_norm.weight"] = (self.row,)
            for name in self.matrices:
                stack = (self.experts,) if name.endswith("_exps") else ()
                shapes[f"blk.{layer}.{name}.weight"] = (*stack, 2, self.row)
        return shapes

    def write(self, path):
        draw, shapes = np.random.default_rng(0), self.shapes()
        data = [(n, s, 0, draw.standard_normal(s, np.float32).tobytes()) for n, s in shapes.items()]
        return craft.gguf(path, data, self.keys())

    def importance(self):
        """As craft.imatrix takes it. The second expert was never chosen."""
        draw, entries = np.random.default_rng(1), {}
        for name, shape in self.shapes().items():
            if name.startswith("blk.") and len(shape) > 1:
                counts = [7, 0, *range(3, shape[0] + 1)] if len(shape) == 3 else [640]
                means = draw.exponential(size=(len(counts), shape[-1]))
                entries[name] = ((means * np.c_[counts]).astype("f4").tobytes(), counts)
        return entries

    def keys(self):
        counts = {
            "block_count": self.layers,
            "context_length": 64,
            "embedding_length": 256,
            "feed_forward_length": 256,
            "attention.head_count": 8,
            "attention.head_count_kv": self.kv_heads,
            "expert_count": self.experts,
            "expert_used_count": min(self.experts, 2),
        }
        epsilons = ("attention.layer_norm_epsilon", "attention.layer_norm_rms_epsilon")
        return [
            ("general.architecture", "str", self.architecture),
            *((f"{self.architecture}.{key}", "u32", count) for key, count in counts.items()),
            *((f"{self.architecture}.{key}", "f32", 1e-5) for key in epsilons),
        ]


LEFT_ALONE = (
    "ffn_gate_inp",
    "ssm_conv1d",
    "time_mix_w1",
    "attn_q_norm",
    "attn_rel_b",
    "altup_proj",
)
ODD_TENSORS = {f"blk.0.{name}.weight": (2, 256) for name in LEFT_ALONE} | {
    "blk.0.attn_v.bias": (2, 256),
    "blk.0.odd_rows.weight": (2, 48),
    "position_embd.weight": (2, 256),
}
EXPERTS = (*DENSE[:4], "ffn_gate_inp", "ffn_up_exps", "ffn_down_exps", "ffn_down_shexp")
FEW = ("q2_k", "q3_k_m", "q4_k_m")

MODELS = {
    "dense": (Model(), MIXTURES + PLAIN + ALIASES + FLOATS),
    "tied, with grouped queries": (Model(layers=7, kv_heads=2, others={}), (*MIXTURES, "iq4_nl")),
    "narrow rows": (Model(row=96, others={}), (*MIXTURES, "q6_k", "q4_0")),
    "odd tensors": (Model(layers=2, others=ODD_TENSORS), FEW),
    "fused attention": (Model("phi3", matrices=("attn_qkv", *DENSE[3:])), FEW),
    "70B": (Model(layers=80, kv_heads=1, matrices=("attn_v",)), MIXTURES),
    "65B": (Model(layers=80, matrices=("attn_v",)), FEW),
    "72B": (Model("qwen2", layers=80, matrices=("attn_v",)), FEW),
    "falcon": (Model("falcon", matrices=("attn_qkv", *DENSE[3:])), MIXTURES),
    "eight experts": (Model(experts=8, matrices=EXPERTS), (*MIXTURES, "q4_0", "mxfp4_moe")),
    "four experts": (Model(experts=4, matrices=EXPERTS), FEW),
}


def assert_equals_llama_quantize(source, recipe, ours=(), theirs=()):
    peer(
        models.LLAMA / "bin/llama-quantize", *theirs, source, "theirs.gguf", recipe, os.cpu_count()
    )
    ok("--no-sync", "--quantize", recipe, *ours, source, "ours.gguf")
    found, expected = (
        {name: tensor["layout"] for name, tensor in tensors(path).items()}
        for path in ("ours.gguf", "theirs.gguf")
    )
    assert found == expected
    ok("diff", "ours.gguf", "theirs.gguf")


@pytest.mark.parametrize(
    ("model", "recipe"), [(name, recipe) for name, (_, tried) in MODELS.items() for recipe in tried]
)
def test_a_recipe_equals_llama_quantize(model, recipe):
    assert_equals_llama_quantize(MODELS[model][0].write("m.gguf"), recipe)


def types_that_llama_quantize_picks(source, recipe, *options):
    done = execute(models.LLAMA / "bin/llama-quantize", "--dry-run", *options, source, recipe)
    rows = re.findall(r"^\[.*\] (\S+) +- .*?(?:MiB \((\w+)\))?$", done.expect(0).stderr, re.M)
    return {name: chosen.lower() or "f32" for name, chosen in rows}


def types_of(path):
    return {name: tensor["native_type"].lower() for name, tensor in tensors(path).items()}


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("odd tensors", "72B")])
def test_recipes_pick_llama_quantizes_types_under_a_matrix(name):
    model = MODELS[name][0]
    source, matrix = model.write("m.gguf"), craft.imatrix("i.gguf", model.importance())
    recipes = [*WEIGHTED, *SMALL, "iq4_xs", "q4_0", "q5_0"]
    if model.row % 128:
        recipes.remove("q1_0")  # where llama-quantize has no fallback
    ok("--no-sync", "--imatrix", matrix, "--each", ",".join(recipes), source, "{}.gguf")
    for recipe in recipes:
        expected = types_that_llama_quantize_picks(source, recipe, "--imatrix", matrix)
        assert types_of(f"{recipe}.gguf") == expected, recipe


@pytest.mark.parametrize("recipe", SMALL)
def test_a_small_recipe_without_a_matrix_equals_llama_quantize(recipe):
    assert_equals_llama_quantize(Model(layers=8).write("m.gguf"), recipe)


def test_iq3_xxs_picks_wider_types_without_a_matrix():
    source = Model(matrices=("attn_v", "attn_output", "ffn_down")).write("m.gguf")
    assert_equals_llama_quantize(source, "iq3_xxs")


@pytest.mark.parametrize("recipe", WEIGHTED)
def test_a_recipe_that_needs_a_matrix_says_so(recipe):
    error = refused("--quantize", recipe, Model(layers=2).write("m.gguf"), "out.gguf")
    assert error["option"] == "imatrix" and error["tensor"].startswith("blk.")


def test_the_keys_have_the_types_that_llama_cpp_checks():
    ok("--quantize", "q5_k_s", Model(layers=1).write("m.gguf"), "out.gguf")
    fields = gguf.GGUFReader("out.gguf").fields
    for key, value in {"general.file_type": 16, "general.quantization_version": 2}.items():
        assert (fields[key].types, fields[key].contents()) == ([gguf.GGUFValueType.UINT32], value)


def test_requantizing_needs_permission_and_then_equals_llama_quantize():
    ok("--quantize", "q6_k", Model().write("m.gguf"), "q6.gguf")
    assert "requantize" in refused("--quantize", "q4_k_m", "q6.gguf", "out.gguf")["message"]
    permissions = ("--allow-loss", "requantize"), ("--allow-requantize",)
    assert_equals_llama_quantize("q6.gguf", "q4_k_m", *permissions)


def test_a_recipe_is_refused_without_gguf_names():
    source = craft.gguf("m.gguf", [craft.f32("layers.0.attention.wv.weight", 2, 256)])
    assert "GGUF's tensor names" in refused("--quantize", "q4_k_m", source, "out.gguf")["message"]


def test_llama_cpp_runs_a_real_model_that_equals_its_own():
    ok("--no-sync", "--quantize", "q4_k_m", models.get("real-bf16.gguf"), "ours.gguf")
    ok("diff", "ours.gguf", models.get("real-q4_k_m.gguf"))
    options = ("-p", "The capital of France is", "-n", 6, "--temp", 0, "-no-cnv", "-t", 1)
    assert "Paris" in peer(models.LLAMA / "bin/llama-completion", "-m", "ours.gguf", *options)
