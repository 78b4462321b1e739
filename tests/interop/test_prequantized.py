"""Checkpoints that keep scales in side tensors, beside the libraries that make and load them."""

import json
import shutil
from functools import partial
from pathlib import Path

import families
import ggml
import gguf
import mlx.core as mx
import mlx_lm
import numpy as np
import packers
import peft
import pytest
import torch
from command import BINARY, cat, digests, execute, ok, refused, report, tensors
from packers import SAMPLES
from safetensors.torch import load_file, save_file
from test_runtimes import (
    IDS,
    change_weights,
    distance,
    load,
    predict,
    read_config,
    run_llama,
    write_config,
)
from transformers import AutoModelForCausalLM

DOWN = "model.layers.0.mlp.down_proj"


def sample(name):
    return packers.home() / name


def copy_of(name):
    return shutil.copytree(sample(name), "hub")


def run(*args):
    return ok("--no-sync", *args)


def refusal(*args):
    return refused(*args)["message"]


def read(folder):
    return {
        name: t
        for file in Path(folder).glob("*.safetensors")
        for name, t in load_file(file).items()
    }


def assert_decoded(found, name):
    expected = load_file(f"{sample(name)}.safetensors")
    assert sorted(found) == sorted(expected)
    for key, values in expected.items():
        torch.testing.assert_close(
            found[key].to(values.dtype), values, rtol=SAMPLES[name].tolerance, atol=0, msg=key
        )


def dequantized(source, *flags):
    run("--force", "--dequantize", "f32", "--to", "safetensors", *flags, source, "dense/")
    return read("dense")


def gguf_values(path):
    """Each tensor's type, and its values by ggml."""
    found = {}
    for tensor in gguf.GGUFReader(path).tensors:
        kind, data = tensor.tensor_type.name.lower(), tensor.data.tobytes()
        values = np.frombuffer(data, np.float32) if kind == "f32" else ggml.dequantize(kind, data)
        found[tensor.name] = kind, values
    return found


# Reading


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_decodes_to_its_librarys_values(name):
    assert_decoded(dequantized(sample(name)), name)
    assert not {"quantization", "quantization_config"} & set(read_config("dense"))

    run("--apply", "lift", sample(name), "m.zt")
    ok("verify", "m.zt")
    assert_decoded(dequantized("m.zt"), name)
    lifted = tensors("m.zt")
    assert {key for key, t in lifted.items() if t["layout"] != "dense"} == {
        key for key in lifted if key.endswith(SAMPLES[name].takes)
    }
    dense_bytes = sum(t["parts"][0]["bytes"] for t in lifted.values() if t["layout"] == "dense")
    before, after = (
        report("info", model)["tensor_bytes"] - dense_bytes for model in (sample(name), "m.zt")
    )
    assert after <= 1.15 * before
    ok("diff", sample(name), "m.zt")


@pytest.mark.parametrize("name", ["fp8", "gptq-4", "bnb-fp4-double", "mlx-4", "gpt-oss"])
def test_a_plain_conversion_comes_back_byte_for_byte(name):
    run(sample(name), "m.zt")
    run("m.zt", "back/")
    assert digests("back") == digests(sample(name))
    assert_decoded(dequantized("m.zt"), name)


@pytest.mark.parametrize("name", ["deepseek3", "awq", "bnb-nf4"])
def test_side_tensors_may_lie_in_any_shard(name):
    run("--max-shard-size", "20KiB", sample(name), "shards/")
    assert len(list(Path("shards").glob("*.safetensors"))) > 9
    assert_decoded(dequantized("shards"), name)


def mix(first, second, settings):
    """The first sample with the second's down projections, and these settings."""
    ours, theirs = read(copy_of(first)), read(sample(second))
    mixed = {key: t for key, t in ours.items() if "down_proj" not in key}
    save_file(
        mixed | {key: t for key, t in theirs.items() if "down_proj" in key}, "hub/model.safetensors"
    )
    config = read_config("hub")
    key = "quantization" if "quantization" in config else "quantization_config"
    write_config(config | {key: config[key] | settings})
    return {key: dequantized(sample(name)) for key, name in ((False, first), (True, second))}


