"""Runs llama.cpp on a GGUF, in a process of its own, since it aborts on a file that it dislikes.

usage: run_llama.py LIBRARY MODEL REQUEST

REQUEST is JSON: {"ids": [ID], "texts": [TEXT], "adapter": PATH or null}. The output is a line of
JSON with each text's ids, and then f32 numbers: a row of logits for each id; an encoder's hidden
states; or its one pooled row. An encoder-decoder reads the ids and then predicts them.
"""

import ctypes as c
import json
import sys
from collections.abc import Sequence

CONTEXT = 128
ERROR_LEVEL, F32, DISABLED, NO_POOLING = 4, 0, 0, 0


class Handle(c.c_void_p):
    """ctypes would turn a plain pointer into a Python int, and pass that on as 32 bits."""


class ModelParams(c.Structure):
    _fields_ = (("opaque", c.c_uint64 * 9),)


class ContextParams(c.Structure):
    _fields_ = (
        ("sizes", c.c_uint32 * 3),
        ("sequences", c.c_uint32 * 2),
        ("threads", c.c_int32 * 2),
        ("kinds", c.c_int32 * 4),
        ("flash_attention", c.c_int32),
        ("rope", c.c_uint32 * 8),
        ("on_evaluation", c.c_void_p * 2),
        ("cache_types", c.c_int32 * 2),
        ("on_abort", c.c_void_p * 2),
        ("embeddings", c.c_bool),
        ("flags", c.c_bool * 5),
        ("samplers", c.c_void_p * 2),
    )


class Batch(c.Structure):
    _fields_ = (
        ("count", c.c_int32),
        ("ids", c.POINTER(c.c_int32)),
        ("defaulted", c.c_void_p * 4),
        ("wanted", c.POINTER(c.c_int8)),
    )


RESULTS: dict[str, type] = {
    "llama_model_default_params": ModelParams,
    "llama_context_default_params": ContextParams,
    "llama_model_load_from_file": Handle,
    "llama_model_get_vocab": Handle,
    "llama_init_from_model": Handle,
    "llama_adapter_lora_init": Handle,
    "llama_get_logits": Handle,
    "llama_get_embeddings": Handle,
    "llama_get_embeddings_seq": Handle,
    "llama_model_has_encoder": c.c_bool,
}


def log(level: int, text: bytes, _: object) -> None:
    if level == ERROR_LEVEL:
        sys.stderr.buffer.write(text)


def batch_of(ids: Sequence[int]) -> Batch:
    count = len(ids)
    return Batch(count, (c.c_int32 * count)(*ids), wanted=(c.c_int8 * count)(*[1] * count))


def tokenize(llama: c.CDLL, vocab: Handle, text: str) -> list[int]:
    data, ids = text.encode(), (c.c_int32 * 1024)()
    return ids[: llama.llama_tokenize(vocab, data, len(data), ids, len(ids), 1, 1)]


def start(llama: c.CDLL, model: Handle, embeds: bool) -> Handle:
    """Attention is kept in f32, so that any error is the file's."""
    params = llama.llama_context_default_params()
    params.sizes[:], params.threads[:] = [CONTEXT] * 3, [1, 1]
    params.cache_types[:], params.flash_attention, params.embeddings = [F32] * 2, DISABLED, embeds
    context: Handle = llama.llama_init_from_model(model, params)
    assert context, "llama.cpp cannot start the model"
    return context


def predict(llama: c.CDLL, model: Handle, ids: list[int], adapter: str | None) -> bytes:
    name = c.create_string_buffer(64)
    llama.llama_model_meta_val_str(model, b"general.architecture", name, c.c_size_t(len(name)))
    embeds = b"bert" in name.value
    context = start(llama, model, embeds)
    if adapter:
        loaded = llama.llama_adapter_lora_init(model, adapter.encode())
        assert loaded, "llama.cpp cannot load the adapter"
        llama.llama_set_adapters_lora(context, c.byref(loaded), c.c_size_t(1), (c.c_float * 1)(1))
    if llama.llama_model_has_encoder(model):
        assert llama.llama_encode(context, batch_of(ids)) == 0
        ids = [llama.llama_model_decoder_start_token(model), *ids[:-1]]
    assert llama.llama_decode(context, batch_of(ids)) == 0
    if not embeds:
        width = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        return c.string_at(llama.llama_get_logits(context), 4 * width * len(ids))
    width = llama.llama_model_n_embd(model)
    if llama.llama_pooling_type(context) != NO_POOLING:
        return c.string_at(llama.llama_get_embeddings_seq(context, 0), 4 * width)
    return c.string_at(llama.llama_get_embeddings(context), 4 * width * len(ids))


def main(library: str, path: str, request_text: str) -> None:
    llama, request = c.CDLL(library), json.loads(request_text)
    for name, result in RESULTS.items():
        getattr(llama, name).restype = result
    logger = c.CFUNCTYPE(None, c.c_int, c.c_char_p, c.c_void_p)(log)
    llama.llama_log_set(logger, None)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    assert model, "llama.cpp cannot load the model"
    vocab = llama.llama_model_get_vocab(model)
    print(json.dumps([tokenize(llama, vocab, text) for text in request["texts"]]), flush=True)
    sys.stdout.buffer.write(predict(llama, model, request["ids"], request["adapter"]))
    llama.llama_log_set(None, None)


if __name__ == "__main__":
    main(*sys.argv[1:])
