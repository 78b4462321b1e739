"""llama.cpp gives a text the ids that Transformers does, and so does the folder that comes back.

Each tokenizer is put beside the smallest Llama, since only the tokenizer is under test.
"""

import ctypes as c
import io
import json
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import models
import numpy as np
import pytest
import sentencepiece
from command import ok, refused
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, processors, trainers
from tokenizers import pre_tokenizers as cut
from tokenizers.models import BPE
from transformers import AutoTokenizer, LlamaTokenizer

TEXTS = [
    "Don't SHOUT: we'RE sure O'Neil's wholeword isn't a HTTPServer or an iPhone...",
    "Pay 1000000.25 by 31/12/1999, at 8:05; part 42b7 of 123456 (see ref. 0099).",
    "東京タワーは333メートル、北京很大。ありがとう！",
    "Crème brûlée 🍮🍮, Größe, Ελληνικά, привет — ✓ “quoted”",
    "a  b   c     d\te\t\tf  9 ends",
    "if (x) {\n    return a+b<=c|d;\r\n}\n\n\n# a/b/\n/c $HOME _x \n y\n",
    "z",
]
WIDTH = 8


# Running llama.cpp


class ModelParams(c.Structure):
    _fields_ = (("before", c.c_uint64 * 8), ("vocab_only", c.c_bool), ("after", c.c_bool * 7))


@c.CFUNCTYPE(None, c.c_int, c.c_char_p, c.c_void_p)
def log_errors(level, text, _):
    if level == 4:
        print(text.decode(errors="replace"), end="")


@cache
def libllama():
    llama = c.CDLL(str(models.LLAMA / "lib/libllama.so"))
    llama.llama_model_default_params.restype = ModelParams
    llama.llama_model_load_from_file.restype = c.c_void_p
    llama.llama_model_get_vocab.restype = c.c_void_p
    llama.llama_log_set(log_errors, None)
    return llama


class Vocab:
    def __init__(self, handle):
        self.handle = c.c_void_p(handle)

    def encode(self, text):
        data, ids = text.encode(), (c.c_int32 * 4096)()
        return ids[: libllama().llama_tokenize(self.handle, data, len(data), ids, 4096, 1, 1)]

    def piece(self, token):
        out = c.create_string_buffer(256)
        length = libllama().llama_token_to_piece(self.handle, token, out, 256, 0, 1)
        return out.raw[:length].decode()

    def ends(self):
        tokens = range(libllama().llama_vocab_n_tokens(self.handle))
        return {i for i in tokens if libllama().llama_vocab_is_eog(self.handle, i) & 1}


@contextmanager
def llama_vocab(path="m.gguf"):
    params = libllama().llama_model_default_params()
    params.vocab_only = True
    model = c.c_void_p(libllama().llama_model_load_from_file(path.encode(), params))
    assert model, "llama.cpp cannot load the model"
    try:
        yield Vocab(libllama().llama_model_get_vocab(model))
    finally:
        libllama().llama_model_free(model)


# Folders


def write_json(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value, ensure_ascii=False))


def read_json(path):
    return json.loads(Path(path).read_text())


def edit_json(path, change):
    content = read_json(path)
    change(content)
    write_json(path, content)


def add_model(rows, **config):
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "vocab_size": rows}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 1, "tie_word_embeddings": True}
    kind = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
    write_json("hub/config.json", kind | sizes | config)
    shapes = {"embed_tokens": (rows, WIDTH), "norm": (WIDTH,)}
    for name in models.LAYER_NAMES:
        shapes[f"layers.0.{name}"] = (WIDTH,) if "norm" in name else (WIDTH, WIDTH)
    weights = {f"model.{name}.weight": np.ones(shape, np.float16) for name, shape in shapes.items()}
    save_file(weights, "hub/model.safetensors", {"format": "pt"})