def group_of(name, **changes):
    settings = read_config(sample(name))["quantization_config"]
    return settings["config_groups"]["g"] | {"format": settings["format"]} | changes


@pytest.mark.parametrize(
    ("first", "second", "settings"),
    [
        ("gptq-4", "gptq-8", lambda: {"dynamic": {r"+:.*\.down_": {"bits": 8, "group_size": -1}}}),
        (
            "mlx-mxfp4",
            "mlx-3",
            lambda: {f"model.layers.{n}.mlp.down_proj": {"bits": 3} for n in (0, 1)},
        ),
        (
            "ct-w4",
            "ct-fp8",
            lambda: {
                "format": "mixed-precision",
                "config_groups": {
                    "a": group_of("ct-w4"),
                    "b": group_of("ct-fp8", targets=["re:(?!lm_head).*down"]),
                },
            },
        ),
        ("awq", "dense", dict),
    ],
)
def test_a_module_may_have_settings_of_its_own(first, second, settings):
    expected = mix(first, second, settings())
    for key, values in dequantized("hub").items():
        assert torch.equal(values, expected["down_proj" in key][key]), key


@pytest.mark.parametrize(
    "name", ["fp8-tensor", "modelopt", "bnb-fp4-double", "bnb-int8", "gpt-oss"]
)
def test_tensors_that_leave_no_doubt_need_no_settings(name):
    assert_decoded(dequantized(shutil.copy(sample(name) / "model.safetensors", ".")), name)


@pytest.mark.parametrize("name", ["fp8", "ct-int8", "ct-w4", "gptq-4", "awq", "mlx-4", "mlx-mxfp4"])
def test_others_are_refused_without_their_settings(name):
    file = shutil.copy(sample(name) / "model.safetensors", ".")
    assert "config.json" in refusal("--cast", "f16", file, "m.zt")
    assert (
        "config.json"
        in execute(BINARY, "cat", "--as", "f32", file, f"{DOWN}.weight").expect(1).stderr
    )


@pytest.mark.parametrize(
    "name",
    [
        "fp8",
        "ct-w4-asym",
        "ct-nvfp4",
        "modelopt",
        "gptq-4-actorder",
        "awq",
        "bnb-fp4-double",
        "bnb-int8",
        "mlx-4",
        "gpt-oss",
    ],
)
def test_each_tensor_of_a_module_must_be_there_and_fit(name):
    whole = read(copy_of(name))
    parts = [
        key
        for key in whole
        if ".0.mlp." in key and "down_proj" in key and not key.endswith(("_bias", "input_scale"))
    ]
    assert len(parts) > 1
    for key in parts:
        part = whole[key]
        for damaged in None, torch.cat([part.reshape(-1)] * 2), part.double():
            others = {other: t for other, t in whole.items() if other != key}
            save_file(others | ({} if damaged is None else {key: damaged}), "hub/model.safetensors")
            assert "down_proj" in refusal("--dequantize", "f32", "hub", "out/"), key


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("fp8-tensor", f"{DOWN}.weight_scale"),
        ("modelopt", f"{DOWN}.weight_scale_2"),
        ("bnb-int8", f"{DOWN}.SCB"),
        ("gpt-oss", "model.layers.0.mlp.experts.down_proj_scales"),
    ],
)
def test_a_lone_file_must_have_every_side_tensor(name, side):
    save_file({key: t for key, t in read(sample(name)).items() if key != side}, "m.safetensors")
    assert "down_proj" in refusal("--dequantize", "f32", "m.safetensors", "m.zt")


def test_a_lone_file_of_a_scheme_that_looks_alike_is_refused():
    mistral = {
        key.replace("weight_scale", "qscale_weight"): t
        for key, t in read(sample("fp8-tensor")).items()
    }
    nvfp4 = read(sample("modelopt"))
    for content, metadata, named in (
        (mistral, None, "qscale_weight"),
        (nvfp4 | {f"{DOWN}.comfy_quant": torch.zeros(2, dtype=torch.uint8)}, None, "ComfyUI"),
        (nvfp4, {"_quantization_metadata": "{}"}, "ComfyUI"),
    ):
        save_file(content, "m.safetensors", metadata)
        assert named in refusal("--cast", "f16", "m.safetensors", "m.zt")
        norm = content["model.norm.weight"].float().numpy().tobytes()
        assert cat("m.safetensors", "model.norm.weight", "--as", "f32") == norm


