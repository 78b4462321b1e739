"""llama.cpp computes from our GGUF what Transformers does from the folder, and the other way."""

import json
import shutil
import struct
import sys
from pathlib import Path

import families
import gguf
import models
import numpy as np
import peft
import pytest
import torch
from command import BINARY, digests, execute, ok, peer, refused, report, sha256, tensors
from families import FAMILIES, TEXTS, VARIATIONS
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoTokenizer

IDS = [(37 * i) % 500 + 50 for i in range(40)]  # more than the small models' windows hold
torch.set_num_threads(1)


def run_llama(model, ids=IDS, texts=(), adapter=None):
    """Gives its output, and each text's ids. It rounds activations unless the model is f32."""
    request = json.dumps({"ids": ids, "texts": texts, "adapter": adapter})
    script, library = Path(__file__).with_name("run_llama.py"), models.LLAMA / "lib/libllama.so"
    done = execute(sys.executable, "-S", script, library, model, request).expect(0)
    line, _, numbers = done.stdout.partition(b"\n")
    return np.frombuffer(numbers, np.float32), json.loads(line)


def load(folder):
    auto = families.auto_class(AutoConfig.from_pretrained(folder))
    model, found = auto.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert [key for key in found["missing_keys"] if "pooler" not in key] == []
    assert not found["unexpected_keys"] and not found["mismatched_keys"]
    return model.eval()


def predict(model, ids=IDS):
    inputs = {"input_ids": torch.tensor([ids])}
    if model.config.is_encoder_decoder:
        inputs["labels"] = inputs["input_ids"]
    with torch.no_grad():
        result = model(**inputs)
    return result["logits" if "logits" in result else "last_hidden_state"][0].numpy()


def distance(found, expected):
    """Relative, in the row where it is largest."""
    difference = found.reshape(expected.shape) - expected
    return np.max(np.linalg.norm(difference, axis=-1) / np.linalg.norm(expected, axis=-1))


def encode(folder, texts=TEXTS):
    tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    tokenizer.no_padding()
    return [tokenizer.encode(text).ids for text in texts]


def to_gguf(folder, *flags, output="m.gguf"):
    pooler = ["--allow-loss", "tensors"] * ("bert" in read_config(folder)["model_type"])
    ok("--no-sync", *pooler, *flags, folder, output)
    return output


def to_folder(model, *flags):
    ok("--no-sync", "--to", "safetensors", *flags, model, "back/")
    return "back"


def read_config(folder):
    return json.loads(Path(folder, "config.json").read_text())


def write_config(config, folder="hub"):
    Path(folder, "config.json").write_text(json.dumps(config))


def copy_of(name, **settings):
    shutil.copytree(families.get(name), "hub")
    write_config(read_config("hub") | settings)
    return "hub"


def change_weights(change, file="hub/model.safetensors"):
    changed = change(load_file(file))
    save_file({name: values.clone() for name, values in changed.items()}, file, {"format": "pt"})


def assert_same_gguf(folder, family, *flags):
    usual = to_gguf(families.get(family), output="usual.gguf")
    assert report("diff", to_gguf(folder, *flags), usual)["equal"]


def refusal(*args):
    return refused(*args)["message"]


# Each family, both ways


@pytest.mark.parametrize("name", FAMILIES | VARIATIONS)
def test_both_runtimes_compute_the_same(name):
    folder = families.get(name)
    expected = predict(load(folder))
    found, ids = run_llama(to_gguf(folder), texts=TEXTS)
    assert distance(found, expected) < 0.01
    assert ids == encode(folder)
    back = to_folder("m.gguf")
    assert distance(predict(load(back)), expected) < 1e-3
    assert encode(back) == ids


@pytest.mark.parametrize(
    "name", ["llama3", "llama4", "qwen3-next", "qwen3.5", "deepseek3", "gpt-oss", "falcon", "gpt2"]
)
def test_a_quantized_model_comes_back_with_its_values(name):
    """Its blocks are moved whole where a step allows that, and decoded where not."""
    quantize = models.LLAMA / "bin/llama-quantize"
    peer(quantize, to_gguf(families.get(name)), "small.gguf", "q8_0", 1)
    peer(quantize, "--allow-requantize", "small.gguf", "wide.gguf", "f32", 1)
    assert "--dequantize" in refusal("--to", "safetensors", "small.gguf", "back/")
    back = to_folder("small.gguf", "--dequantize", "f32")
    assert distance(run_llama("wide.gguf")[0], predict(load(back))) < 0.01


