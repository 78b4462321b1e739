"""Where the keys, the endpoint and the region of s3:// come from."""

import sys
import time
from pathlib import Path

import botocore.session
import pytest
import web
from command import BINARY, execute, ok, refused
from s3_server import PASSWORD, REGION, USER, error, keys_that_may, large, small


def test_an_empty_endpoint_option_is_refused(bucket):
    # With this region no other address could be made either.
    call = [BINARY, "ls", bucket.url("m.zt"), "-i", "s3.endpoint=", "-i", "s3.region=!"]
    assert "s3.endpoint is empty" in execute(*call).expect(2).stderr


def test_the_endpoint_option_comes_before_the_environment(bucket, proxy):
    ok("-o", f"s3.endpoint=http://{bucket.address}", small(), bucket.url("m.zt"))
    assert bucket.listing() == ["m.zt"] and not proxy.log


def test_temporary_credentials_work_over_tls(bucket, proxy):
    with web.serving(web.self_signed("cert.pem")) as secure:
        secure.handler = lambda x: x.answer(*proxy.forward(x))
        env = {"AWS_ENDPOINT_URL_S3": secure.url, "AWS_CA_BUNDLE": "cert.pem"}
        env |= keys_that_may(bucket, "*")
        ok(large(), bucket.url("m.gguf"), env=env)
        refused("ls", bucket.url("m.gguf"), env=env | {"AWS_SESSION_TOKEN": ""})
    assert bucket.get("m.gguf") == Path("m.gguf").read_bytes()


KEYS = f"aws_access_key_id = {USER}\naws_secret_access_key = {PASSWORD}\n"
WRONG_KEYS = KEYS.replace(PASSWORD, "secret-but-wrong")


@pytest.fixture
def files(bucket, monkeypatch):
    """Leaves the keys to AWS's two files. Only the stand-ins' endpoints are ever in them."""

    def write(config="", credentials=""):
        Path(".aws/config").write_text(config)
        Path(".aws/credentials").write_text(credentials)

    Path(".aws").mkdir()
    bucket.put("m.gguf", small().read_bytes())
    for name in ("CONFIG_FILE", "SHARED_CREDENTIALS_FILE", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.delenv("AWS_REGION")
    return write


def process(*lifetimes):
    """A credential_process whose runs give keys for so many seconds. `runs` gets its argument."""
    Path("get keys.py").write_text(f"""
import json, sys, time
with open("runs", "a+") as runs:
    print(sys.argv[1], file=runs)
    runs.seek(0)
    life = {lifetimes}[len(runs.readlines()) - 1]
end = life and time.strftime("%Y-%m-%dT%H:%M:%S.5+02:00", time.gmtime(time.time() + life + 7200))
print(json.dumps(dict(Version=1, AccessKeyId="{USER}", SecretAccessKey="{PASSWORD}",
                      **({{"Expiration": end}} if end else {{}}))))
""")
    return f"credential_process = '{sys.executable}' -S get\\ keys.py \"$HOME;\"'*'\n"


def test_keys_and_settings_are_taken_in_the_order_that_boto3_takes_them(bucket, proxy, files):
    lab = {"AWS_PROFILE": "my lab"}
    title = "[profile 'my lab']\n"
    for config, credentials, env in (
        (f"# a\n[default]\n; b\n  {KEYS.replace('\n', '\r\n  ')}", "", {}),
        (f"[default]\nregion = x\n{title}{WRONG_KEYS}", f"[my lab]\n{KEYS}", lab),
        (f"{title}region = r1\n{WRONG_KEYS}{process(*[None] * 9)}", "[my lab]\nregion=r2", lab),
        (f"{title}region = r1\ncredential_process = false", f"[my lab]\n{KEYS}", lab),
        (
            f"{title}region = r1\n{WRONG_KEYS}",
            "",
            lab
            | {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD}
            | {"AWS_DEFAULT_REGION": "r3"},
        ),
    ):
        files(config, credentials)
        ok("ls", bucket.url("m.gguf"), env=env)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            session = botocore.session.Session()
            assert session.get_credentials().secret_key == PASSWORD
            assert f"/{session.get_config_variable('region') or REGION}/s3/" in proxy.log[-1][2]
    assert set(Path("runs").read_text().split()) == {"$HOME;*"}


def test_a_profile_gives_the_endpoint_and_its_services_come_first(
    bucket, proxy, files, monkeypatch
):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name)
    # Without an endpoint this region is refused, so no request can be meant for AWS.
    start = f"[default]\n{KEYS}region = _\nendpoint_url = {proxy.url}\n"
    files(
        f"{start}services = ours\n[services ours]\ns3 =\n  endpoint_url = http://{bucket.address}"
    )
    ok("ls", bucket.url("m.gguf"))
    assert not proxy.log
    files(start)
    ok("ls", bucket.url("m.gguf"))
    assert proxy.log


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[profile other]", "profile 'lab' is neither"),
        (f"[profile lab]\nrole_arn = a\n{KEYS}", "role_arn"),
        ("[profile lab]\nsso_session = a", "sso_session"),
        ("[profile lab]\naws_secret_access_key = secret-alone", "needs both"),
        ("[profile lab]\n\nsecret-with-no-key", "line 3 of"),
        ("[profile lab]\nservices = absent", "[services absent]"),
        ("[profile lab]\ns3 =\n addressing_style = both", "addressing_style"),
        ("[profile lab]\ncredential_process = ./absent secret-word", "cannot start './absent'"),
        ("[profile lab]\ncredential_process = false", "exit status 1"),
        ("[profile lab]\ncredential_process = echo secret-word", "does not print JSON"),
        ("[profile lab]\ncredential_process = echo {}", "AccessKeyId"),
        ("[profile lab]\ncredential_process = echo 'a", "quote"),
        ("[profile lab]\ncredential_process = yes", "far more"),
    ],
)
def test_a_profile_that_cannot_serve_is_refused_before_any_request(
    bucket, proxy, files, config, words
):
    files(config)
    message = refused("ls", bucket.url("m.gguf"), "-i", "s3.profile=lab")["message"]
    assert words in message and "secret-" not in message and not proxy.log