def test_an_fp8_scale_for_the_whole_tensor_may_be_a_matrix():
    copy_of("fp8-tensor")
    change_weights(
        lambda all: {key: t.reshape(1, 1) if t.ndim == 0 else t for key, t in all.items()}
    )
    assert_decoded(dequantized("hub"), "fp8-tensor")


@pytest.mark.parametrize("step", [-1, 1])
def test_a_group_index_out_of_range_is_refused(step):
    copy_of("gptq-4-actorder")
    change_weights(lambda all: all | {f"{DOWN}.g_idx": all[f"{DOWN}.g_idx"] + step})
    assert DOWN in refusal("--dequantize", "f32", "hub", "out/")


@pytest.mark.parametrize(
    ("name", "key", "value", "named"),
    [
        ("fp8", "quant_method", "novel", "novel"),
        ("fp8", "weight_block_size", [64, 128], "weight_scale_inv"),
        ("fp8", "weight_block_size", [0, 128], "weight_block_size"),
        ("ct-w4", "format", "marlin-24", "marlin-24"),
        ("ct-w4", "sparsity_config", {"format": "sparse-24-bitmask"}, "sparse-24-bitmask"),
        ("ct-w4", "transform_config", {"config_groups": {"u": {}}}, "transform_config"),
        ("ct-w4", "config_groups", {}, "down_proj"),
        ("modelopt", "quant_algo", "W4A8_AWQ", "W4A8_AWQ"),
        ("gptq-4", "bits", 5, "5"),
        ("gptq-4", "bits", 8, "down_proj"),
        ("gptq-4", "group_size", 64, "down_proj"),
        ("gptq-4", "checkpoint_format", "marlin", "marlin"),
        ("gptq-4", "dynamic", {"(": {}}, "regex"),
        ("gptq-4", "quant_method", "fp8", "down_proj"),
        ("awq", "version", "gemv", "gemv"),
        ("bnb-nf4", "bnb_4bit_quant_type", "int4", "int4"),
        ("mlx-4", "mode", "novel", "novel"),
        ("mlx-4", "bits", 8, "lm_head"),
    ],
)
def test_settings_that_do_not_fit_are_named_and_still_carried(name, key, value, named):
    config = read_config(copy_of(name))
    (config.get("quantization") or config["quantization_config"])[key] = value
    write_config(config)
    assert named in refusal("--dequantize", "f32", "hub", "out/")
    assert named in refusal("hub", "m.gguf")
    run("hub", "m.zt")
    ok("diff", "hub", "m.zt")


def test_settings_that_only_the_packed_shapes_agree_with_are_refused():
    config = read_config(copy_of("mlx-4"))
    write_config(config | {"quantization": {"bits": 2, "group_size": 128}})
    assert "its quantization gives it the shape" in refusal("--dequantize", "f32", "hub", "out/")


def test_settings_may_have_their_older_key():
    config = read_config(copy_of("ct-int8"))
    config["compression_config"] = config.pop("quantization_config")
    write_config(config)
    assert_decoded(dequantized("hub"), "ct-int8")
    assert "compression_config" not in read_config("dense")


def test_each_model_of_a_pipeline_has_its_own_settings():
    models = {"text_encoder": "gptq-4", "transformer": "bnb-nf4", "vae": "dense"}
    for folder, name in models.items():
        shutil.copytree(sample(name), f"hub/{folder}")
    index = {folder: ["transformers", "LlamaForCausalLM"] for folder in models}
    Path("hub/model_index.json").write_text(json.dumps({"_class_name": "Pipeline"} | index))
    run("--cast", "f16", "hub", "half/")
    run("--dequantize", "f32", "hub", "out/")
    for folder in "text_encoder", "transformer":
        assert sorted(read(f"half/{folder}")) == sorted(read(f"hub/{folder}"))
        assert "quantization_config" in read_config(f"half/{folder}")
        assert_decoded(read(f"out/{folder}"), models[folder])
        assert "quantization_config" not in read_config(f"out/{folder}")