@pytest.mark.parametrize("name", ["llama3", "gemma3", "qwen3.5", "gpt-oss", "mamba", "gpt-neox"])
def test_bf16_weights_come_back_bit_for_bit(name):
    ok("--cast", "bf16", families.get(name), "hub/")
    assert tensors(to_gguf("hub"))["token_embd.weight"]["parts"][0]["dtype"] == "bf16"
    found = load_file(Path(to_folder("m.gguf", "--cast", "bf16"), "model.safetensors"))
    expected = load_file("hub/model.safetensors")
    assert found.keys() == expected.keys()
    assert [key for key in expected if not torch.equal(found[key], expected[key])] == []


# The forms in which models are published


def in_version_4_form(config):
    """The rope's keys are at the top, and what the class has by default is left out."""
    kind = config["model_type"]
    rope = config.pop("rope_parameters", {})
    if kind == "gemma3_text":
        config["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
        rope = rope["full_attention"]
    names = {"rope_theta": "rope_theta", "partial_rotary_factor": "partial_rotary_factor"}
    if kind == "gpt_neox":
        names = {"rope_theta": "rotary_emb_base", "partial_rotary_factor": "rotary_pct"}
    config |= {old: rope.pop(new) for new, old in names.items() if new in rope}
    if rope:
        rope["type"] = rope.pop("rope_type")
        config["rope_scaling"] = None if rope == {"type": "default"} else rope
    if "linear_attention" in config.pop("layer_types", []):
        config["full_attention_interval"] = 3
    defaults = AutoConfig.for_model(kind).to_dict()
    kept = {"model_type", "num_key_value_heads", "bos_token_id", "eos_token_id", "pad_token_id"}
    return {k: v for k, v in config.items() if k in kept or defaults.get(k, ...) != v}


@pytest.mark.parametrize("name", FAMILIES)
def test_an_older_config_gives_the_same_file(name):
    write_config(in_version_4_form(read_config(copy_of(name))))
    assert_same_gguf("hub", name)


def write_empty_weights(model):
    """A file of holes, with the names that Transformers has in memory."""
    header, end = {}, 0
    for name, values in [*model.named_parameters(), *model.named_buffers()]:
        if name in model.state_dict():
            offsets = [end, end := end + 2 * values.numel()]
            header[name] = {"dtype": "BF16", "shape": list(values.shape), "data_offsets": offsets}
    text = json.dumps(header).encode()
    with Path("hub/model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)


# In place of defaults that are refused, or that make no model.
BESIDE_DEFAULTS = {
    "mistral": {"sliding_window": None},
    "qwen3_moe": {"norm_topk_prob": True},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "glm4_moe": {"head_dim": 128},
}


@pytest.mark.parametrize(
    "kind", sorted({settings["model_type"] for settings in FAMILIES.values()} - {"nomic_bert"})
)
def test_what_a_config_leaves_out_is_the_default_of_its_class(kind):
    stated = {"model_type": kind} | BESIDE_DEFAULTS.get(kind, {})
    config = AutoConfig.for_model(**stated)
    maker = families.TOKENIZERS.get(kind, families.byte_level)
    shutil.copytree(families.tokenizer_folder(maker), "hub")
    write_config(stated)
    with torch.device("meta"):
        write_empty_weights(families.auto_class(config).from_config(config))
    # Every shape is checked, though few tensors are written.
    found = report("info", to_gguf("hub", "--include", "*output_norm.weight"))["hyperparameters"]
    write_config(config.to_dict())
    expected = report("info", "hub")["hyperparameters"]
    names = {"n_layers", "n_heads", "rope_theta", "norm_epsilon", "expert_used_count"}
    names |= {"context_length"} if kind != "xlm-roberta" else set()
    names &= expected.keys()
    assert {n: found[n] for n in names} == pytest.approx({n: expected[n] for n in names})


@pytest.mark.parametrize("name", ["mixtral", "qwen3-moe", "granite-moe", "deepseek3"])
@pytest.mark.parametrize(
    "saving",
    [{"save_original_format": False}, {"max_shard_size": "100KB"}],
    ids=["fused", "shards"],
)
def test_experts_may_be_fused_or_spread_over_shards(name, saving):
    families.save(FAMILIES[name], Path("hub"), **saving)
    assert digests("hub") != digests(families.get(name))
    assert_same_gguf("hub", name)


def test_any_format_is_a_source():
    ok(families.get("gpt-oss"), "m.zt")
    ok("m.zt", "zt.gguf")
    assert sha256("zt.gguf") == sha256(to_gguf(families.get("gpt-oss")))
    torch.save(load(copy_of("qwen3")).state_dict(), "hub/pytorch_model.bin")  # with its tied head
    Path("hub/model.safetensors").unlink()
    assert_same_gguf("hub", "qwen3", "--force")


def test_a_weight_file_brings_the_folder_around_it():
    ok(families.get("qwen2") / "model.safetensors", "file.gguf")
    assert sha256("file.gguf") == sha256(to_gguf(families.get("qwen2")))


def test_a_head_that_differs_is_kept_though_the_config_ties_it():
    copy_of("llama2", tie_word_embeddings=True)
    assert distance(run_llama(to_gguf("hub"))[0], predict(load("hub"))) < 0.01


def test_a_chat_template_that_is_set_is_the_one_that_transformers_uses():
    settings = Path(copy_of("qwen2"), "tokenizer_config.json")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"chat_template": "old"}))
    ok("--set", "tokenizer.chat_template=new", "hub", "out/")
    assert AutoTokenizer.from_pretrained("out").chat_template == "new"
    assert json.loads(Path("out/tokenizer_config.json").read_text())["chat_template"] == "new"


