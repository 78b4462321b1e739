"""--imatrix, --each, rule files and diff --summary, against llama.cpp's tools."""

import json
import re
import struct
from pathlib import Path

import craft
import families
import ggml
import models
import numpy as np
import pytest
import web
from command import BINARY, cat, execute, ok, peer, refused, report, sha256, tensors
from test_recipes import EXPERTS, Model, assert_equals_llama_quantize

DOWN = "blk.1.ffn_down.weight"


def dat(path, entries, trailer=True):
    """The older form of a matrix that has one count for each tensor."""
    data = struct.pack("<i", len(entries))
    for name, (sums, (calls,)) in entries.items():
        data += struct.pack(f"<i{len(name)}sii", len(name), name.encode(), calls, len(sums) // 4)
        data += sums
    Path(path).write_bytes(data + (struct.pack("<ii", 9, 4) + b"wiki") * trailer)
    return path


def assert_weighted_equals_llama_quantize(source, recipe, matrix):
    assert_equals_llama_quantize(source, recipe, ("--imatrix", matrix), ("--imatrix", matrix))


@pytest.mark.parametrize("recipe", ["q4_0", "q2_k_s", "q4_k_m", "iq4_xs", "iq3_xs"])
def test_each_expert_has_its_own_weights_and_one_never_chosen_has_equal_ones(recipe):
    model = Model(layers=2, experts=4, matrices=EXPERTS)
    matrix = craft.imatrix("i.gguf", model.importance())
    assert_weighted_equals_llama_quantize(model.write("m.gguf"), recipe, matrix)


@pytest.mark.parametrize(("name", "trailer"), [("i.dat", True), ("m.imatrix", False)])
def test_the_older_form_is_read_under_any_name(name, trailer):
    model = Model(layers=2)
    entries = model.importance()
    entries[DOWN] = (entries[DOWN][0], [0])
    assert_weighted_equals_llama_quantize(
        model.write("m.gguf"), "q4_k_m", dat(name, entries, trailer)
    )


def test_weights_follow_the_experts_of_a_tensor_that_is_computed_in_many_pieces():
    draw = np.random.default_rng(2)
    values = draw.standard_normal((3, 97, 768), np.float32)
    weights = draw.exponential(size=(3, 768)).astype("f4")
    craft.gguf("m.gguf", [("w", values.shape, 0, values.tobytes())])
    craft.imatrix("i.gguf", {"w": (weights.tobytes(), [1, 1, 1])})
    ok("--imatrix", "i.gguf", "--quantize", "gguf.q4_k/1", "m.gguf", "m.zt")
    assert cat("m.zt", "w") == b"".join(map(ggml.quantize, ["q4_k"] * 3, values, weights))


@pytest.mark.parametrize("form", ["gguf", "dat"])
def test_a_folder_is_quantized_with_what_llama_imatrix_measured(form):
    folder = families.get("qwen3-moe")
    ok("--no-sync", folder, "m.gguf")
    models.measure_importance(Path("m.gguf"), Path(f"i.{form}"), "--output-format", form, chunks=1)
    tool, flags = models.LLAMA / "bin/llama-quantize", ("--imatrix", f"i.{form}")
    peer(tool, *flags, "m.gguf", "theirs.gguf", "iq4_nl")
    ok(*flags, "--quantize", "iq4_nl", folder, "ours.gguf")
    ok("diff", "ours.gguf", "theirs.gguf")
    of_folder, of_gguf = (
        execute(BINARY, "diff", "--json", "--summary", "--for=llama.cpp", exact, "ours.gguf").text
        for exact in (folder, "m.gguf")
    )
    assert of_folder == of_gguf and json.loads(of_folder)["not_compared"] == []

    # Under Transformers' names, an expert has the weights that it has in the stack.
    ok(*flags, "--quantize", "*_proj.weight=gguf.iq4_nl/1", folder, "m.zt")
    stack = b"".join(
        cat("m.zt", f"model.layers.1.mlp.experts.{i}.up_proj.weight") for i in range(12)
    )
    assert stack == cat("theirs.gguf", "blk.1.ffn_up_exps.weight")
    output = cat("m.zt", "model.layers.0.self_attn.o_proj.weight")
    assert output == cat("theirs.gguf", "blk.0.attn_output.weight")


def test_the_keys_name_the_matrix_without_its_folder_and_replace_older_ones():
    model = Model(layers=1)
    first = craft.imatrix("i.gguf", model.importance()).absolute()
    ok("--imatrix", first, "--quantize", "q8_0", model.write("m.gguf"), "q8.gguf")
    second = dat("i.dat", model.importance(), trailer=False)
    ok("--imatrix", second, "--allow-loss=requantize", "--quantize", "q4_0", "q8.gguf", "q4.gguf")

    def keys(path):
        found = report("info", path)["attributes"].items()
        return {k.removeprefix("quantize.imatrix."): v for k, v in found if "imatrix" in k}

    count = {"entries_count": 7}
    assert keys("q8.gguf") == {"file": "i.gguf", "dataset": "prose.txt", "chunks_count": 5} | count
    assert keys("q4.gguf") == {"file": "i.dat"} | count


def with_value(value):
    sums = np.ones(256, "f4")
    sums[77] = value
    return Model(layers=2).importance() | {DOWN: (sums.tobytes(), [1])}


WRONG_MATRICES = {
    "NaN": (with_value(np.nan), DOWN, "not finite"),
    "infinity": (with_value(np.inf), DOWN, "not finite"),
    "negative": (with_value(-1), DOWN, "negative"),
    "overflowing": (with_value(1e38), DOWN, "too large"),
    "a NaN count": (with_value(1) | {DOWN: (bytes(1024), [np.nan])}, DOWN, "not finite"),
    "half the width": (with_value(1) | {DOWN: (bytes(512), [1])}, DOWN, "128 weights"),
    "twice the width": (with_value(1) | {DOWN: (bytes(2048), [1])}, DOWN, "512 weights"),
    "more layers": (Model(layers=3).importance(), "blk.2.attn_k.weight", "only 2 layers"),
    "fewer layers": (Model(layers=1).importance(), "blk.1.attn_k.weight", "this one has 2"),
    "other tensors": (
        Model(layers=2, matrices=("attn_qkv", "ffn_down")).importance(),
        "blk.0.attn_k.weight",
        "attn_qkv",
    ),
    "other names": ({"w": (bytes(1024), [1])}, None, "no tensor"),
}


@pytest.mark.parametrize("fault", WRONG_MATRICES)
def test_a_wrong_matrix_is_refused_by_name(fault):
    entries, tensor, cause = WRONG_MATRICES[fault]
    source, matrix = Model(layers=2).write("m.gguf"), craft.imatrix("i.gguf", entries)
    error = refused("--imatrix", matrix, "--quantize", "q4_k_m", source, "out.gguf")
    assert (error["path"], error["tensor"]) == ("i.gguf", tensor)
    assert cause in error["message"]


def test_a_model_a_damaged_file_and_the_output_are_no_matrix():
    model = Model(layers=2)
    source, whole = model.write("m.gguf"), Path(dat("i.dat", model.importance())).read_bytes()
    Path("cut.dat").write_bytes(whole[:-2000])
    Path("long.dat").write_bytes(whole + b"more")
    craft.imatrix("out.gguf", model.importance())
    causes = {source: "no importance matrix", "cut.dat": "cut short", "long.dat": "4 bytes past"}
    for matrix, cause in (causes | {"out.gguf": "is an input"}).items():
        error = refused("--force", "--imatrix", matrix, "--quantize", "q4_0", source, "out.gguf")
        assert error["path"] == str(matrix) and cause in error["message"]


def test_a_tensor_without_weights_is_named_and_needs_a_type_that_takes_none():
    model = Model(layers=2)
    entries = model.importance()
    del entries[DOWN]
    source, flags = model.write("m.gguf"), ("--imatrix", craft.imatrix("i.gguf", entries))
    assert_weighted_equals_llama_quantize(source, "q4_k_m", "i.gguf")
    assert refused(*flags, "--quantize", "q2_k_s", source, "out.gguf")["tensor"] == DOWN
    done = ok(*flags, "--quantize", f"{DOWN}=q4_k", "--quantize", "q2_k_s", source, "out.gguf")
    assert DOWN in done.stderr
    ok(*flags, "--include", "blk.0.*", "--quantize", "q2_k_s", source, "part.gguf")


def test_sums_that_are_all_zero_are_named_and_give_equal_weights():
    draw = np.random.default_rng(3)
    values = draw.standard_normal((3, 8, 256), np.float32)
    weights = draw.exponential(size=(3, 256)).astype("f4")
    weights[1], weights[2, :-1] = 0, 0
    craft.gguf("m.gguf", [(name, values.shape, 0, values.tobytes()) for name in ("w", "v")])
    sums = {"w": (weights.tobytes(), [1, 1, 1]), "v": (weights[[0, 2, 1]].tobytes(), [1, 1, 0])}
    flags = ("--imatrix", craft.imatrix("i.gguf", sums), "--quantize", "gguf.q4_k/1")
    assert "all zero for 'w'," in ok(*flags, "m.gguf", "m.zt").stderr
    older = dat("i.dat", {"w": (weights.tobytes(), [1]), "v": (bytes(weights.nbytes), [0])})
    warning = ok("--imatrix", older, *flags[2:], "m.gguf", "older.zt").stderr
    assert "'w'" in warning and "'v'" in warning
    weights[1] = 1
    expected = b"".join(map(ggml.quantize, ["q4_k"] * 3, values, weights))
    assert cat("m.zt", "w") == cat("older.zt", "w") == expected


def test_a_mistyped_recipe_gets_the_names_of_recipes():
    for flag in ("--quantize", "--each"):
        error = execute(BINARY, flag, "Q4_KM", "m.gguf", "{}.gguf").expect(2).stderr
        assert "no recipe 'Q4_KM'" in error and "q4_k_m" in error


def test_each_output_equals_its_own_run():
    model, recipes = Model(layers=8), ["q4_k_s", "Q4_K_M", "iq3_xs", "f16", "gguf.q8_0/1"]
    source, matrix = model.write("m.gguf"), craft.imatrix("i.gguf", model.importance())
    flags = ("--no-sync", "--imatrix", matrix, "--quantize", "output.weight=q8_0", "--set", "a=1")
    outputs = report(*flags, "--each", ",".join(recipes), source, "m-{}.gguf")["outputs"]
    assert [output["recipe"] for output in outputs] == recipes
    for recipe, output in zip(recipes, outputs, strict=True):
        ok(*flags, "--force", "--quantize", recipe, source, "alone.gguf")
        assert output["files"][0]["path"] == f"m-{recipe.removesuffix('/1')}.gguf"
        assert sha256(output["files"][0]["path"]) == sha256("alone.gguf")


def test_one_refusal_stops_every_output():
    source = Model(layers=1).write("m.gguf")
    assert refused("--each", "q8_0,iq2_xs", source, "m-{}.gguf")["option"] == "imatrix"
    ok(source, "m-q4_0.gguf")
    assert refused("--each", "q8_0,q4_0", source, "m-{}.gguf")["path"] == "m-q4_0.gguf"


def test_each_fetches_a_remote_input_once():
    values = np.resize(np.random.default_rng(3).standard_normal(4099, np.float32), (4096, 2048))
    rows = [(f"blk.0.{name}.weight", values.shape, 0, values.tobytes()) for name in ("a", "b")]
    content = craft.gguf("m.gguf", rows).read_bytes()
    with web.serving() as server:
        server.files["/m.gguf"] = content
        ok("--no-sync", "--each", "q4_0,q5_0,q8_0", f"{server.url}/m.gguf", "m-{}.gguf")
        assert server.sent < 1.1 * len(content)


def test_a_rule_file_may_have_comments_blanks_and_any_line_ends():
    source = Model(layers=2).write("m.gguf")
    text = "\ufeff# wide\r\n\r\n  *.attn_v.weight = q8_0\t# why\routput.weight=f16\nq4_k_m"
    Path("rules.txt").write_text(text, newline="")
    ok("--quantize", "*.0.attn_v.weight=q5_0", "--quantize", "@rules.txt", source, "file.gguf")
    rules = ("*.0.attn_v.weight=q5_0", "*.attn_v.weight=q8_0", "output.weight=f16", "q4_k_m")
    ok(*(f"--quantize={rule}" for rule in rules), source, "flags.gguf")
    assert sha256("file.gguf") == sha256("flags.gguf")
    assert (
        "an input"
        in refused("--force", "--quantize=@rules.txt", "--to=gguf", source, "rules.txt")["message"]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"#\r\n\r\na=q9_9\n", "line 3.*q9_9"), (b"# none\n", "no rule"), (b"q\x008\x00", "UTF-8")],
)
def test_a_bad_rule_file_is_refused_by_name(content, cause):
    Path("rules.txt").write_bytes(content)
    error = refused("--quantize", "@rules.txt", Model(layers=1).write("m.gguf"), "out.gguf")
    assert error["path"] == "rules.txt" and re.search(cause, error["message"])