def test_settings_may_be_in_a_file_of_their_own():
    for name, file, wrap in (
        ("gptq-2-v2", "quantize_config.json", dict),
        ("modelopt", "hf_quant_config.json", lambda s: {"quantization": s}),
    ):
        config = read_config(copy_of(name))
        settings = config.pop("quantization_config")
        del settings["quant_method"]
        Path("hub", file).write_text(json.dumps(wrap(settings)))
        write_config(config)
        assert_decoded(dequantized("hub"), name)
        assert not Path("dense", file).exists()
        shutil.rmtree("hub")


# What works on lifted weights


def test_cat_stats_and_diff_see_values():
    values = dequantized(sample("fp8"))[f"{DOWN}.weight"]
    assert cat(sample("fp8"), f"{DOWN}.weight", "--as", "f32") == values.numpy().tobytes()
    scales = read(sample("fp8"))[f"{DOWN}.weight_scale_inv"]
    assert cat(sample("fp8"), f"{DOWN}.weight_scale_inv", "--as", "f32") == scales.numpy().tobytes()
    (row,) = report("stats", "--include", f"{DOWN}.weight", sample("fp8"))["tensors"]
    assert row["max"] == pytest.approx(values.max().item())

    other = dequantized(sample("awq"))[f"{DOWN}.weight"]
    done = execute(BINARY, "diff", "--json", sample("fp8"), sample("awq")).expect(1)
    (row,) = [
        row for row in json.loads(done.stdout)["differences"] if row["name"] == f"{DOWN}.weight"
    ]
    assert row["max_error"] == pytest.approx((values - other).abs().max().item())


def test_diff_selects_by_either_name():
    for name in f"{DOWN}.weight", f"{DOWN}.scales":
        ok("diff", "--include", name, sample("gptq-4"), copy_of("gptq-4"))
        change_weights(lambda all: all | {f"{DOWN}.scales": all[f"{DOWN}.scales"] * 2})
        assert (
            name
            in execute(BINARY, "diff", "--include", name, sample("gptq-4"), "hub").expect(1).text
        )
        shutil.rmtree("hub")


def test_diff_sees_the_scales_of_activations():
    copy_of("modelopt")
    change_weights(lambda all: all | {f"{DOWN}.input_scale": torch.tensor(2.0)})
    assert "input_scale" in execute(BINARY, "diff", "hub", sample("modelopt")).expect(1).text


@pytest.mark.parametrize("name", ["fp8", "gptq-4", "bnb-fp4-double", "mlx-4"])
def test_a_cast_leaves_codes_and_scales_alone(name):
    run("--cast", "f32", sample(name), "out/")
    before, after = read(sample(name)), read("out")
    assert after["model.norm.weight"].dtype == torch.float32
    assert {key: t.dtype for key, t in after.items() if "_proj" in key} == {
        key: t.dtype for key, t in before.items() if "_proj" in key
    }
    assert_decoded(dequantized("out"), name)
    run("--cast", "f32", sample(name), "m.zt")
    assert_decoded(dequantized("m.zt"), name)