def test_a_decoder_may_attend_both_ways():
    expected = predict(load(copy_of("qwen2", is_causal=False)))
    assert distance(run_llama(to_gguf("hub"))[0], expected) < 0.01
    assert distance(predict(load(to_folder("m.gguf"))), expected) < 1e-3


def test_buffers_are_dropped_and_the_prefix_may_be_missing():
    copy_of("gpt2")
    mask = {"h.0.attn.bias": torch.ones(1, 1, 8, 8)}
    change_weights(lambda w: {k.removeprefix("transformer."): v for k, v in w.items()} | mask)
    assert_same_gguf("hub", "gpt2")


@pytest.mark.parametrize(
    ("name", "kind", "prefix", "tower"),
    [
        ("gemma3", "gemma3", "language_model.model.", "vision_tower.w"),
        ("llama4", "llama4", "language_model.model.", "vision_model.w"),
        ("qwen3.5", "qwen3_5", "model.language_model.", "model.visual.w"),
    ],
)
def test_a_multimodal_folder_gives_its_language_model(name, kind, prefix, tower):
    write_config({"model_type": kind, "text_config": read_config(copy_of(name))})
    change_weights(
        lambda w: {k.replace("model.", prefix, 1): v for k, v in w.items()} | {tower: torch.ones(2)}
    )
    message = refusal("hub", "m.gguf")
    assert tower in message and "--allow-loss tensors" in message
    assert_same_gguf("hub", name, "--allow-loss", "tensors")


def test_drafting_layers_are_a_loss_to_allow():
    copy_of("deepseek3", num_nextn_predict_layers=1)
    change_weights(lambda w: w | {"model.layers.2.enorm.weight": torch.ones(128)})
    assert "--allow-loss tensors" in refusal("hub", "m.gguf")
    assert_same_gguf("hub", "deepseek3", "--allow-loss", "tensors")


def test_the_card_travels_and_an_unknown_file_stays_behind():
    Path(copy_of("qwen2"), "README.md").write_text("A card")
    Path("hub/notes.csv").write_text("private")
    assert "notes.csv" in str(report("hub", "m.gguf")["losses"])
    assert b"private" not in Path("m.gguf").read_bytes()
    assert Path(to_folder("m.gguf"), "README.md").read_text() == "A card"


# Real models