def save(tokenizer, spare_rows=0, **settings):
    write_json("hub/tokenizer_config.json", {"tokenizer_class": "TokenizersBackend"} | settings)
    tokenizer.save("hub/tokenizer.json")
    add_model(tokenizer.get_vocab_size() + spare_rows)
    return tokenizer


def convert(runtime="llama.cpp"):
    """Gives the warnings."""
    return ok("--no-sync", "--force", "--for", runtime, "hub", "m.gguf").stderr


def come_back():
    ok("--no-sync", "--for", "transformers", "m.gguf", "back/")
    return AutoTokenizer.from_pretrained("back")


def refusal():
    return refused("--for", "llama.cpp", "hub", "m.gguf")["message"]


def key(name):
    return ok("info", "m.gguf", "--key", name).text.rstrip("\n")


def assert_same_ids(reference, texts=TEXTS):
    """`reference` is a tokenizer of the library, or of Transformers. Gives the one that is back."""
    expected = [getattr(ids := reference.encode(text), "ids", ids) for text in texts]
    convert()
    with llama_vocab() as vocab:
        assert [vocab.encode(text) for text in texts] == expected
    back = come_back()
    assert [back.encode(text) for text in texts] == expected
    return back


# Byte-level BPE. The patterns are those of the published tokenizers.

ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
GPT4 = ENDINGS + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN = GPT4.replace("{1,3}", "")
QWEN35 = ENDINGS + "|" + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES
GPT4O = f"{LEAD}{UPPER}*{LOWER}+{ENDINGS}?|{LEAD}{UPPER}+{LOWER}*{ENDINGS}?|"
GPT4O += r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES
TEKKEN = GPT4O.replace(ENDINGS + "?", "").replace("{1,3}", "")
SEED = ENDINGS + "|[^\r\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\r\n]+" + SPACES
LING = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*"
LING += r"|\s*[\r\n]|\s+(?!\S)|\s+"
BLOOM = " ?[^(\\s|[.,!?…。，、।۔،])]+"
DEEPSEEK3 = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?"
    "[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
)
CODER = ("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+")
DIGITS = cut.Digits(individual_digits=True)
WORDS = cut.ByteLevel(add_prefix_space=False)
BYTES = cut.ByteLevel(add_prefix_space=False, use_regex=False)


@cache
def crossing_merges():
    """Learned from stretches that cross the borders of words, so a wrong split changes the ids."""
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = BYTES
    stretches = [text[i : i + 5] for text in TEXTS for i in range(len(text))]
    tokenizer.train_from_iterator(stretches, trainers.BpeTrainer(show_progress=False))
    return [tuple(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]]


def byte_level(*steps, nfc=False, ignore_merges=False, whole_word=True, keep=lambda piece: True):
    """With `whole_word` it has a token that no merge makes."""
    merges = [pair for pair in crossing_merges() if keep("".join(pair))]
    pieces = [*sorted(cut.ByteLevel.alphabet()), *("".join(pair) for pair in merges)]
    pieces += ["Ġwholeword"] * whole_word
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(BPE(vocab, merges, ignore_merges=ignore_merges))
    splits = [cut.Split(Regex(s), "isolated") if isinstance(s, str) else s for s in steps]
    tokenizer.pre_tokenizer = cut.Sequence(splits or [WORDS])
    if nfc:
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<start>", "<stop>"])
    return tokenizer


def save_byte_level(*steps, **more):
    return save(byte_level(*steps, **more), bos_token="<start>", eos_token="<stop>")


def falcon_keeps(piece):
    """llama.cpp's pattern leaves out the step on runs of digits, which these tokens would show."""
    after_space = any(f"Ġ{digit}" in piece for digit in range(10))
    return not after_space and not set(piece) & set("¹²³¼½¾")


