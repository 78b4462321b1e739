"""hf://, and the Hub's https URLs, against a stand-in on loopback."""

import shutil
import sys
import time
from pathlib import Path

import craft
import hub as stand_in
import pytest
import web
from command import checks_passed, digests, ok, peer, refused, sha256, tensors
from hub import NAME, STRANGER, TOKEN, refuse

MODEL = f"hf://{NAME}"
INDEX, SHARD = "model.safetensors.index.json", "model-00002-of-00003.safetensors"
OFFLINE = {"HF_HUB_OFFLINE": "1"}


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path_factory):
    web.isolate(monkeypatch, tmp_path_factory.mktemp("home"))
    with stand_in.serving() as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        yield running


def folder(name="a"):
    shards = [[(f"w{i}", "U8", [90_000], craft.noise(90_000, (name, i)))] for i in range(3)]
    craft.sharded(name, shards)
    for side in ("config.json", "tokenizer.json", "README.md"):
        Path(name, side).write_text(f'{{"from": "{name}"}}')
    Path(name, "tokenizer.model").write_bytes(craft.noise(200_000, name))
    return {path.name: path.read_bytes() for path in Path(name).iterdir()}


def gguf(rows=100, name="m.gguf"):
    """Of 12 kB a row. The order of its tensors is not that of their names."""
    return craft.gguf(name, [craft.blocks(name + x, 0, rows, 1000) for x in "cab"]).read_bytes()


def downloaded(url=MODEL, *options, env=None):
    shutil.rmtree("out", ignore_errors=True)
    ok("--no-sync", "--to", "safetensors", *options, url, "out/", env=env)
    return digests("out")


def copies(url, original="m.gguf", env=None):
    outcome = ok("--no-sync", "--force", url, "copy.gguf", env=env)
    assert sha256("copy.gguf") == sha256(original)
    return outcome


