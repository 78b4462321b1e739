"""--lora against PEFT's merge_and_unload, and --apply average against PyTorch."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers
from command import BINARY, cat, digests, execute, ok, refused, tensors
from safetensors.torch import load_file, save_file

pytestmark = pytest.mark.filterwarnings("ignore:::peft")

BASE = "base/model.safetensors"
ADAPTER = "adapter/adapter_model.safetensors"
MERGE = ("--lora", "adapter", "base", "out/")
QUERY = "model.layers.0.self_attn.q_proj"
WRAPPED_QUERY = "base_model.model." + QUERY


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def llama(kind=transformers.LlamaForCausalLM, **settings):
    """Its sizes are no multiples of a vector, or of a block of rows."""
    sizes = {"hidden_size": 40, "intermediate_size": 75, "vocab_size": 101, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    return kind(transformers.LlamaConfig(**sizes | heads | settings))


def gpt2(kind=transformers.GPT2LMHeadModel, **settings):
    sizes = {"n_embd": 24, "n_layer": 2, "n_head": 2, "n_positions": 16, "vocab_size": 51}
    return kind(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, **settings))


def train(model, **settings):
    """Writes adapter/, and gives the model with it."""
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 6} | settings))
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter += torch.randn_like(parameter) / 8
    adapted.save_pretrained("adapter")
    return adapted


def prepare(model, vocabulary=None, **settings):
    """Writes base/ and adapter/, and gives PEFT's merge of those files."""
    model.save_pretrained("base")
    fresh = type(model).from_pretrained("base")
    model = type(model).from_pretrained("base")
    if vocabulary:
        for each in (model, fresh):
            each.resize_token_embeddings(vocabulary, mean_resizing=False)
    train(model, **settings)
    return peft.PeftModel.from_pretrained(fresh, "adapter").merge_and_unload()


def assert_loads_as(expected, folder="out", **tolerances):
    found, notes = type(expected).from_pretrained(folder, output_loading_info=True)
    assert not notes["missing_keys"] and not notes["unexpected_keys"]
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), **tolerances)
    assert found.config.tie_word_embeddings == expected.config.tie_word_embeddings


def edit_json(path, without=(), **changes):
    content = json.loads(Path(path).read_text()) | changes
    Path(path).write_text(json.dumps({k: v for k, v in content.items() if k not in without}))


def edit_tensors(path, changes):
    """None removes a tensor."""
    edited = {name: t.clone() for name, t in (load_file(path) | changes).items() if t is not None}
    save_file(edited, path, {"format": "pt"})


def refusal(*args):
    return refused(*(args or MERGE))["message"]


def misuse(*args):
    return execute(BINARY, *args).expect(2).stderr