@pytest.mark.parametrize(
    ("name", "steps", "more"),
    [
        ("gpt-2", [WORDS], {}),
        ("gpt-2", [GPT2, BYTES], {}),
        ("olmo", [WORDS], {"nfc": True}),
        ("smollm", [DIGITS, WORDS], {}),
        ("command-r", [r"\p{N}", WORDS], {"nfc": True}),
        (
            "falcon",
            [cut.Punctuation("contiguous"), WORDS, cut.Digits(), "[0-9][0-9][0-9]"],
            {"keep": falcon_keeps},
        ),
        ("llama-bpe", [GPT4, BYTES], {"ignore_merges": True}),
        ("dbrx", [cut.Split(Regex(GPT4), "removed", invert=True), BYTES], {}),
        ("qwen2", [QWEN, BYTES], {"nfc": True}),
        ("stablelm2", [QWEN, BYTES], {}),
        ("qwen35", [QWEN35, BYTES], {"nfc": True}),
        ("gpt-4o", [GPT4O, BYTES], {}),
        ("gpt-4o", [GPT4O, BYTES], {"ignore_merges": True, "whole_word": False}),
        ("tekken", [TEKKEN, BYTES], {"ignore_merges": True}),
        ("deepseek-v3", [*DEEPSEEK3, BYTES], {}),
        ("deepseek-coder", [*CODER, DIGITS, BYTES], {}),
        ("seed-coder", [SEED, BYTES], {"nfc": True}),
        ("bailingmoe", [LING, BYTES], {"nfc": True}),
        ("bloom", [BLOOM, BYTES], {}),
        ("viking", [BLOOM, DIGITS, BYTES], {}),
    ],
)
def test_the_pre_tokenizer_follows_from_the_structure(name, steps, more):
    back = assert_same_ids(save_byte_level(*steps, **more), [*TEXTS, "a<stop> b<start><stop>"])
    assert key("tokenizer.ggml.pre") == name
    assert [back.decode(back.encode(text)) for text in TEXTS] == TEXTS
    assert (back.encode("e\u0301") == back.encode("é")) == more.get("nfc", False)


@pytest.mark.parametrize("name", ["deepseek-llm", "default", "glm4", "starcoder", "llama4"])
def test_a_forced_pre_tokenizer_comes_back_as_llama_cpp_runs_it(name):
    save_byte_level(r"\d{7}", BYTES)
    assert "pre=" in refusal()
    convert(f"llama.cpp,pre={name}")
    assert key("tokenizer.ggml.pre") == name
    back = come_back()
    with llama_vocab() as vocab:
        assert [back.encode(text) for text in TEXTS] == [vocab.encode(text) for text in TEXTS]


def test_deepseek_v2_s_pre_tokenizer_is_known_with_single_digits():
    save_byte_level()
    convert("llama.cpp,pre=deepseek-llm")
    steps = json.loads(come_back().backend_tokenizer.to_str())["pre_tokenizer"]
    steps["pretokenizers"][-2].update(individual_digits=True)
    edit_json("hub/tokenizer.json", lambda t: t.update(pre_tokenizer=steps))
    convert()
    assert key("tokenizer.ggml.pre") == "deepseek-llm"


def test_a_pre_tokenizer_that_is_not_known_does_not_come_back():
    save_byte_level()
    assert "culprit" in convert("llama.cpp,pre=culprit")
    assert "culprit" in refused("--for", "transformers", "m.gguf", "back/")["message"]


def test_added_tokens_and_spare_rows():
    tokenizer = byte_level()
    tokenizer.add_tokens(["<think>", "   ", AddedToken("naïve word", normalized=False)])
    save(tokenizer, spare_rows=5, eos_token="<stop>")
    back = assert_same_ids(tokenizer, [*TEXTS, "a<think>   b naïve words<stop>"])
    types = gguf.GGUFReader("m.gguf").fields["tokenizer.ggml.token_type"].contents()
    assert types[-11:] == [1, 3, 3, 4, 4, 4, 5, 5, 5, 5, 5]
    assert back.get_vocab() == tokenizer.get_vocab()
    assert back.decode(back.encode("<think><stop>"), skip_special_tokens=True) == "<think>"