@pytest.mark.parametrize("name", ["gptq-4", "bnb-nf4", "fp8"])
def test_an_adapter_is_merged_into_the_values(name):
    dequantized(sample(name))
    config = peft.LoraConfig(r=4, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(load("dense"), config)
    adapted.save_pretrained("adapter")
    expected = adapted.merge_and_unload().state_dict()
    run("--lora", "adapter", sample(name), "merged/")
    for key, values in dequantized("merged").items():
        torch.testing.assert_close(values.float(), expected[key])
    run("--lora", "adapter", "--dequantize", "bf16", sample(name), "narrow/")
    assert {values.dtype for values in read("narrow").values()} == {torch.bfloat16}


@pytest.mark.parametrize("name", ["fp8", "gptq-4"])
def test_quantizing_again_needs_consent(name):
    assert "requantize" in refusal("--quantize", "q8_0", sample(name), "m.gguf")
    run("--allow-loss", "requantize", "--quantize", "q6_k", sample(name), "m.gguf")
    dequantized(sample(name))
    run("--quantize", "q6_k", "dense", "two-steps.gguf")
    ok("diff", "m.gguf", "two-steps.gguf")


# To llama.cpp


@pytest.mark.parametrize("name", SAMPLES)
def test_llama_cpp_gets_the_very_values(name):
    dequantized(sample(name))
    run("dense", "dense.gguf")
    done = run(sample(name), "m.gguf")
    found, expected = gguf_values("m.gguf"), gguf_values("dense.gguf")
    assert list(found) == list(expected)
    for key, (_, values) in expected.items():
        np.testing.assert_array_equal(found[key][1], values, key)
    assert {kind for key, (kind, _) in found.items() if "ffn_down" in key and "weight" in key} == {
        SAMPLES[name].ggml
    }
    assert ("in f32" in done.stderr) == (SAMPLES[name].ggml == "f32")


@pytest.mark.parametrize("name", ["gpt-oss", "deepseek3", "gptq-4-asym", "mlx-5"])
def test_llama_cpp_computes_what_transformers_does(name):
    dequantized(sample(name))
    run(sample(name), "m.gguf")
    logits, expected = run_llama("m.gguf")[0], predict(load("dense"))
    # It rounds activations to 8 bits, so that a router may now and then choose another expert.
    assert (
        np.median(
            [distance(*rows) for rows in zip(logits.reshape(expected.shape), expected, strict=True)]
        )
        < 0.05
    )


def test_a_scale_that_f16_lacks_is_not_rounded():
    copy_of("ct-w4")
    change_weights(lambda all: all | {f"{DOWN}.weight_scale": all[f"{DOWN}.weight_scale"] * 2**-18})
    run("hub", "m.gguf")
    found = gguf_values("m.gguf")
    assert [found[f"blk.{layer}.ffn_down.weight"][0] for layer in (0, 1)] == ["f32", "q4_0"]


def test_the_biases_that_auto_gptq_saves_are_dropped_only_if_zero():
    copy_of("gptq-4")
    change_weights(lambda all: all | {f"{DOWN}.bias": torch.zeros(128).half()})
    run("hub", "m.gguf")
    run(sample("gptq-4"), "usual.gguf")
    ok("diff", "m.gguf", "usual.gguf")
    change_weights(lambda all: all | {f"{DOWN}.bias": torch.eye(128)[-1].half()})
    assert f"{DOWN}.bias" in refusal("hub", "other.gguf")


def test_what_no_block_holds_gets_the_type_that_is_asked_for():
    run("--dequantize", "bf16", sample("deepseek3"), "m.gguf")
    run("--dequantize", "bf16", sample("deepseek3"), "dense/")
    run("dense", "two-steps.gguf")
    ok("diff", "m.gguf", "two-steps.gguf")


# Writing

RECIPES = {
    "fp8": packers.by_fp8,
    "fp8_dynamic": SAMPLES["ct-fp8"].pack,
    "w8a16": SAMPLES["ct-w8"].pack,
    "w4a16": SAMPLES["ct-w4"].pack,
    "bnb_nf4": SAMPLES["bnb-nf4"].pack,
}
MLX_RECIPES = {
    "affine": SAMPLES["mlx-4"].pack,
    "affine,bits=3,group_size=32": SAMPLES["mlx-3"].pack,
    "affine,bits=5,group_size=128": SAMPLES["mlx-5"].pack,
    "affine,bits=8": partial(packers.by_mlx, bits=8),
    "mxfp4": SAMPLES["mlx-mxfp4"].pack,
}


def with_hard_values(weights):
    down = weights[f"{DOWN}.weight"]
    down[:, :128] = 0
    down[0, 128:], down[1, 128:], down[2, 130], down[3, 131] = -0.0, 0.25, 3.0, -1e-30
    return {key: values.bfloat16() for key, values in weights.items()}


def predict_with_transformers(folder):
    model, problems = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, device_map="cpu", output_loading_info=True
    )
    assert not any(problems.values()), problems
    with torch.no_grad():
        return model(torch.tensor([IDS])).logits[0].float().numpy()