def published(name, files):
    for file in ("config.json", "model.safetensors", "tokenizer.json", *files.split()):
        path = Path(hf_hub_download(name, file, cache_dir=models.CACHE / "published"))
    return next(folder for folder in path.parents if (folder / "model.safetensors").exists())


SENTENCE = "A barrel of 42 apples rolled down the hill, and nobody in the village was surprised."


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", ""),
        ("openai-community/gpt2", ""),
        ("google/flan-t5-small", "spiece.model"),
        ("sentence-transformers/all-MiniLM-L6-v2", "modules.json 1_Pooling/config.json"),
    ],
)
def test_a_real_model_runs(name, files):
    folder = published(name, f"tokenizer_config.json {files}")
    [ids] = encode(folder, [SENTENCE])
    expected = predict(load(folder), ids)
    found, tokens = run_llama(to_gguf(folder, "--cast", "f32"), ids, [SENTENCE])
    assert distance(found, expected.mean(axis=0) if "Pooling" in files else expected) < 0.01
    assert tokens == [ids]
    assert distance(predict(load(to_folder("m.gguf")), ids), expected) < 1e-3


def test_a_folder_is_quantized_in_one_pass_to_the_tensors_of_llama_quantize():
    command = [BINARY, "--no-sync", "--quantize", "q4_k_m", models.hub_folder(), "m.gguf"]
    peer("time", "--format=%M", "--output=peak", *command)
    assert int(Path("peak").read_text()) < 128 * 1024
    ours, theirs = (
        {t.name: (t.tensor_type, t.data.tobytes()) for t in gguf.GGUFReader(path).tensors}
        for path in ("m.gguf", models.get("real-q4_k_m.gguf"))
    )
    assert ours.keys() == theirs.keys()
    assert [name for name in theirs if ours[name] != theirs[name]] == []


def test_another_writers_file_comes_back():
    found = load(to_folder(models.get("real-bf16.gguf"))).state_dict()
    expected = load(models.hub_folder()).state_dict()
    assert [name for name in expected if not torch.equal(found[name], expected[name])] == []
    assert encode("back") == encode(models.hub_folder())


# Adapters


def adapt(name, **settings):
    """Saves adapter/, and gives the logits with it."""
    torch.manual_seed(3)
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "init_lora_weights": False} | settings)
    model = peft.get_peft_model(load(families.get(name)), config)
    model.save_pretrained("adapter")
    return predict(model.eval())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *[(n, {}) for n in ("llama3", "gpt2", "gpt-neox", "falcon", "qwen3.5", "phi3")],
        ("llama2", {"use_rslora": True, "rank_pattern": {"q_proj": 8}}),
        ("llama2", {"alpha_pattern": {"k_proj": 20}}),
        ("llama2", {"target_modules": ["embed_tokens", "lm_head"]}),
        ("qwen3-next", {"target_modules": ["in_proj_qkvz", "shared_expert_gate"]}),
    ],
)
def test_llama_cpp_applies_an_adapter(name, settings):
    expected = adapt(name, **{"target_modules": "all-linear"} | settings)
    ok("--for", f"llama.cpp,base={families.get(name)}", "adapter", "adapter.gguf")
    base = to_gguf(families.get(name))
    assert distance(run_llama(base, adapter="adapter.gguf")[0], expected) < 0.01
    assert distance(run_llama(base)[0], expected) > 0.1


def test_an_adapters_base_may_be_a_gguf_but_must_be_named_and_fit():
    adapt("llama3", target_modules="all-linear")
    assert "base=" in refusal("adapter", "a.gguf")
    assert "another model" in refusal(
        "--for", f"llama.cpp,base={families.get('llama2')}", "adapter", "a.gguf"
    )
    ok("--for", f"llama.cpp,base={families.get('llama3')}", "adapter", "a.gguf")
    ok("--for", f"llama.cpp,base={to_gguf(families.get('llama3'))}", "adapter", "b.gguf")
    assert sha256("a.gguf") == sha256("b.gguf")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        ("llama3", {"target_modules": ["q_proj"], "use_dora": True}, "use_dora"),
        ("llama3", {"target_modules": ["q_proj"], "lora_bias": True}, "lora_bias"),
        ("qwen3", {"target_modules": ["embed_tokens"]}, "embed_tokens"),
        ("deepseek2", {"target_modules": ["q_b_proj"]}, "q_b_proj"),
    ],
)
def test_an_adapter_that_llama_cpp_would_not_apply_is_refused(name, settings, named):
    adapt(name, **settings)
    message = refusal("--for", f"llama.cpp,base={families.get(name)}", "adapter", "a.gguf")
    assert named in message and "--lora" in message