def test_an_added_token_without_a_row_is_left_out_with_a_warning():
    tokenizer = byte_level()
    tokenizer.add_special_tokens(["<image>"])
    save(tokenizer, spare_rows=-1, eos_token="<stop>")
    assert "<image>" in convert()


@pytest.mark.parametrize("template", ["$A", "<start> $A", "$A <stop>", "<stop> $A <start>"])
def test_the_post_processor_decides_what_surrounds_a_text(template):
    tokenizer = byte_level(GPT4, BYTES, ignore_merges=True)
    specials = [(text, tokenizer.token_to_id(text)) for text in ("<start>", "<stop>")]
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=specials)
    save(tokenizer, bos_token="<start>", eos_token="<stop>", add_bos_token=template == "$A")
    assert_same_ids(tokenizer)


def with_end_tokens(*texts):
    tokenizer = byte_level()
    tokenizer.add_special_tokens(list(texts))
    save(tokenizer, eos_token="<stop>")
    ids = [tokenizer.token_to_id(text) for text in ("<stop>", *texts)]
    write_json("hub/generation_config.json", {"eos_token_id": ids})
    return ids


def test_several_end_tokens():
    ids = with_end_tokens("<|im_end|>", "<user>", "<tool>")
    edit_json("hub/tokenizer_config.json", lambda s: s.update(chat_template="{{ x }}<|im_end|>"))
    convert()
    with llama_vocab() as vocab:
        assert vocab.ends() == set(ids)
    assert come_back().eos_token == "<stop>"
    assert sorted(read_json("back/generation_config.json")["eos_token_id"]) == ids


def test_more_end_tokens_than_llama_cpp_has_places_for_are_refused():
    with_end_tokens("<user>", "<tool>", "<culprit>")
    assert "<culprit>" in refusal()


@pytest.mark.parametrize("place", ["jinja", "config", "json"])
def test_chat_templates(place):
    save_byte_level()
    templates = {"default": "{{ messages }} é\n", "tool_use": "{{ tools }}"}
    listed = [{"name": name, "template": text} for name, text in templates.items()]
    if place == "jinja":
        edit_json("hub/tokenizer_config.json", lambda s: s.update(chat_template="stale"))
        Path("hub/chat_template.jinja").write_text(templates["default"])
        Path("hub/additional_chat_templates").mkdir()
        Path("hub/additional_chat_templates/tool_use.jinja").write_text(templates["tool_use"])
    elif place == "config":
        edit_json("hub/tokenizer_config.json", lambda s: s.update(chat_template=listed))
    else:
        write_json("hub/chat_template.json", {"chat_template": listed})
    convert()
    fields = gguf.GGUFReader("m.gguf").fields
    assert fields["tokenizer.chat_template"].contents() == templates["default"]
    assert fields["tokenizer.chat_template.tool_use"].contents() == templates["tool_use"]
    assert fields["tokenizer.chat_templates"].contents() == ["tool_use"]
    assert come_back().chat_template == templates


# SentencePiece


@cache
def trained_model(**changes):
    prose = [line for _, text in sorted(topics.items()) for line in text.splitlines()][:1500]
    settings = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    settings |= {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose + TEXTS[:2] * 10),
        model_writer=model,
        vocab_size=800,
        num_threads=1,
        minloglevel=2,
        **settings | changes,
    )
    return model.getvalue()


def save_model_file(**changes):
    add_model(810)
    Path("hub/tokenizer.model").write_bytes(trained_model(**changes))
    return sentencepiece.SentencePieceProcessor("hub/tokenizer.model", add_bos=True)


def llama_tokenizer(**settings):
    """The tokenizer.json that Transformers derives from the model file, which is then removed."""
    save_model_file()
    made = LlamaTokenizer.from_pretrained("hub", legacy=True, add_bos_token=True, **settings)
    Path("hub/tokenizer.model").unlink()
    return made.backend_tokenizer


