"""MinIO on loopback, as fixtures, and what the tests of s3:// share."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
import uuid
from urllib.parse import urlsplit

import boto3
import craft
import icechunk
import models
import pytest
import web

USER, PASSWORD, REGION = "dummy-user", "dummy-password", "us-east-1"
icechunk.set_logs_filter("error")


def status_of(address, path):
    with contextlib.closing(http.client.HTTPConnection(address)) as link:
        try:
            link.request("GET", path)
            return link.getresponse().status
        except OSError:
            return None


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    env = {"HOME": str(folder), "MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, **quiet}
    env["MINIO_DOMAIN"] = "localhost"
    command = [models.CACHE / "minio/bin/minio", "server", "--quiet", "--address", address]
    with subprocess.Popen([*command, folder / "data"], env=env) as server:
        try:
            deadline = time.monotonic() + 60
            while status_of(address, "/minio/health/cluster") != 200:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield address
        finally:
            server.kill()


class Bucket:
    def __init__(self, address):
        self.address, self.name = address, uuid.uuid4().hex
        self.client = boto3.client("s3", endpoint_url=f"http://{address}")
        self.client.create_bucket(Bucket=self.name)

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content, **more):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, **more)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def listing(self):
        return [x["Key"] for x in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]

    def uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])

    def repository(self):
        return icechunk.s3_storage(
            bucket=self.name,
            prefix="m.icechunk",
            region=REGION,
            endpoint_url=f"http://{self.address}",
            allow_http=True,
            force_path_style=True,
            access_key_id=USER,
            secret_access_key=PASSWORD,
        )


@pytest.fixture
def bucket(address, monkeypatch, tmp_path):
    web.isolate(monkeypatch, tmp_path)
    settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return Bucket(address)


@pytest.fixture
def proxy(bucket, monkeypatch):
    """Stands between ztconvert and the bucket. `forward` gives the arguments for `answer`."""

    def forward(x):
        with contextlib.closing(http.client.HTTPConnection(bucket.address)) as link:
            path = urlsplit(x.path)._replace(scheme="", netloc="").geturl()
            link.request(x.command, path, x.body, dict(x.headers))
            response = link.getresponse()
            return response.status, response.read(), dict(response.headers)

    with web.serving() as server:
        server.forward, server.handler = forward, lambda x: x.answer(*forward(x))
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)
        yield server


def small():
    return craft.gguf("small.gguf", [craft.f32("a", 300, 100)])


def large():
    """Three parts."""
    return craft.gguf("m.gguf", [craft.blocks(f"t{i}", 0, 1000, 1000) for i in range(3)])


def error(code):
    return f"\n <Error><Code>{code}</Code><Message>injected</Message></Error>".encode()


def signed_again(bucket, x, without):
    """Forwards a request as a server would that does not know the header."""
    headers = {name: x.headers[name] for name in ("If-Match", "If-None-Match") if name in x.headers}
    conditions = {name.replace("-", ""): value for name, value in headers.items()}
    conditions.pop(without.replace("-", ""))
    bucket.put(x.path.split("/", 2)[2], x.body, **conditions)
    x.answer(200)


def keys_that_may(bucket, *actions):
    allowed = {"Effect": "Allow", "Action": [f"s3:{action}" for action in actions]}
    resource = {"Resource": f"arn:aws:s3:::{bucket.name}/*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed | resource]})
    sts = boto3.client("sts", REGION, endpoint_url=f"http://{bucket.address}")
    role = sts.assume_role(RoleArn="arn:minio:iam:::role/a", RoleSessionName="test", Policy=policy)
    return {
        "AWS_ACCESS_KEY_ID": role["Credentials"]["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": role["Credentials"]["SecretAccessKey"],
        "AWS_SESSION_TOKEN": role["Credentials"]["SessionToken"],
    }