# Refusals


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("llama3", "model_type", "novel"),
        ("llama3", "hidden_act", "gelu"),
        ("llama3", "partial_rotary_factor", 0.5),
        ("llama3", "num_attention_heads", 0.5),
        ("llama3", "rms_norm_eps", "small"),
        ("llama4", "use_qk_norm", False),
        ("llama4", "attention_chunk_size", None),
        ("llama4", "moe_layers", [0, 1]),
        ("mistral", "sliding_window", 16),
        ("qwen2", "use_sliding_window", True),
        ("qwen2", "head_dim", 16),
        ("qwen2-moe", "norm_topk_prob", True),
        ("qwen3-moe", "norm_topk_prob", False),
        ("qwen3-moe", "mlp_only_layers", [0]),
        ("qwen3", "attention_bias", True),
        ("gemma", "tie_word_embeddings", False),
        ("gemma2", "query_pre_attn_scalar", 32),
        ("gemma2", "is_causal", False),
        ("gemma2", "attn_logit_softcapping", None),
        ("gemma2", "layer_types", ["full_attention", "sliding_attention"]),
        ("phi2", "qk_layernorm", True),
        ("phi3", "sliding_window", 16),
        ("deepseek2", "topk_method", "group_limited_greedy"),
        ("deepseek3", "rope_interleave", False),
        ("gpt-oss", "swiglu_limit", 5.0),
        ("smollm3", "no_rope_layers", [1, 0, 1, 0, 1]),
        ("command-r", "use_qk_norm", True),
        ("falcon", "alibi", True),
        ("gpt2", "scale_attn_by_inverse_layer_idx", True),
        ("mamba", "expand", 4),
        ("bert", "position_embedding_type", "relative_key"),
        ("t5", "feed_forward_proj", "gelu"),
        ("t5", "num_decoder_layers", 4),
        ("t5", "relative_attention_max_distance", 64),
    ],
)
def test_a_setting_that_llama_cpp_cannot_follow_is_named(name, setting, value):
    window = {"sliding_window": 16} if setting == "use_sliding_window" else {}
    assert setting in refusal(copy_of(name, **{setting: value}, **window), "m.gguf")


@pytest.mark.parametrize(
    ("name", "scaling", "named"),
    [
        ("llama2", {"rope_type": "novel"}, "novel"),
        ("llama2", {"rope_type": "linear", "factor": -1}, "factor"),
        ("llama2", {"rope_type": "yarn", "factor": 2, "beta_fast": 8}, "beta_fast"),
        ("llama2", {"rope_type": "longrope", "long_factor": [1], "short_factor": [1]}, "factors"),
        ("qwen2", FAMILIES["llama3"]["rope_parameters"], "llama3"),
        ("deepseek2", {"rope_type": "yarn", "factor": 2}, "mscale"),
        ("deepseek2", {"rope_type": "linear", "factor": 2}, "linear"),
    ],
)
def test_a_rope_that_llama_cpp_cannot_follow_is_named(name, scaling, named):
    assert named in refusal(copy_of(name, rope_parameters=scaling), "m.gguf")


def test_a_fixed_setting_can_be_passed_over():
    copy_of("mistral", sliding_window=16)
    assert "--for llama.cpp,ignore=sliding_window" in refusal("hub", "m.gguf")
    assert_same_gguf("hub", "mistral", "--for", "llama.cpp,ignore=sliding_window")


