"""A small Transformers folder for each family, with random f32 weights, kept in the cache folder.

Settings differ from the defaults of both sides, so that a key which is lost changes the logits.
"""

import hashlib
import io
import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import models
import sentencepiece
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers, trainers

Settings = dict[str, Any]

VERSION = hashlib.sha256(Path(__file__).read_bytes() + transformers.__version__.encode())
HOME = models.CACHE / "families" / VERSION.hexdigest()[:12]
PIECES = 600
TEXTS = [
    "She'd PAID $1,024.50 for 3 llamas; wouldn't you?",
    "tabs\tand   runs of  spaces\n\n  and lines\r\n",
    "Ünïcödé naïveté, Кириллица, 漢字 and 🦙🦙",
    "f(x)=x**2//y_1+[a,b]",
]
PROSE = [*topics["types"].splitlines(), *topics["specialnames"].splitlines(), *TEXTS * 5]


def byte_level(folder: Path) -> None:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=PIECES,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|begin|>", "<|endoftext|>"],
        show_progress=False,
    )
    tokenizer.train_from_iterator(PROSE, trainer)
    ends = {"bos_token": "<|begin|>", "eos_token": "<|endoftext|>"}
    transformers.TokenizersBackend(tokenizer_object=tokenizer, **ends).save_pretrained(folder)


def from_model_file(folder: Path, name: str, file: str, more: Settings, **training: Any) -> None:
    model = io.BytesIO()
    training |= {"vocab_size": PIECES, "num_threads": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE), model_writer=model, **training
    )
    (folder / file).write_bytes(model.getvalue())
    getattr(transformers, name).from_pretrained(folder, **more).save_pretrained(folder)


def byte_fallback(folder: Path) -> None:
    training: Settings = {"model_type": "bpe", "byte_fallback": True}
    training |= {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    more = {"legacy": True, "add_bos_token": True}
    from_model_file(folder, "LlamaTokenizer", "tokenizer.model", more, **training)


def t5_unigram(folder: Path) -> None:
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    from_model_file(folder, "T5Tokenizer", "spiece.model", {"extra_ids": 0}, **ids)


def roberta_unigram(folder: Path) -> None:
    from_model_file(folder, "XLMRobertaTokenizer", "sentencepiece.bpe.model", {})


def word_piece(folder: Path) -> None:
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trained = tokenizers.BertWordPieceTokenizer()
    trained.train_from_iterator(PROSE, PIECES, special_tokens=specials, show_progress=False)
    transformers.BertTokenizer(trained.get_vocab()).save_pretrained(folder)


TOKENIZERS: dict[str, Callable[[Path], None]] = {
    **dict.fromkeys(["mistral", "mixtral", "gemma", "gemma2", "gemma3_text"], byte_fallback),
    **dict.fromkeys(["bert", "nomic_bert"], word_piece),
    "t5": t5_unigram,
    "xlm-roberta": roberta_unigram,
}


def rope(kind: str = "default", **more: Any) -> Settings:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 300.0, **more}}


def stretched(kind: str, **more: Any) -> Settings:
    return rope(kind, **{"factor": 4.0, "original_max_position_embeddings": 32} | more)


def long_rope(original: int, pairs: int, **more: Any) -> Settings:
    lists = {"short_factor": [1 + i / 4 for i in range(pairs)]}
    lists |= {"long_factor": [2.0 + i for i in range(pairs)]}
    return rope("longrope", **lists, **more) | {"original_max_position_embeddings": original}


def of(model_type: str, *parts: Settings, **more: Any) -> Settings:
    return {"model_type": model_type} | {k: v for p in (*parts, more) for k, v in p.items()}