@pytest.mark.parametrize(
    "changes",
    [{}, {"add_dummy_prefix": False, "user_defined_symbols": ("▁▁", "▁▁▁", "\n\n", "<b>")}],
    ids=["llama", "gemma"],
)
def test_a_sentencepiece_model_file(changes):
    texts = [*TEXTS, " after a space <b>"]
    back = assert_same_ids(save_model_file(**changes), texts)
    assert [back.decode(back.encode(text)[1:]) for text in texts] == texts
    with llama_vocab() as vocab:
        assert "".join(map(vocab.piece, vocab.encode("a   b")[1:])).lstrip() == "a   b"


@pytest.mark.parametrize("form", ["metaspace", "prepend", "no prefix"])
def test_sentencepiece_in_tokenizer_json(form):
    tokenizer = llama_tokenizer()
    marks = normalizers.Replace(" ", "▁")
    if form == "prepend":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), marks])
        tokenizer.pre_tokenizer = None
    elif form == "no prefix":
        tokenizer.normalizer = marks
        tokenizer.pre_tokenizer = cut.Split(" ", "merged_with_previous")
    save(tokenizer)
    back = assert_same_ids(tokenizer, [*TEXTS, "a</s>b<s></s>"])
    assert (back.bos_token, back.eos_token, back.unk_token) == ("<s>", "</s>", "<unk>")


@pytest.mark.parametrize("file", ["added_tokens.json", "tokenizer_config.json"])
def test_tokens_added_to_a_model_file(file):
    save_model_file()
    decoder = {"803": {"content": "<|turn|>", "special": True}}
    listed = {"added_tokens_decoder": decoder} if "config" in file else {"<|turn|>": 803}
    write_json(f"hub/{file}", listed)
    convert()
    with llama_vocab() as vocab:
        assert vocab.encode("<|turn|>") == [1, 803]
    assert come_back().encode("<|turn|>") == [1, 803]


def test_added_tokens_that_swallow_spaces_as_in_phi3():
    tokenizer = llama_tokenizer()
    tokenizer.add_special_tokens(["<|endoftext|>"])
    turns = ["<|user|>", "<|end|>", "<|assistant|>"]
    tokenizer.add_special_tokens([AddedToken(text, rstrip=True, special=True) for text in turns])
    assert_same_ids(save(tokenizer), ["<|user|>\nHello<|end|>\n<|assistant|>\n"])


def write_bare_gguf(count):
    """Rewrites m.gguf as an old writer would: with no flags or ids, and one score for all."""
    reader, out = gguf.GGUFReader("m.gguf"), gguf.GGUFWriter("bare.gguf", "llama")
    kept = [f"tokenizer.ggml.{name}" for name in ("model", "tokens", "token_type")]
    for name, field in reader.fields.items():
        if name.startswith("llama.") or name in kept:
            out.add_key_value(name, field.contents(), *field.types)
    out.add_token_scores([-1000.0] * count)
    for tensor in reader.tensors:
        out.add_tensor(tensor.name, tensor.data)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    Path("bare.gguf").replace("m.gguf")


def test_keys_that_a_file_lacks_have_llama_cpp_s_defaults():
    tokenizer = save(llama_tokenizer())
    convert()
    write_bare_gguf(tokenizer.get_vocab_size())
    back = come_back()
    assert [back.encode(text) for text in TEXTS] == [tokenizer.encode(text).ids for text in TEXTS]
    assert (back.bos_token, back.eos_token, back.unk_token) == ("<s>", "</s>", "<unk>")


# Published tokenizers

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENAI = "openai-community/gpt2"
FLAN = "google/flan-t5-small"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ROBERTA = "FacebookAI/xlm-roberta-base"


def fetch(name, file):
    return Path(hf_hub_download(name, file, cache_dir=models.CACHE / "tokenizers"))