@pytest.mark.parametrize(
    ("name", "tensor", "values"),
    [
        ("llama3", "model.layers.0.extra.weight", torch.ones(2)),
        ("llama3", "model.layers.0.self_attn.q_proj.bias", torch.ones(128)),
        ("llama3", "model.layers.2.input_layernorm.weight", torch.ones(128)),
        ("llama3", "model.norm.weight", torch.ones(64)),
        ("llama3", "lm_head.weight", None),
        ("qwen2", "model.layers.1.self_attn.k_proj.bias", None),
        ("qwen3-moe", "model.layers.1.mlp.experts.10.up_proj.weight", None),
        ("gemma", "lm_head.weight", torch.ones(600, 128)),
    ],
)
def test_a_spare_misshapen_or_missing_tensor_is_named(name, tensor, values):
    copy_of(name)
    change_weights(lambda w: {k: v for k, v in (w | {tensor: values}).items() if v is not None})
    message = refusal("hub", "m.gguf")
    assert tensor in message and "--for none" in message


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("--set=general.architecture=novel", "novel"),
        ("--unset=llama.embedding_length", "llama.embedding_length"),
        ("--set=llama.block_count=100000", "100000"),
        ("--set=llama.attention.head_count=0", "[0, 128]"),
        ("--set=llama.rope.dimension_count=8", "partial_rotary_factor"),
        ("--exclude=blk.1.ffn_up.weight", "blk.1.ffn_up.weight"),
    ],
)
def test_a_gguf_that_is_no_such_model_is_refused(edit, named):
    ok(edit, to_gguf(families.get("llama2")), "bad.gguf")
    assert named in refusal("--to", "safetensors", "bad.gguf", "back/")


def test_a_model_with_an_adapter_in_its_folder_is_refused():
    Path(copy_of("llama2"), "adapter_config.json").write_text("{}")
    assert "adapter_config.json" in refusal("hub", "m.gguf")


# Edits


def test_an_extension_outranks_the_format_of_the_runtime():
    folder = families.get("mixtral")
    assert report("--for", "llama.cpp", folder, "m.zt")["format"] == "zt"
    assert report("--for", "llama.cpp", folder, "m")["format"] == "gguf"
    ok("diff", "m.zt", "m")
    assert "ends in" in execute(BINARY, "--for", "transformers", "m", "back").stderr
    assert "already" in refusal("--for", "llama.cpp,pre=default", "m", "again.gguf")


def test_a_weight_file_is_converted_into_a_folder_too():
    folder = families.get("llama2")
    ok("--to", "gguf", Path(folder, "model.safetensors"), "out/")
    assert "token_embd.weight" in tensors("out/model.gguf")
    ok("--for", "transformers", Path(folder, "model.safetensors"), "same/")
    assert read_config("same") == read_config(folder)


def test_leaving_the_config_behind_does_not_skip_the_conversion():
    words = ["-i", "attachments=tokenizer.json", families.get("llama2"), "m.gguf"]
    assert "config.json" in refusal(*words)
    ok("--for", "none", *words)


def test_for_none_changes_only_the_format():
    to_gguf(families.get("mixtral"), "--for", "none")
    assert digests(to_folder("m.gguf")) == digests(families.get("mixtral"))


def test_a_copy_in_a_repository_does_not_hide_it():
    ok("--to", "icechunk", families.get("llama2"), "repo")
    ok("repo", "repo/copy.zt")
    assert report("info", "repo")["format"] == "icechunk"


@pytest.mark.parametrize("name", ["llama3", "gpt-oss", "mamba", "qwen3-next", "bert"])
def test_a_cast_leaves_wide_what_llama_cpp_needs_wide(name):
    ok("--cast", "f16", to_gguf(families.get(name)), "half.gguf")
    assert tensors("half.gguf")["token_embd.weight"]["parts"][0]["dtype"] == "f16"
    assert distance(run_llama("half.gguf")[0], predict(load(families.get(name)))) < 0.05


def test_a_name_of_the_config_is_no_key_of_the_gguf():
    message = refusal("--set=max_position_embeddings=9", families.get("llama2"), "m.gguf")
    assert "--set llama.context_length=" in message


@pytest.mark.parametrize(
    "edit", ["--set=llama.context_length:u64=9", "--quantize=output_norm.weight=f16"]
)
def test_a_gguf_that_llama_cpp_would_stop_at_is_refused(edit):
    assert "--for none" in refusal(edit, to_gguf(families.get("llama2")), "out.gguf")
    ok("--for", "none", edit, "m.gguf", "out.gguf")