EVERYTHING = {"target_modules": "all-linear"}
EMBEDDINGS = {"target_modules": ["embed_tokens", "lm_head"]}
FEATURES = {
    "plain": {},
    "rslora": EVERYTHING | {"use_rslora": True, "r": 7},
    "dora": EVERYTHING | {"use_dora": True},
    "patterns": EVERYTHING
    | {
        "rank_pattern": {"v_proj": 8, r"^model\.layers\.1\..*up_proj": 2, "proj": 3},
        "alpha_pattern": {"1.self_attn.q_proj": 1.5, "[qk]_proj": 20, "^layers.*": 9},
    },
    "embeddings": EMBEDDINGS,
    "dora-embeddings": EMBEDDINGS | {"use_dora": True},
    "all-biases": {"bias": "all"},
    "own-biases": {"bias": "lora_only"},
    "lora-bias": {"lora_bias": True, "bias": "lora_only"},
    "saved-modules": {"modules_to_save": ["lm_head", "norm", "o_proj"], "bias": "all"},
    "regex-targets": {"target_modules": r".*\.1\.mlp\..*_proj", "exclude_modules": ["up_proj"]},
    "some-layers": {"layers_to_transform": [1]},
    "named-layers": {"layers_to_transform": 0, "layers_pattern": "layers"},
    "training-only": {"lora_dropout": 0.1, "init_lora_weights": "gaussian"},
    "orthogonal": {"init_lora_weights": "orthogonal", "task_type": "CAUSAL_LM"},
    "mica": {"init_lora_weights": "mica"},
    "nora": {"init_lora_weights": "nora"},
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_merge_equals_pefts(feature):
    expected = prepare(llama(attention_bias=True), **FEATURES[feature])
    ok(*MERGE)
    assert_loads_as(expected)
    assert digests("out")["config.json"] == digests("base")["config.json"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_base_keeps_its_type(dtype):
    expected = prepare(llama().to(dtype), modules_to_save=["norm"], **EVERYTHING)
    edit_tensors(ADAPTER, {name: values.float() for name, values in load_file(ADAPTER).items()})
    ok(*MERGE)
    assert {values.dtype for values in load_file("out/model.safetensors").values()} == {dtype}
    assert_loads_as(expected, rtol=torch.finfo(dtype).eps, atol=1e-7)


def test_a_saved_base_layer_replaces_the_bases():
    prepare(llama(), **EMBEDDINGS)
    name = "base_model.model.model.embed_tokens.base_layer.weight"
    edit_tensors(ADAPTER, {name: load_file(ADAPTER)[name] + 1})
    base = transformers.LlamaForCausalLM.from_pretrained("base")
    ok(*MERGE)
    assert_loads_as(peft.PeftModel.from_pretrained(base, "adapter").merge_and_unload())


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, EMBEDDINGS, {"modules_to_save": ["embed_tokens", "lm_head"]}], ids=str
)
def test_a_resized_vocabulary(settings, tied):
    expected = prepare(llama(tie_word_embeddings=tied), vocabulary=107, **settings)
    assert "tokenizer" in ok(*MERGE).stderr
    assert_loads_as(expected)


def test_a_vocabulary_that_is_half_resized_is_refused():
    prepare(llama(), vocabulary=107, target_modules=["embed_tokens"])
    assert "'lm_head.weight'" in refusal()


@pytest.mark.parametrize("stores_head", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["lm_head"]},
        EMBEDDINGS,
        EMBEDDINGS | {"use_dora": True},
        {"modules_to_save": ["lm_head"]},
        {"modules_to_save": ["embed_tokens"]},
        {"modules_to_save": ["embed_tokens"], "target_modules": ["lm_head"]},
        {"modules_to_save": ["lm_head"], "ensure_weight_tying": True},
    ],
    ids=str,
)
def test_tied_embeddings(settings, stores_head):
    expected = prepare(llama(tie_word_embeddings=True), **settings)
    if stores_head:
        edit_tensors(BASE, {"lm_head.weight": load_file(BASE)["model.embed_tokens.weight"]})
    warned = "also the output head" in ok(*MERGE).stderr
    assert warned == ("modules_to_save" not in settings)
    assert_loads_as(expected)


def test_a_tied_update_that_peft_adds_twice_is_refused():
    model = llama(tie_word_embeddings=True)
    prepare(model, target_modules=["embed_tokens"], ensure_weight_tying=True)
    assert "ensure_weight_tying" in refusal()


def test_a_config_that_leaves_tying_open_is_refused():
    prepare(llama(), **EMBEDDINGS)
    edit_json("base/config.json", without=["tie_word_embeddings"])
    assert "tie_word_embeddings" in refusal()


def test_untying_a_head_of_unknown_name_is_refused():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 30}
    model = transformers.BertForMaskedLM(transformers.BertConfig(**sizes, intermediate_size=20))
    prepare(model, modules_to_save=["word_embeddings"])
    assert "head's name" in refusal()


def test_untying_an_encoder_and_decoder_is_refused():
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 20, "num_layers": 1, "vocab_size": 30}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes))
    prepare(model, modules_to_save=["lm_head"])
    assert "encoder and decoder" in refusal()


def test_untying_without_a_config_warns():
    prepare(llama(tie_word_embeddings=True), modules_to_save=["lm_head"])
    save_file(load_file(BASE), "alone.safetensors")
    assert "tie_word_embeddings" in ok("--lora", "adapter", "alone.safetensors", "out.zt").stderr
    assert "lm_head.weight" in tensors("out.zt")