def test_the_summary_has_numpys_figures():
    source = Model(layers=2).write("m.gguf")
    rules = ("--quantize", "output.weight=f16", "--quantize", "q3_k_m")
    ok(*rules, "--exclude", DOWN, source, "small.gguf")
    summary = json.loads(
        execute(BINARY, "diff", "--json", "--summary", source, "small.gguf").expect(1).stdout
    )
    listed = tensors("small.gguf")
    a, b = (
        {n: np.frombuffer(cat(m, n, "--as=f32"), "f4") for n in listed}
        for m in (source, "small.gguf")
    )

    def error(*names):
        exact, rounded = (np.concatenate([side[name] for name in names]) for side in (a, b))
        return pytest.approx(np.linalg.norm(exact - rounded) / np.linalg.norm(exact), rel=1e-4)

    def size(*names):
        return sum(listed[name]["parts"][0]["bytes"] for name in names)

    layouts = sorted({tensor["layout"] for tensor in listed.values()})
    for layout, row in zip(layouts, summary["layouts"], strict=True):
        names = [name for name in listed if listed[name]["layout"] == layout]
        totals = {"layout": layout, "tensors": len(names), "bytes": size(*names)}
        assert row == totals | {"relative_rms_error": error(*names)}
    worst = sorted(listed, key=lambda name: -error(name).expected)[:10]
    assert summary["worst"] == [{"name": n, "relative_rms_error": error(n)} for n in worst]
    assert summary["bits_per_weight"] == 8 * size(*listed) / sum(v.size for v in b.values())
    assert (summary["equal"], summary["not_compared"]) == (False, [DOWN])
    assert "32 bits per weight" in ok("diff", "--summary", source, source).text