def predict_with_mlx(folder):
    model, _ = mlx_lm.utils.load_model(Path(folder))
    model.set_dtype(mx.float32)
    return np.array(model(mx.array([IDS]))[0])


def assert_predicts_from_its_values(runtime, tolerance):
    found = (predict_with_mlx if runtime == "mlx" else predict_with_transformers)("out")
    dequantized("out", "--for", "transformers")
    rows = zip(found, predict(load("dense")), strict=True)
    assert np.median([distance(*pair) for pair in rows]) < tolerance


def bits_of(tensor):
    return (
        tensor.dtype,
        tensor.shape,
        tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes(),
    )


@pytest.mark.parametrize("recipe", RECIPES | MLX_RECIPES)
def test_a_recipe_gives_the_librarys_bits_and_a_model_that_loads(recipe):
    runtime = "mlx" if recipe in MLX_RECIPES else "transformers"
    copy_of("dense")
    change_weights(with_hard_values)
    run("--for", runtime, "--quantize", recipe, "hub", "out/")
    expected = {}
    for key, weight in read("hub").items():
        packs = weight.ndim == 2 and (runtime == "mlx" or "_proj" in key)
        parts = (RECIPES | MLX_RECIPES)[recipe](weight)[0] if packs else {".weight": weight}
        expected |= {key.removesuffix(".weight") + suffix: part for suffix, part in parts.items()}
    found = read("out")
    assert sorted(found) == sorted(expected)
    assert [key for key in found if bits_of(found[key]) != bits_of(expected[key])] == []
    assert_predicts_from_its_values(runtime, 0.15 if recipe == "fp8_dynamic" else 0.03)


@pytest.mark.parametrize("recipe", [*RECIPES, "affine", "mxfp4"])
def test_a_model_with_experts_loads(recipe):
    runtime = "mlx" if recipe in MLX_RECIPES else "transformers"
    settings = {"num_experts": 4, "moe_intermediate_size": 128, "head_dim": 64}
    families.save(families.FAMILIES["qwen3-moe"] | settings, Path("hub"))
    run("--for", runtime, "--quantize", recipe, "hub", "out/")
    assert ("mlp.experts.0.up_proj.weight_scale" in " ".join(read("out"))) == (
        recipe in RECIPES and recipe != "bnb_nf4"
    )
    assert_predicts_from_its_values(runtime, 0.15 if recipe == "fp8_dynamic" else 0.03)


@pytest.mark.parametrize(("name", "recipe"), [("qwen3-next", "affine"), ("deepseek3", "mxfp4")])
def test_a_family_that_mlx_rearranges_loads(name, recipe):
    run("--for", "mlx", "--quantize", recipe, families.get(name), "out/")
    assert_predicts_from_its_values("mlx", 0.03)
    norms = [read(folder)["model.norm.weight"] for folder in ("dense", families.get(name))]
    torch.testing.assert_close(*norms)
    run("out", "m.gguf")
    np.testing.assert_allclose(
        gguf_values("m.gguf")["output_norm.weight"][1], norms[1] + (name == "qwen3-next"), 1e-6
    )


@pytest.mark.parametrize("name", ["phi3", "glm4-moe", "gpt-neox", "gemma3-of-another-period"])
def test_mlx_gets_the_keys_that_it_reads(name):
    settings = (families.FAMILIES | families.VARIATIONS)[name]
    families.save(settings | {"intermediate_size": 512}, Path("hub"))  # mlx-lm's NeoX has no other
    run("--for", "mlx", "--quantize", "affine", "hub", "out/")
    assert_predicts_from_its_values("mlx", 0.03)


def test_the_stacks_of_a_dense_model_of_mlx_are_quantized():
    run("--for", "mlx", "--quantize", "affine", families.get("qwen3-moe"), "packed/")
    run("--dequantize", "f32", "packed", "hub/")
    run("--for", "mlx", "--quantize", "mxfp4", "hub", "out/")
    assert read("out")["model.layers.0.mlp.switch_mlp.up_proj.scales"].ndim == 3
    assert_predicts_from_its_values("mlx", 0.03)