@pytest.mark.parametrize(
    "settings",
    [
        EVERYTHING,
        EVERYTHING | {"use_dora": True},
        {"target_modules": ["attn.c_proj", "lm_head"]},  # saved with fan_in_fan_out false
        {"target_modules": ["wte", "wpe"]},
        {"modules_to_save": ["lm_head"], "bias": "all"},
    ],
    ids=str,
)
def test_gpt2_as_it_is_published(settings):
    """Its weights are transposed, its names have no prefix, and its config is silent on tying."""
    expected = prepare(gpt2(), **settings)
    save_file({k.removeprefix("transformer."): v for k, v in load_file(BASE).items()}, BASE)
    edit_json("base/config.json", without=["tie_word_embeddings"])
    ok(*MERGE)
    assert_loads_as(expected)


@pytest.mark.parametrize("bias", [False, True])
def test_fan_in_fan_out_does_not_transpose_a_linear_layer(bias):
    expected = prepare(llama(attention_bias=bias))
    edit_json("adapter/adapter_config.json", fan_in_fan_out=True)
    ok(*MERGE)
    assert_loads_as(expected)


def test_an_adapter_of_the_model_without_its_head():
    model = llama()
    model.save_pretrained("base")
    train(model.model, modules_to_save=["norm"]).merge_and_unload()
    ok(*MERGE)
    assert_loads_as(model)


def test_an_adapter_that_fits_two_towers_is_refused():
    train(llama(transformers.LlamaModel))
    body = llama(transformers.LlamaModel).state_dict()
    both = {f"{tower}.{k}": v.clone() for tower in ("text", "vision") for k, v in body.items()}
    save_file(both, "both.safetensors")
    message = refusal("--lora", "adapter", "both.safetensors", "out.zt")
    assert "'text.layers" in message and "'vision.layers" in message


@pytest.mark.parametrize("settings", [{}, {"use_dora": True}, {"lora_bias": True}], ids=str)
def test_convolutions(settings):
    layers = [torch.nn.Conv1d(3, 5, 3), torch.nn.Conv2d(4, 6, (3, 2)), torch.nn.Conv2d(5, 5, 1)]
    model = torch.nn.Sequential(*layers, torch.nn.Conv3d(2, 3, 2))
    save_file(model.state_dict(), "base.safetensors")
    expected = train(model, target_modules=list("0123"), **settings).merge_and_unload()
    ok("--lora", "adapter", "base.safetensors", "out.safetensors")
    torch.testing.assert_close(load_file("out.safetensors"), dict(expected.state_dict()))


@pytest.mark.parametrize("use_dora", [False, True])
def test_scale_multiplies_alpha(use_dora):
    prepare(llama(), use_dora=use_dora)
    ok("--lora", "adapter,scale=-0.5", "base", "out/")
    edit_json("adapter/adapter_config.json", lora_alpha=-3)
    base = transformers.LlamaForCausalLM.from_pretrained("base")
    assert_loads_as(peft.PeftModel.from_pretrained(base, "adapter").merge_and_unload())


def test_an_adapter_in_other_formats():
    expected = prepare(llama())
    ok("--encode", "planes", "adapter", "adapter.zt")
    ok("--apply", "lora,adapter=adapter.zt", "base", "out/")
    assert_loads_as(expected)
    torch.save(load_file(ADAPTER), "adapter/adapter_model.bin")
    Path(ADAPTER).unlink()
    ok("--lora", "adapter", "base", "again/")
    assert digests("again") == digests("out")


@pytest.mark.parametrize("use_dora", [False, True])
def test_threads_change_no_bit(use_dora):
    model = llama(hidden_size=328, vocab_size=9001, num_hidden_layers=1)
    expected = prepare(model, use_dora=use_dora, r=19, **EMBEDDINGS)
    for threads in (1, 5):
        ok("--threads", threads, "--lora", "adapter", "base", f"out{threads}/")
    assert digests("out1") == digests("out5")
    assert_loads_as(expected, "out1")
    name = "lm_head.weight"
    assert cat("--lora", "adapter", "base", name) == cat("out1", name)