def at_home(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def damage(hub, content):
    hub.cdn.files[f"/{stand_in.sha256(content)}"] = content[:-99] + bytes(99)


def test_the_store_passes_the_vendors_check(hub):
    hub.push({"m.gguf": gguf(10), "config.json": b"{}"})
    assert "reading" in checks_passed("hf", f"{MODEL}/m.gguf", f"{MODEL}/config.json")


def test_huggingface_hub_agrees_with_the_stand_in_and_its_cache_serves(hub):
    files = folder()
    hub.push(files)
    hub.access = "gated"
    at_home(".cache/huggingface/token", TOKEN)
    script = f"""
from huggingface_hub import *
print(snapshot_download("{NAME}"))
for change in (dict(token=False), dict(repo_id="a/b"), dict(revision="x"), dict(filename="x")):
    try:
        hf_hub_download(**dict(repo_id="{NAME}", filename="{SHARD}", cache_dir="c") | change)
    except Exception as error:
        print(type(error).__name__.removesuffix("Error"))
"""
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    snapshot, *errors = peer(sys.executable, "-c", script, env=quiet).split()
    assert digests(snapshot) == digests("a")
    assert errors == ["GatedRepo", "RepositoryNotFound", "RevisionNotFound", "RemoteEntryNotFound"]

    hub.server.log.clear()
    hub.cdn.log.clear()
    for env in (OFFLINE, {"TRANSFORMERS_OFFLINE": "Yes"}):
        assert downloaded(env=env) == digests("a")
    for url in ("hf://lab/other", f"{MODEL}@v2"):
        assert "HF_HUB_OFFLINE" in refused("ls", url, env=OFFLINE)["message"]

    # What the cache lacks is an error only where it is needed.
    Path(snapshot, "README.md").resolve().unlink()
    ok("ls", MODEL, env=OFFLINE)
    message = refused(MODEL, "m.zt", env=OFFLINE)["message"]
    assert "README.md" in message and "HF_HUB_OFFLINE" in message
    Path(snapshot, SHARD).resolve().unlink()
    for _ in ("with the commit's listing", "without it"):
        message = refused("ls", MODEL, env=OFFLINE)["message"]
        assert SHARD in message and "HF_HUB_OFFLINE" in message
        shutil.rmtree(Path(snapshot).parents[1] / "trees", ignore_errors=True)
    assert not hub.server.log and not hub.cdn.log

    # The cache's ref is old by now, and its blobs still serve for the files that are unchanged.
    Path("a/config.json").write_text("{}")
    hub.push(files | {"config.json": b"{}"})
    assert downloaded() == digests("a")
    fetched = {path.partition("?")[0] for _, path, _ in hub.cdn.log}
    assert fetched == {f"/{stand_in.sha256(files[SHARD])}"}


def test_a_model_comes_whole_from_every_page_and_folder(hub):
    hub.push({f"in/a b@c/{name}": content for name, content in folder().items()} | {"x": b""})
    for url in (f"{MODEL}/in/a b@c", f"hf://models/{NAME}@main/in/a%20b@c/{INDEX}"):
        assert downloaded(url) == digests("a")
    assert downloaded("hf://lab/renamed/in/a b@c/") == digests("a")


@pytest.mark.parametrize("revision", ["v1.0", "refs/pr/7", "feature%2Fx", "{commit}"])
def test_a_revision_picks_its_commit(hub, revision):
    commit = hub.push({"q4/m.gguf": gguf()}, revision.replace("%2F", "/"))
    hub.push({"q4/m.gguf": gguf(name="later.gguf")})
    copies(f"{MODEL}@{revision.format(commit=commit)}/q4/m.gguf")


def test_a_lone_weight_file_gets_the_config_of_its_own_commit(hub):
    def push_after_each_answer(x):
        hub.answer(x)
        hub.push(files | {"config.json": b"{}"})

    craft.safetensors("a/model.safetensors", [craft.vector("w")])
    Path("a/config.json").write_text('{"model_type": "unheard_of"}')
    hub.push(files := {path.name: path.read_bytes() for path in Path("a").iterdir()})
    hub.server.handler = push_after_each_answer
    for path in ("a", MODEL):
        assert "unheard_of" in refused(f"{path}/model.safetensors", "m.gguf")["message"]
    assert hub.asked("/main") == 1


def test_listing_asks_for_little_and_for_no_other_file(hub):
    hub.push({"m.gguf": gguf(), "README.md": b"x", "tokenizer.model": b"y"})
    assert len(tensors(MODEL)) == 3
    assert hub.asked("/resolve") == 1 and hub.cdn.sent <= 64 << 10


@pytest.mark.parametrize("url", [MODEL, "{}/resolve/main/", "{}/resolve/main/" + INDEX])
def test_a_push_in_the_middle_of_a_run_changes_nothing(hub, url):
    def push_after_each_answer(x):
        hub.answer(x)
        hub.push(new)

    old, new = folder("old"), folder("new")
    hub.push(old)
    hub.server.handler = push_after_each_answer
    ours = downloaded(url.format(f"{hub.url}/{NAME}"), "-i", "attachments=config.json")
    assert len(ours) == 5 and ours.items() <= digests("old").items()
    assert hub.asked("/main") == 1


@pytest.mark.parametrize("way", ["hf", "the Hub's URL", "another server's URL"])
def test_a_file_is_resolved_once_and_again_once_when_its_address_expires(hub, way):
    def expire(x):
        if int(x.headers["Range"].removeprefix("bytes=").partition("-")[0]) > 5 << 20 and not met:
            met.append(hub.grants.clear())
        hub.deliver(x)

    hub.push({"m.gguf": gguf(1500)})
    met, hub.cdn.handler = [], expire
    url = f"{MODEL}/m.gguf" if way == "hf" else f"{hub.url}/{NAME}/resolve/main/m.gguf"
    copies(url, env={"HF_ENDPOINT": hub.cdn.url} if way.startswith("another") else {})
    assert met and hub.asked("/resolve/") <= {"hf": 2, "the Hub's URL": 3}.get(way, 4)
    assert len(hub.cdn.log) > 8


@pytest.mark.parametrize("way", ["hf", "another server's URL"])
def test_a_renewed_address_that_has_expired_too_is_renewed_for_all_ranges(hub, way):
    def expire_the_first_two(x):
        used.setdefault(x.path)
        x.answer(403) if x.number and x.path in [*used][:2] else hub.deliver(x)

    hub.push({"m.gguf": gguf(1500)})
    used, hub.cdn.handler = {}, expire_the_first_two
    url = f"{MODEL}/m.gguf" if way == "hf" else f"{hub.url}/{NAME}/resolve/main/m.gguf"
    copies(url, env={} if way == "hf" else {"HF_ENDPOINT": hub.cdn.url})
    assert len(used) == 3 and len(hub.cdn.log) > 8


@pytest.mark.parametrize("url", [MODEL, "{}/resolve/main/" + INDEX])
def test_the_token_is_found_in_each_place_and_reaches_only_the_hub(hub, url):
    hub.push(folder())
    hub.access = "private"
    default = at_home(".cache/huggingface/token", f" {TOKEN}\r\n")
    ok("verify", url := url.format(f"{hub.url}/{NAME}"))
    Path(default).write_text(STRANGER)
    elsewhere = Path(at_home("xdg/huggingface/token", TOKEN))
    for env in (
        {"HF_TOKEN": TOKEN + "\n", "HUGGING_FACE_HUB_TOKEN": STRANGER},
        {"HUGGING_FACE_HUB_TOKEN": TOKEN},
        {"HF_TOKEN_PATH": "~/xdg/huggingface/token"},
        {"HF_HOME": str(elsewhere.parent)},
        {"XDG_CACHE_HOME": str(elsewhere.parents[1])},
    ):
        ok("ls", url, env=env)
    assert {token for _, _, token in hub.cdn.log} == {None}


def test_a_token_goes_to_no_other_server_than_its_own(hub):
    hub.push({"m.gguf": gguf(1)})
    ok("ls", MODEL, env={"ZT_HTTP_TOKEN": "general"})
    elsewhere = {"HF_TOKEN": TOKEN, "HF_ENDPOINT": hub.cdn.url}
    ok("ls", f"{hub.url}/{NAME}/resolve/main/m.gguf", env=elsewhere)
    assert {token for _, _, token in hub.server.log} == {None}


@pytest.mark.parametrize(
    ("access", "token", "url", "words"),
    [
        ("gated", "", MODEL, ["gated", "HF_TOKEN"]),
        ("gated", STRANGER, "{}/resolve/main/" + INDEX, ["gated", "HF_TOKEN"]),
        ("private", "", MODEL, ["private", "HF_TOKEN"]),
        ("private", STRANGER, "{}/resolve/main/", ["private", "HF_TOKEN"]),
        ("public", "hf_wrong", MODEL, ["HF_TOKEN is invalid"]),
        ("public", "", f"{MODEL}@v9", ["revision 'v9'"]),
        ("public", "", f"{MODEL}@{'0' * 40}", [f"revision '{'0' * 40}'"]),
        ("public", "", f"{MODEL}@main/no/m.gguf", ["no/m.gguf", "no such file"]),
        ("public", "", "hf://small", ["OWNER/NAME"]),
        ("public", "", f"{MODEL}@..%2F..", ["REVISION is"]),
        ("public", "", "hf://buckets/lab/small", ["buckets have no commits"]),
    ],
)
def test_a_refusal_is_explained_and_not_repeated(hub, access, token, url, words):
    hub.push(folder())
    hub.access = access
    error = refused(url.format(f"{hub.url}/{NAME}"), "m.zt", env={"HF_TOKEN": token})
    assert all(each in error["message"] for each in words), error
    assert "hf_" not in error["message"] and len(hub.server.log) < 8


def test_a_strange_answer_is_an_error_that_shows_no_token(hub):
    circle = {"Link": f'<{hub.url}/api/models/{NAME}/tree/x>; rel="next"'}
    for handler, words in (
        (lambda x: refuse(x, 403, message=f"{TOKEN} is banned"), "(the token) is banned"),
        (lambda x: x.answer(200, b"<html>"), "check HF_ENDPOINT"),
        (lambda x: x.answer(200, b'[{"path": 1}]'), "check HF_ENDPOINT"),
        (lambda x: x.answer(200, b"[]", circle), "in a circle"),
    ):
        hub.server.handler = handler
        assert words in refused("ls", f"{MODEL}@{'0' * 40}", env={"HF_TOKEN": TOKEN})["message"]


def test_the_hub_is_not_written_to(hub):
    hub.push({"m.gguf": gguf(1)})
    assert "reading only" in refused("m.gguf", f"{MODEL}/new.gguf")["message"]


@pytest.mark.parametrize("name", ["tokenizer.model", SHARD])
def test_a_file_that_is_read_whole_must_have_its_sha256(hub, name):
    hub.push(files := folder())
    damage(hub, files[name])
    for call in ([MODEL, "m.zt"], ["--to", "safetensors", MODEL, "out/"]):
        message = refused(*call)["message"]
        assert name in message and "SHA-256" in message


def test_a_deep_verify_checks_each_sha256_and_fetches_each_byte_once(hub):
    hub.push({"m.gguf": (content := gguf(1500)), "tokenizer.model": b"vocabulary" * 99})
    ok("verify", "--deep", MODEL)
    assert hub.cdn.sent < 1.05 * len(content)
    damage(hub, b"vocabulary" * 99)
    ok("verify", MODEL)
    assert "SHA-256" in refused("verify", "--deep", MODEL)["message"]
    damage(hub, content)
    assert "SHA-256" in refused("verify", "--deep", f"{MODEL}/m.gguf")["message"]
    assert "SHA-256" in refused("--threads", "5", f"{MODEL}/m.gguf", "copy.gguf")["message"]


def test_a_spent_rate_limit_stops_every_thread_and_one_that_is_not_stops_none(hub):
    def limit(x):
        times.append(time.monotonic())
        if x.number == 0:
            x.answer(503, headers={"RateLimit": '"resolvers";r=99;t=200'})
        elif x.number == 1:
            x.serve(RateLimit='"resolvers";r=98;t=200')
        elif x.number == 2:
            x.answer(429, headers={"RateLimit": '"api";r=5;t=200, "resolvers";r=0;t=2'})
        elif times[-1] < times[2] + 1:  # these were on their way
            x.answer(502)
        else:
            hub.deliver(x)

    hub.push({"m.gguf": gguf(1000)})
    times, hub.cdn.handler = [], limit
    assert copies(f"{MODEL}/m.gguf").stderr.count("rate limit") == 1
    assert not [at for at in times if 1 < at - times[2] < 3] and times[-1] - times[0] < 100