def test_experts_that_stay_dense_are_named():
    done = run("--quantize", "fp8_dynamic", families.get("gpt-oss"), "out/")
    assert "experts stay dense" in done.stderr
    assert "MXFP4" in refusal("--for", "mlx", families.get("gpt-oss"), "mlx/")


@pytest.mark.parametrize("flags", [("--quantize", "affine"), ("--apply", "lift")])
def test_gpt_oss_keeps_its_experts(flags):
    runtime = "mlx" if "affine" in flags else "transformers"
    run("--for", runtime, *flags, sample("gpt-oss"), "out/")
    blocks = "model.layers.1.mlp.experts.gate_up_proj_blocks"
    assert torch.equal(read("out")[blocks], read(sample("gpt-oss"))[blocks])
    assert_predicts_from_its_values(runtime, 0.03)


@pytest.mark.parametrize("factor", [1, 2])
def test_mlx_gets_a_stored_tied_head_only_if_it_differs(factor):
    shutil.copytree(families.get("qwen3"), "hub")
    change_weights(lambda all: all | {"lm_head.weight": all["model.embed_tokens.weight"] * factor})
    run("--for", "mlx", "--quantize", "affine", "hub", "out/")
    assert ("lm_head.weight" in read("out")) == (factor != 1)
    assert_predicts_from_its_values("mlx", 0.03)


def test_experts_that_mlx_stacks_reach_llama_cpp_in_blocks():
    run("--for", "mlx", "--quantize", "affine", "--cast", "f16", families.get("qwen3-moe"), "out/")
    run("out", "m.gguf")
    dequantized("out", "--for", "transformers")
    run("dense", "dense.gguf")
    (kind, found), (_, expected) = (
        gguf_values(file)["blk.0.ffn_up_exps.weight"] for file in ("m.gguf", "dense.gguf")
    )
    assert kind == "q4_1"
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("recipe", ["fp8", "w4a16", "bnb_nf4"])
def test_a_layer_that_does_not_fit_is_named_and_stays_dense(recipe):
    done = run("--quantize", recipe, families.get("llama3"), "out/")
    assert "160" in done.stderr or "[64, 128]" in done.stderr
    assert read("out")[f"{DOWN}.weight"].dtype == torch.float32
    assert_predicts_from_its_values("transformers", 0.03)


@pytest.mark.parametrize(
    "name", ["fp8", "ct-fp8", "ct-w4", "bnb-nf4", "mlx-3", "mlx-mxfp4", "gpt-oss"]
)
def test_lifted_weights_go_back_to_a_form_of_their_runtime(name):
    run("--apply", "lift", sample(name), "m.zt")
    run("--for", "mlx" if "mlx" in name else "transformers", "m.zt", "out/")
    before, after = read(sample(name)), read("out")
    assert {key: bits_of(t) for key, t in after.items()} == {
        key: bits_of(t) for key, t in before.items()
    }
    assert_decoded(dequantized("out"), name)


def test_a_recipe_belongs_to_its_runtime():
    assert "--for transformers" in refusal("--quantize", "fp8", sample("dense"), "m.zt")
    assert "--for mlx" in refusal("--quantize", "affine", sample("dense"), "out/")
    run("--quantize", "mxfp4", sample("dense"), "m.zt")
    assert tensors("m.zt")[f"{DOWN}.weight"]["layout"] == "gguf.mxfp4/1"


def test_a_model_that_would_not_load_is_refused():
    assert DOWN in refusal("--quantize", "w4a16", "--exclude", f"{DOWN}.*", sample("dense"), "out/")
    assert "no linear layer" in refusal("--quantize", "w4a16", families.get("gpt2"), "out/")
    assert "[160, 128]" in refusal("--quantize", "w4a16", families.get("mixtral"), "out/")
    assert "falcon" in refusal("--quantize", "bnb_nf4", families.get("falcon"), "out/")