def test_a_listing_shows_the_result():
    prepare(llama(), vocabulary=107)
    assert tensors("--lora", "adapter", "base")["lm_head.weight"]["shape"] == [107, 40]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"peft_type": "IA3"}, "IA3"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa_niter_4"),
        ({"init_lora_weights": "olora"}, "olora"),
        ({"init_lora_weights": "loftq"}, "loftq"),
        ({"trainable_token_indices": [0]}, "trainable_token_indices"),
        ({"target_parameters": ["experts.down_proj"]}, "target_parameters"),
        ({"layer_replication": [[0, 2], [1, 2]]}, "layer_replication"),
        ({"alora_invocation_tokens": [5]}, "alora_invocation_tokens"),
        ({"use_qalora": True}, "use_qalora"),
        ({"a_future_setting": 0}, "a_future_setting"),
        ({"r": 8}, "rank_pattern"),
        ({"lora_alpha": "6"}, "lora_alpha"),
        ({"lora_alpha": 1e300}, "lora_alpha"),
        ({"alpha_pattern": {"q_proj(": 1}}, "q_proj("),
        ({"rank_pattern": ["q_proj"]}, "rank_pattern"),
        ({"use_dora": True}, "lora_magnitude_vector"),
        ({"lora_bias": True}, "lora_B.bias"),
        ({"target_modules": ["v_proj"]}, QUERY),
        ({"exclude_modules": ".*q_proj"}, QUERY),
        ({"layers_to_transform": [1]}, QUERY),
    ],
    ids=str,
)
def test_a_setting_that_we_cannot_honour_is_refused(changes, named):
    prepare(llama())
    edit_json("adapter/adapter_config.json", **changes)
    assert named in refusal()


def test_an_unknown_setting_that_is_off_is_accepted():
    expected = prepare(llama())
    edit_json("adapter/adapter_config.json", a=None, b=False, c=[], d={})
    ok(*MERGE)
    assert_loads_as(expected)


@pytest.mark.parametrize(
    ("name", "values", "named"),
    [
        (WRAPPED_QUERY + ".lora_E", torch.ones(4), "lora_E"),
        (WRAPPED_QUERY + ".lora_magnitude_vector", torch.ones(40), "use_dora"),
        (WRAPPED_QUERY + ".lora_B.bias", torch.ones(40), "lora_bias"),
        (WRAPPED_QUERY + ".lora_B.weight", None, "lora_B"),
        (WRAPPED_QUERY + ".lora_B.weight", torch.ones(40, 5), "[40, 5]"),
        ("base_model.model.score.weight", torch.ones(2, 40), "score.weight"),
        ("base_model.model.model.norm.weight", torch.ones(41), "[41]"),
    ],
)
def test_a_tensor_that_does_not_fit_is_refused(name, values, named):
    prepare(llama())
    edit_tensors(ADAPTER, {name: values})
    assert named in refusal()


def test_a_lora_bias_needs_a_bias():
    model = llama()
    model.save_pretrained("base")
    train(model, lora_bias=True)
    assert QUERY + ".bias" in refusal()


def test_the_adapter_of_another_model_is_refused():
    train(llama())
    llama(hidden_size=48).save_pretrained("base")
    assert QUERY in refusal() and "another model" in refusal()
    llama(num_hidden_layers=1).save_pretrained("base")
    assert "model.layers.1." in refusal()


def test_an_adapter_needs_its_config_and_its_tensors():
    prepare(llama())
    assert "folder" in refusal("--lora", ADAPTER, "base", "out/")
    save_file({}, ADAPTER)
    assert "empty" in refusal()
    Path("adapter/adapter_config.json").write_text("{")
    assert "adapter_config.json" in refusal()


@pytest.mark.parametrize(
    "changes",
    [
        {"weight": torch.ones(40, 40).to(torch.float8_e4m3fn)},
        {"weight": torch.ones(800, 1, dtype=torch.uint8), "weight.absmax": torch.ones(25)},
        {"weight": None, "qweight": torch.ones(5, 40, dtype=torch.int32)},
    ],
    ids=["fp8", "bitsandbytes", "gptq"],
)
def test_codes_that_cannot_be_lifted_are_refused(changes):
    prepare(llama())
    edit_tensors(BASE, {f"{QUERY}.{leaf}": values for leaf, values in changes.items()})
    assert QUERY in refusal() and "quantized" in refusal()


def test_quantizing_follows_a_merge_and_cannot_precede_it():
    prepare(llama(hidden_size=64))
    quantize = ("--quantize", "*q_proj.weight=q8_0")
    ok(*quantize, "base", "base.zt")
    assert "q8_0" in refusal("--lora", "adapter", "base.zt", "out.zt")
    ok(*MERGE)
    ok(*quantize, "out", "two-steps.zt")
    ok(*quantize, "--lora", "adapter", "base", "one-step.zt")
    ok("diff", "one-step.zt", "two-steps.zt")