def published(name, files, tokenizer_class=None):
    """Copies the files, and gives the tokenizer as it is in the published tokenizer.json."""
    config = read_json(fetch(name, "config.json"))
    add_model(config["vocab_size"], **{k: v for k, v in config.items() if k.endswith("_token_id")})
    for file in ("tokenizer_config.json", *files.split()):
        Path("hub", file).parent.mkdir(exist_ok=True)
        shutil.copyfile(fetch(name, file), Path("hub", file))
    if tokenizer_class:
        edit_json("hub/tokenizer_config.json", lambda s: s.update(tokenizer_class=tokenizer_class))
    tokenizer = Tokenizer.from_file(str(fetch(name, "tokenizer.json")))
    tokenizer.no_padding()
    return tokenizer


@pytest.mark.parametrize(
    ("name", "files", "tokenizer_class", "special"),
    [
        (SMOLLM, "tokenizer.json", None, "<|im_end|>"),
        (OPENAI, "tokenizer.json", None, "<|endoftext|>"),
        (OPENAI, "vocab.json merges.txt", "GPT2TokenizerFast", "<|endoftext|>"),
        (FLAN, "tokenizer.json", None, "<extra_id_3>"),
        (FLAN, "spiece.model", None, "<extra_id_3>"),
        (MINILM, "tokenizer.json", None, "[MASK]"),
        (MINILM, "vocab.txt", None, "[MASK]"),
        (ROBERTA, "tokenizer.json", None, "</s>"),
        (ROBERTA, "sentencepiece.bpe.model", "XLMRobertaTokenizer", "<mask>"),
    ],
)
def test_a_published_tokenizer(name, files, tokenizer_class, special):
    tokenizer = published(name, files, tokenizer_class)
    texts = [text.rstrip() if name == FLAN else text for text in TEXTS]  # its file keeps that space
    back = assert_same_ids(tokenizer, [*texts, f"a{special}b{special}{special}"])
    assert back.get_vocab() == tokenizer.get_vocab()
    assert back("a b", "c d").input_ids == tokenizer.encode("a b", "c d").ids


def test_words_added_to_word_piece():
    tokenizer = published(MINILM, "")
    tokenizer.add_tokens(["zyxxy", "<cell>"])
    save(tokenizer)
    assert_same_ids(tokenizer, ["A Zyxxy, a zyxxy<cell>b"])


@pytest.mark.parametrize(
    ("settings", "pooling_type", "flag"),
    [
        (None, "1", "pooling_mode_mean_tokens"),
        ({"pooling_mode_cls_token": True}, "2", "pooling_mode_cls_token"),
        ({"pooling_mode": "lasttoken"}, "3", "pooling_mode_lasttoken"),
    ],
)
def test_pooling(settings, pooling_type, flag):
    save_byte_level()
    shutil.copyfile(fetch(MINILM, "modules.json"), "hub/modules.json")
    own = read_json(fetch(MINILM, "1_Pooling/config.json"))
    write_json("hub/1_Pooling/config.json", settings or own)
    convert()
    assert key("llama.pooling_type") == pooling_type
    come_back()
    module = read_json("back/modules.json")[1]
    found = read_json(f"back/{module['path']}/config.json")
    assert [name for name, value in found.items() if value is True] == [flag]


@pytest.mark.parametrize(
    ("module", "settings", "culprit"),
    [
        ("Pooling", {"pooling_mode_max_tokens": True}, "pooling_mode_max_tokens"),
        ("Dense", {}, "Dense"),
    ],
)
def test_a_module_that_llama_cpp_lacks_is_refused(module, settings, culprit):
    save_byte_level()
    write_json("hub/modules.json", [{"path": "1_Pooling", "type": f"models.{module}"}])
    write_json("hub/1_Pooling/config.json", settings)
    assert culprit in refusal()


# Refusals