CORE = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
DENSE = CORE | {"intermediate_size": 160, "max_position_embeddings": 1024}
CLASSIC = DENSE | {"layer_norm_eps": 5e-3}
LLAMA = DENSE | rope() | {"num_key_value_heads": 2, "rms_norm_eps": 5e-3}
TIED, NARROW = {"tie_word_embeddings": True}, {"head_dim": 16}
LOCAL = {"num_local_experts": 3, "num_experts_per_tok": 2}
QWEN = {"num_experts": 12, "num_experts_per_tok": 3, "moe_intermediate_size": 64}
SHARED = QWEN | {"shared_expert_intermediate_size": 96}
ROUTED = {"n_routed_experts": 12, "num_experts_per_tok": 3, "moe_intermediate_size": 64}
ROUTED |= {"n_shared_experts": 3, "first_k_dense_replace": 1}
GROUPS: Settings = {"n_group": 3, "topk_group": 2, "routed_scaling_factor": 1.5}
LATENT: Settings = {"num_key_value_heads": 4, "rms_norm_eps": 1e-6, "kv_lora_rank": 64}
LATENT |= {"q_lora_rank": 32, "qk_nope_head_dim": 32, "qk_rope_head_dim": 8, "v_head_dim": 64}
DELTA = {"num_hidden_layers": 3, "full_attention_interval": 3, "head_dim": 64}
DELTA |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "linear_conv_kernel_dim": 3}
DELTA |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
WINDOW = NARROW | {"query_pre_attn_scalar": 16, "sliding_window": 6}
TWO_ROPES = {
    "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 300.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 30.0},
}
SCALES = {"attention_multiplier": 0.3, "embedding_multiplier": 3.0, "residual_multiplier": 0.7}
SCALES |= {"logits_scaling": 2.0}
T5: Settings = {"d_model": 128, "d_kv": 16, "d_ff": 160, "num_layers": 3, "num_heads": 4}
T5 |= {"num_decoder_layers": 2, "layer_norm_epsilon": 5e-3, "decoder_start_token_id": 0}