def test_an_f64_weight_is_not_narrowed():
    prepare(llama().double())
    assert "f64" in refusal()


def test_wrong_calls_of_lora():
    prepare(llama())
    assert "adapter" in misuse("--apply", "lora", "base", "out/")
    assert "scale" in misuse("--lora", "adapter,scale=inf", "base", "out/")


def checkpoint(**changes):
    state = {"w": torch.randn(300, 1001), "half": torch.randn(7).bfloat16(), "none": torch.ones(0)}
    return state | {"step": torch.tensor(3), "mask": torch.tensor([True, False])} | changes


def average(*models, options=""):
    """Saves the models, and gives the arguments that average them into out.safetensors."""
    for index, model in enumerate(models):
        save_file(model, f"{index}.safetensors")
    others = "".join(f",with={index}.safetensors" for index in range(1, len(models)))
    return "--apply", f"average{others}{options}", "0.safetensors", "out.safetensors"


def test_a_weighted_average_across_formats_and_types():
    a, b, c = checkpoint(), checkpoint(half=torch.randn(7)), checkpoint()
    average(a, b, c)
    torch.save(b, "b.pt")
    ok("2.safetensors", "c.zt")
    ok("--apply", "average,with=b.pt,with=c.zt,weights=5:0.5:2.5", "0.safetensors", "m.safetensors")
    means = {k: (10 * a[k].float() + b[k] + 5 * c[k].float()) / 16 for k in ("w", "half")}
    expected = a | {name: mean.to(a[name].dtype) for name, mean in means.items()}
    torch.testing.assert_close(load_file("m.safetensors"), expected)


def test_equal_weights_and_threads():
    models = [checkpoint() for _ in range(3)]
    ok("--threads", 1, *average(*models))
    expected = torch.stack([model["w"] for model in models]).mean(0)
    torch.testing.assert_close(load_file("out.safetensors")["w"], expected)
    shutil.move("out.safetensors", "first.safetensors")
    ok("--threads", 5, *average(*models))
    assert digests(".")["first.safetensors"] == digests(".")["out.safetensors"]


def test_values_that_all_models_share_stay_exact():
    model = checkpoint(limits=torch.tensor([-torch.inf, torch.finfo().min, 0.1]))
    ok(*average(model, model, model))
    torch.testing.assert_close(load_file("out.safetensors"), model, rtol=0, atol=0)


def test_a_weight_of_zero_leaves_a_model_out():
    good = checkpoint()
    ok(*average(checkpoint(w=torch.full((300, 1001), torch.nan)), good, options=",weights=0:1"))
    torch.testing.assert_close(load_file("out.safetensors"), good, rtol=0, atol=0)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("extra", torch.ones(1), "lacks"),
        ("w", torch.ones(1001, 300), "[1001, 300]"),
        ("step", torch.tensor(4), "differ"),
        ("step", torch.tensor(3.0), "f32"),
        ("step", torch.tensor(3, dtype=torch.int32), "i32"),
        ("half", torch.ones(7).to(torch.float8_e5m2), "quantized"),
    ],
)
def test_models_that_cannot_be_averaged_are_refused(name, values, reason, first):
    models = [checkpoint(), checkpoint(**{name: values})]
    message = refusal(*average(*(reversed(models) if first else models)))
    assert f"'{name}'" in message and reason in message


def test_a_quantized_model_is_not_averaged():
    save_file({"w": torch.randn(4, 32)}, "a.safetensors")
    ok("--quantize", "w=q8_0", "a.safetensors", "b.zt")
    assert "q8_0" in refusal("--apply", "average,with=b.zt", "a.safetensors", "out.zt")


@pytest.mark.parametrize("weights", ["1", "1:1:1", "1:", "1:x", "1:-1", "0:0", "1:nan", "1:inf"])
def test_wrong_weights_are_refused(weights):
    assert "weights" in misuse(*average(checkpoint(), checkpoint(), options=f",weights={weights}"))


def test_an_average_needs_another_model():
    assert "'with'" in misuse(*average(checkpoint()))