@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        (lambda t: t.update(normalizer={"type": "NFKC"}), "NFKC"),
        (lambda t: t["model"].update(ignore_merges=True), "ignore_merges"),
        (lambda t: t["model"].update(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda t: t["pre_tokenizer"]["pretokenizers"][0].update(add_prefix_space=True), "prefix"),
    ],
)
def test_what_llama_cpp_would_do_differently_is_refused_unless_forced(change, culprit):
    save_byte_level()
    edit_json("hub/tokenizer.json", change)
    message = refusal()
    assert culprit in message and "pre=" in message
    convert("llama.cpp,pre=gpt-2")


def test_a_cased_word_piece_is_refused():
    published(MINILM, "tokenizer.json")
    edit_json("hub/tokenizer.json", lambda t: t["normalizer"].update(lowercase=False))
    assert "lowercase" in refusal()
    assert "lowercase" in convert("llama.cpp,pre=default")


@pytest.mark.parametrize("setting", ["remove_extra_whitespaces", "treat_whitespace_as_suffix"])
def test_a_sentencepiece_setting_that_llama_cpp_has_fixed_is_refused(setting):
    save_model_file(**{setting: True})
    assert setting in refusal()


def test_a_missing_tokenizer_is_refused():
    add_model(16)
    message = refusal()
    assert "tokenizer.json" in message and message.count("--for none") == 1


def test_a_tokenizer_without_an_end_token_is_refused():
    save(byte_level())
    assert "eos_token" in refusal()


def test_more_tokens_than_rows_are_refused():
    save_byte_level()
    add_model(300)
    assert "300" in refusal()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"!":0', '"!":1', "both have the id 1"),
        ('"!":0', '"!":-1', "bad id"),
        ('"!":0', '"!":4000000000', "more tokens"),
        ('"!":0', '"!":[0]', "wrong shape"),
        ('"#":2', '"!":2', "two ids"),
        ('"!":0', '"\udcff":0', "UTF-8"),
        ('"merges":[', '"merges":[["no","such"],', "no such"),
        ('"merges":[', '"merges":[["a"],', "wrong shape"),
        ('"merges":[', '"merges":[],"merges":[', "twice"),
        ('"merges":[', '"merges":' + "[" * 100_000, "wrong shape"),
        ('"decoder":', '"decoder":' + "[" * 100_000, "deep"),
        ('"type":"BPE"', '"type":"WordLevel"', "WordLevel"),
        ('"added_tokens":[', '"added_tokens":[{"id":0,"content":"<x>"},', "both have the id 0"),
        ('"added_tokens":[', '"added_tokens":[{"id":"0","content":"<x>"},', "id of an added"),
        ('"post_processor":null', '"post_processor":{"type":"BertProcessing"}', "post-processor"),
        ("]]}}", "]]", "bad JSON"),
    ],
    ids=lambda value: ascii(value)[1:-1][:30],
)
def test_a_damaged_tokenizer_json_is_refused(old, new, cause):
    text = save_byte_level().to_str()
    assert old in text
    damaged = text.replace(old, new).encode(errors="surrogateescape")
    Path("hub/tokenizer.json").write_bytes(damaged)
    message = refusal()
    assert "tokenizer.json" in message and cause in message


@pytest.mark.parametrize("end", [0, 1, 5001, -1])
def test_a_model_file_that_is_cut_short_is_refused(end):
    add_model(810)
    Path("hub/tokenizer.model").write_bytes(trained_model()[:end])
    assert "tokenizer.model" in refusal()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('tokenizer.ggml.model="rwkv"', "rwkv"),
        ("tokenizer.ggml.token_type=[1,1]", "token_type"),
        ('tokenizer.ggml.merges=["no such"]', "no such"),
        ('tokenizer.ggml.tokens=["a","a"]', "two ids"),
    ],
)
def test_a_damaged_gguf_does_not_come_back(setting, cause):
    save_byte_level()
    convert()
    ok("--for", "none", "--set", setting, "m.gguf", "bad.gguf")
    assert cause in refused("--for", "transformers", "bad.gguf", "back/")["message"]