def test_a_process_runs_once_and_again_when_its_keys_expire(bucket, proxy, files):
    def handler(x):
        if x.number == 0:
            time.sleep(3)
        completes = x.command == "POST" and "uploadId" in x.path and not refusals
        refusals.extend([x.number] * completes)
        x.answer(*((400, error("ExpiredToken")) if completes else proxy.forward(x)))

    large()
    refusals, proxy.handler = [], handler
    files(f"[default]\n{process(3, 3600, None)}")
    ok("m.gguf", bucket.url("copy.gguf"))
    assert len(Path("runs").read_text().split()) == 3
    assert bucket.get("copy.gguf") == Path("m.gguf").read_bytes()


def test_the_bucket_can_go_in_the_name_of_the_host(bucket, proxy, files):
    """The stand-in is also the HTTP proxy, so no name is looked up."""
    files(f"[default]\n{KEYS}s3 =\n    addressing_style = virtual\n")
    endpoint = proxy.url.replace("127.0.0.1", "localhost")
    env = {"AWS_ENDPOINT_URL_S3": endpoint, "http_proxy": proxy.url, "no_proxy": ""}
    ok("small.gguf", bucket.url("copy.gguf"), env=env)
    assert bucket.get("copy.gguf") == Path("small.gguf").read_bytes()
    assert all(path.startswith(f"http://{bucket.name}.localhost:") for _, path, _ in proxy.log)


@pytest.mark.parametrize("status", [301, 400])
def test_the_region_that_the_server_names_is_followed_once(bucket, proxy, status):
    def handler(x):
        moved = (status, b"", {"x-amz-bucket-region": "eu-west-9"})
        x.answer(*(proxy.forward(x) if "/eu-west-9/" in x.headers["Authorization"] else moved))

    proxy.handler = handler
    ok(large(), bucket.url("m.zt"))
    assert sum(f"/{REGION}/" in authorization for _, _, authorization in proxy.log) == 1
    proxy.handler = lambda x: x.answer(status, b"", {"x-amz-bucket-region": f"r{x.number}"})
    assert "bucket is in r" in refused("ls", bucket.url("m.zt"))["message"]
