"""The README and the how-to pages, run as they are written, with the wheel in a new environment."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import families
import hub as stand_in
import models
import peft
import pytest
import torch
import web
import wheel_package
from command import ROOT, digests, ok, peer, report, tensors
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    peer(sys.executable, "-m", "venv", folder)
    peer(folder / "bin/pip", "install", wheel_package.path())
    return folder


@pytest.fixture
def follow(venv):
    """Runs a page's blocks in order, in one shell, and gives what they print."""

    def as_shell(language, title, code, python):
        if title:
            return f"cat >{title} <<'END'\n{code}END\n"
        return code if language == "sh" else f"{python} <<'END'\n{code}END\n"

    def run(page, count=None, python="python"):
        blocks = BLOCK.findall((ROOT / page).read_text())[:count]
        script = "".join(as_shell(*block, python) for block in blocks)
        path = f"{venv}/bin:{os.environ['PATH']}:{models.LLAMA}/bin"
        return peer("bash", "-euc", script, env={"PATH": path})

    return run


def tiny_llama(folder, **settings):
    families.save(families.FAMILIES["llama3"] | settings, Path(folder))


def test_the_first_screen(follow, monkeypatch, tmp_path_factory):
    files = {path.name: path.read_bytes() for path in models.hub_folder().iterdir()}
    shutil.copy(wheel_package.path(), ".")
    web.isolate(monkeypatch, tmp_path_factory.mktemp("home"))
    monkeypatch.setattr(stand_in, "NAME", "HuggingFaceTB/SmolLM2-135M-Instruct")
    with stand_in.serving() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.push(files)
        assert "Paris" in follow("README.md", count=2)
    assert len(load_file("back/model.safetensors")) == 272


def test_publish_a_set_of_quants(follow):
    tiny_llama("hub", hidden_size=256, intermediate_size=256)
    Path("calibration.txt").write_text("\n".join(families.PROSE)[:6000])
    Path("chat.jinja").write_text("{{ messages }}")
    assert "bits" in follow("docs/how-to/quants.md")
    quants = sorted(Path().glob("m-*q*.gguf"))
    assert len(quants) == 5
    for path in quants:
        attributes = report("info", path)["attributes"]
        assert attributes["tokenizer.chat_template"] == "{{ messages }}"
        assert attributes["quantize.imatrix.file"] == "imatrix.gguf"


def test_go_back_to_transformers(follow):
    ok(families.get("llama3"), "m.gguf")
    ok("--quantize", "q8_0", "m.gguf", "small.gguf")
    follow("docs/how-to/transformers.md", python=sys.executable)
    original = load_file(families.get("llama3") / "model.safetensors")
    torch.testing.assert_close(load_file("back/model.safetensors"), original, rtol=0, atol=0)
    rounded = {k: v.float() for k, v in load_file("from-small/model.safetensors").items()}
    torch.testing.assert_close(rounded, original, rtol=0, atol=0.01)


def test_merge_an_adapter(follow):
    shutil.copytree(families.get("llama3"), "base")
    settings = peft.LoraConfig(r=4, target_modules=["q_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(AutoModelForCausalLM.from_pretrained("base"), settings)
    adapted.save_pretrained("adapter")
    follow("docs/how-to/adapter.md")
    merged = AutoModelForCausalLM.from_pretrained("merged")
    torch.testing.assert_close(merged.state_dict(), adapted.merge_and_unload().state_dict())
    assert tensors("merged.gguf").keys() == tensors("base.gguf").keys()
    assert "blk.0.attn_q.weight.lora_a" in tensors("adapter.gguf")


def test_keep_a_history(follow):
    for step in (500, 1000):
        folder = Path(f"out/checkpoint-{step}")
        folder.mkdir(parents=True)
        save_file({"w": torch.full((64, 64), step / 7)}, folder / "model.safetensors")
        torch.save({"step": step}, folder / "optimizer.pt")
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
    assert '"global_step": 500' in follow("docs/how-to/history.md")
    assert digests("restored") == digests("out/checkpoint-500")
    ok("diff", "run", "restored")
    assert "step 1000" not in ok("log", "run").text


def test_ship_a_plugin(follow, venv):
    save_file({"w": torch.randn(8, 256)}, "model.safetensors")
    follow("docs/how-to/plugin.md")
    assert tensors("model.zt")["w"]["layout"] == "acme.int8/1"
    script = "import ztconvert; print(ztconvert.load('model.zt', dequantize='f32')['w'].shape)"
    assert peer(venv / "bin/python", "-c", script) == "(8, 256)\n"


def test_the_python_page(follow):
    follow("docs/python.md", count=1, python=f"PYTHONPATH={wheel_package.site()} {sys.executable}")
    assert tensors("small.zt")["w"]["layout"] == "gguf.q8_0/1"


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("vocab-registry/*.md")]:
        for link, anchor in re.findall(
            r"\]\(([^):#]*)#?([^):]*)\)", BLOCK.sub("", page.read_text())
        ):
            target = page.parent / link if link else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link, anchor))
    assert broken == []