@pytest.mark.parametrize(
    "edit",
    [
        "--cast=f8_e5m2",
        "--quantize=quant_group",
        "--exclude=lm_head.weight",
        "--rename=mlp=ffn",
        "--set=hidden_size=64",
    ],
)
def test_a_folder_that_transformers_would_not_load_is_refused(edit):
    words = ["--allow-loss", "range", edit, families.get("llama2")]
    assert "--for none" in refusal(*words, "out/")
    ok(*words, "out.zt")
    ok("--for", "none", *words, "out/")


def test_a_key_of_the_config_is_set_there():
    edits = ["rms_norm_eps=1", "rope_parameters.rope_theta=5.5", "config.fresh=[1]", "note=kept"]
    ok(*(f"--set={edit}" for edit in edits), families.get("llama2"), "m.zt")
    ok("m.zt", "out/")
    config = AutoConfig.from_pretrained("out")
    assert (config.rms_norm_eps, config.rope_parameters["rope_theta"]) == (1.0, 5.5)
    assert config.fresh == [1]
    assert report("info", "out")["attributes"] == {"format": "pt", "note": "kept"}
    assert "vocab_size" in refusal("--set=vocab_size=many", families.get("llama2"), "x.zt")


@pytest.mark.parametrize(
    ("key", "output", "meant"),
    [
        ("max_position_embedings", "out/", "max_position_embeddings"),
        ("rope_theta", "out/", "rope_parameters.rope_theta"),
        ("rope_parameters.rope_thetta", "m.zt", "rope_parameters.rope_theta"),
        ("config.max_position_embeddings", "m.gguf", "llama.context_length"),
    ],
)
def test_a_near_miss_of_a_key_of_the_config_is_refused(key, output, meant):
    assert f"--set {meant}=" in refusal(f"--set={key}=9", families.get("llama3"), output)


# A family of the user's


def manual_example():
    page = Path(__file__).parents[2] / "docs/architectures.md"
    return page.read_text().split("```textproto\n")[1].split("```")[0]


def test_a_text_file_adds_a_family():
    settings = families.of("arcee", families.LLAMA)
    families.save(settings, Path("hub"))
    assert "arcee" in refusal("hub", "m.gguf")
    Path("mine").mkdir()
    Path("mine/arcee.architecture").write_text(manual_example())
    env = {"ZT_PLUGIN_PATH": "mine"}
    listed = report("plugins", env=env)["architectures"]
    assert {"arcee", "llama"} <= {family["name"] for family in listed}
    ok("hub", "m.gguf", env=env)
    expected = predict(load("hub"))
    assert distance(run_llama("m.gguf")[0], expected) < 0.01
    ok("--plugin", "mine/arcee.architecture", "--for", "transformers", "m.gguf", "back/")
    assert distance(predict(load("back")), expected) < 1e-3


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("tensor { }", "line 2"),
        ('extends: "absent"', "absent"),
        ('settings { name: "hidden_size" value: "hidden_size + 1" }', "depends on itself"),
        ('settings { name: "hidden_size" value: "(1 +" }', "(1 +"),
        ('settings { name: "hidden_size" value: "1 / 0" }', "no count"),
        ('settings { accepts: "' + "each_layer(" * 40 + "1" + ")" * 40 + '" }', "too many steps"),
        ('tensors { transformers: "model.norm.weight" steps { split: "1, 2" } }', "does not fit"),
        ('tensors { transformers: "model.norm.weight" steps { on: 3 add: "1" } }', "not there"),
    ],
)
def test_a_faulty_descriptor_is_refused(text, named):
    head = 'model_types: "llama" class_name: "Llama" architecture: "llama" extends: "llama"\n'
    Path("llama.architecture").write_text(head + text)
    assert named in refusal("--plugin", "llama.architecture", families.get("llama2"), "m.gguf")


def test_the_manual_lists_every_family():
    page = (Path(__file__).parents[2] / "docs/runtimes.md").read_text()
    kinds = {kind for row in report("plugins")["architectures"] for kind in row["model_types"]}
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []
    assert {settings["model_type"] for settings in FAMILIES.values()} <= kinds