FAMILIES = {
    "llama2": of("llama", LLAMA, num_key_value_heads=4),
    "llama3": of("llama", LLAMA, stretched("llama3", low_freq_factor=1.0, high_freq_factor=4.0)),
    "llama4": of(
        "llama4_text",
        LLAMA | LOCAL | NARROW,
        stretched("llama3", low_freq_factor=1.0, high_freq_factor=1.0),
        num_hidden_layers=4,
        interleave_moe_layer_step=2,
        intermediate_size_mlp=96,
    ),
    "mistral": of("mistral", LLAMA, NARROW, sliding_window=None),
    "mixtral": of("mixtral", LLAMA, LOCAL),
    "qwen2": of("qwen2", LLAMA),
    "qwen2-moe": of("qwen2_moe", LLAMA, SHARED),
    "qwen3": of("qwen3", LLAMA, NARROW, TIED),
    "qwen3-moe": of("qwen3_moe", LLAMA, NARROW, QWEN, norm_topk_prob=True),
    "qwen3-next": of("qwen3_next", LLAMA, DELTA, SHARED),
    "qwen3.5": of("qwen3_5_text", LLAMA, DELTA, rope(mrope_section=[3, 3, 2])),
    "gemma": of("gemma", LLAMA, NARROW),
    "gemma2": of("gemma2", LLAMA, WINDOW, attn_logit_softcapping=1.5, final_logit_softcapping=2.5),
    "gemma3": of("gemma3_text", LLAMA, WINDOW, num_hidden_layers=6, rope_parameters=TWO_ROPES),
    "phi2": of("phi", CLASSIC, rope(partial_rotary_factor=0.25)),
    "phi3": of("phi3", LLAMA, long_rope(24, 16)),
    "phi4": of("phi3", LLAMA, TIED, long_rope(512, 8, partial_rotary_factor=0.5)),
    "deepseek2": of("deepseek_v2", LLAMA, LATENT, ROUTED, routed_scaling_factor=1.5),
    "deepseek3": of(
        "deepseek_v3", LLAMA, LATENT, ROUTED, GROUPS, stretched("yarn", mscale=1, mscale_all_dim=1)
    ),
    "glm4": of("glm4", LLAMA, NARROW),
    "glm4-moe": of(
        "glm4_moe", LLAMA, NARROW, ROUTED, GROUPS, use_qk_norm=True, attention_bias=True
    ),
    "gpt-oss": of("gpt_oss", LLAMA, NARROW, LOCAL, stretched("yarn"), sliding_window=6),
    "granite": of("granite", LLAMA, SCALES, TIED),
    "granite-moe": of("granitemoe", LLAMA, SCALES, LOCAL),
    "olmo2": of("olmo2", LLAMA),
    "smollm3": of("smollm3", LLAMA, num_hidden_layers=5),
    "command-r": of("cohere", CLASSIC, rope(), logit_scale=0.5),
    "falcon": of("falcon", CORE, rope(), new_decoder_architecture=True, num_kv_heads=2),
    "starcoder2": of("starcoder2", DENSE, rope(), num_key_value_heads=2, norm_epsilon=5e-3),
    "gpt2": of("gpt2", CORE, n_positions=200, n_inner=160, layer_norm_epsilon=5e-3),
    "gpt-neox": of("gpt_neox", CLASSIC, rope(partial_rotary_factor=0.5)),
    "mamba": of("mamba", hidden_size=128, num_hidden_layers=2, state_size=4, conv_kernel=3),
    "bert": of("bert", CLASSIC),
    "xlm-roberta": of("xlm-roberta", CLASSIC, type_vocab_size=1),
    "nomic-bert": of("nomic_bert", CLASSIC, rope()),
    "t5": of("t5", T5),
    "flan-t5": of("t5", T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
}

# What else the published models of those families have.
VARIATIONS = {
    "linear-rope": of("llama", LLAMA, rope("linear", factor=3.0)),
    "dynamic-rope": of("llama", LLAMA, rope("dynamic", factor=3.0)),
    "yarn": of("qwen2", LLAMA, stretched("yarn")),
    "yarn-with-a-factor": of("llama", LLAMA, stretched("yarn", attention_factor=1.5)),
    "yarn-with-mscale": of("llama", LLAMA, stretched("yarn", mscale=3.0, mscale_all_dim=0.5)),
    "llama3-rope-of-its-own": of(
        "llama", LLAMA, stretched("llama3", low_freq_factor=0.7, high_freq_factor=3.0)
    ),
    "longrope-with-a-factor": of("llama", LLAMA, long_rope(24, 16, attention_factor=1.4)),
    "biases": of("llama", LLAMA, attention_bias=True, mlp_bias=True),
    "padded-vocabulary": of("llama", LLAMA, vocab_size=PIECES + 40),
    "tied-where-llama.cpp-needs-a-head": of("olmo2", LLAMA, TIED),
    "untied-gemma3": of("gemma3_text", FAMILIES["gemma3"], tie_word_embeddings=False),
    "gemma3-of-another-period": of("gemma3_text", FAMILIES["gemma3"], sliding_window_pattern=2),
    "gemma2-27b": of("gemma2", LLAMA, WINDOW, num_hidden_layers=46, query_pre_attn_scalar=32),
    "command-r-plus": of("cohere", CLASSIC, num_hidden_layers=64, use_qk_norm=True),
    "deepseek2-lite": of(
        "deepseek_v2",
        LLAMA | LATENT | ROUTED,
        stretched("yarn", mscale=0.707, mscale_all_dim=0.707),
        q_lora_rank=None,
    ),
    "falcon-7b": of("falcon", CORE),
    "falcon-11b": of("falcon", FAMILIES["falcon"], num_ln_in_parallel_attn=1),
    "sequential-neox": of("gpt_neox", CLASSIC, use_parallel_residual=False),
}


def auto_class(config: Any) -> Any:
    if "bert" in config.model_type:
        return transformers.AutoModel
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


@cache
def tokenizer_folder(make: Callable[[Path], None]) -> Path:
    folder = HOME / make.__name__
    if not (folder / "tokenizer_config.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
    return folder


def save(settings: Settings, folder: Path, **saving: Any) -> None:
    shutil.copytree(tokenizer_folder(TOKENIZERS.get(settings["model_type"], byte_level)), folder)
    tokenizer = transformers.TokenizersBackend.from_pretrained(folder)
    ids = {f"{n}_token_id": getattr(tokenizer, f"{n}_token_id") for n in ("bos", "eos", "pad")}
    copy = json.loads(json.dumps(settings))  # Transformers changes the objects that it is given
    config = transformers.AutoConfig.for_model(**ids | {"vocab_size": len(tokenizer)} | copy)
    torch.manual_seed(7)
    model = auto_class(config).from_config(config)
    if config.is_encoder_decoder and settings.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    # As initialized, attention is flat and every norm is one, which would hide most mistakes.
    for name, values in model.state_dict().items():
        if values.ndim == 1 or name.endswith(("A_log", "norm.weight")):
            values += torch.randn_like(values) / 4
        else:
            values.normal_(std=values.shape[-1] ** -0.5)
    model.save_pretrained(folder, **saving)


def get(name: str) -> Path:
    folder = HOME / name
    if not folder.exists():
        partial = HOME / f"partial-{name}"
        shutil.rmtree(partial, ignore_errors=True)
        save((FAMILIES | VARIATIONS)[name], partial)
        partial.rename(folder)
    return folder
