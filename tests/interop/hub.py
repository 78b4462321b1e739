"""A stand-in on loopback for the Hugging Face Hub and its CDN. test_hub.py shows that
huggingface_hub takes it for the real one."""

import contextlib
import hashlib
import json
import re
import uuid
from urllib.parse import parse_qs, quote, unquote, urlsplit

import web

NAME, TOKEN, STRANGER = "lab/small", "hf_ofTheOwner", "hf_ofAStranger"
PAGE = 2
ROUTE = re.compile(
    r"/(?:api/(?:resolve-cache/)?models/)?(?P<name>[^/]+/[^/]+)"
    r"(?:/(?P<verb>revision|tree|resolve))?(?:/(?P<revision>[^/]+))?/?(?P<path>.*)"
)


def is_large(path):
    return path.endswith((".safetensors", ".gguf", ".model"))


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def git_hash(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def refuse(x, status, code="", message="no", **headers):
    headers |= {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})
    x.answer(status, headers=headers)


class Hub:
    """Holds the model NAME. A test may put handlers of its own before `answer` and `deliver`."""

    def __init__(self, server, cdn):
        self.server, self.cdn, self.url = server, cdn, server.url
        self.commits, self.refs = {}, {}
        self.grants = {}  # by signature, the one range that it serves, or None for any
        self.access = "public"
        server.handler, cdn.handler = self.answer, self.deliver

    def push(self, files, ref="main"):
        commit = self.refs[ref] = git_hash(bytes(len(self.commits)))
        self.commits[commit] = files
        self.cdn.files |= {f"/{sha256(content)}": content for content in files.values()}
        for path, content in files.items():
            self.server.files[f"/api/resolve-cache/models/{NAME}/{commit}/{path}"] = content
        return commit

    def asked(self, word):
        return sum(word in path for _, path, _ in self.server.log)

    def deliver(self, x):
        allowed = self.grants.get(urlsplit(x.path).query, "none")
        x.serve() if allowed in (None, x.headers.get("Range")) else x.answer(403)

    def answer(self, x):
        route = ROUTE.fullmatch(urlsplit(x.path).path)
        revision, path = unquote(route["revision"] or "main"), unquote(route["path"])
        token = x.headers.get("Authorization", "").removeprefix("Bearer ")
        commit = self.refs.get(revision, revision)
        if token not in ("", TOKEN, STRANGER):
            refuse(x, 401, message="Invalid credentials in Authorization header")
        elif route["name"] == "lab/renamed":
            x.answer(307, headers={"Location": x.path.replace("lab/renamed", NAME)})
        elif route["name"] != NAME or (self.access == "private" and token != TOKEN):
            refuse(x, 404 if token else 401, "RepoNotFound")
        elif commit not in self.commits:
            refuse(x, 404, "RevisionNotFound")
        elif "/resolve-cache/" in x.path:
            x.serve(etag=f'"{git_hash(self.commits[commit][path])}"', **{"X-Repo-Commit": commit})
        elif route["verb"] == "tree":
            self.list(x, commit, path)
        elif route["verb"] != "resolve":
            x.answer(200, json.dumps({"id": NAME, "sha": commit}).encode())
        elif self.access == "gated" and token != TOKEN:
            refuse(x, 403 if token else 401, "GatedRepo")
        else:
            self.resolve(x, commit, path)

    def list(self, x, commit, folder):
        query, entries = parse_qs(urlsplit(x.path).query), {}
        deep = query.get("recursive", [""])[0].lower() == "true"
        prefix = folder and folder + "/"
        for path, content in sorted(self.commits[commit].items()):
            step, slash, _ = path.removeprefix(prefix).partition("/")
            if path.startswith(prefix) and slash and not deep:
                entries[step] = {"type": "directory", "path": prefix + step, "oid": commit}
            elif path.startswith(prefix):
                size = {"size": len(content)}
                entries[path] = {"type": "file", "path": path, "oid": git_hash(content), **size}
                if is_large(path):
                    entries[path]["lfs"] = {"oid": sha256(content), "pointerSize": 130, **size}
        end = int(query.get("cursor", [0])[0]) + PAGE
        following = f"{self.url}{urlsplit(x.path).path}?recursive={deep}&cursor={end}"
        link = {"Link": f'<{following}>; rel="next"'} if end < len(entries) else {}
        x.answer(200, json.dumps([*entries.values()][end - PAGE : end]).encode(), link)

    def resolve(self, x, commit, path):
        content, headers = self.commits[commit].get(path), {"X-Repo-Commit": commit}
        if content is None:
            refuse(x, 404, "EntryNotFound", **headers)
        elif is_large(path):
            signature = uuid.uuid4().hex
            self.grants[signature] = x.headers.get("Range")
            headers["Location"] = f"{self.cdn.url}/{sha256(content)}?{signature}"
            headers |= {"X-Linked-Etag": sha256(content), "X-Linked-Size": str(len(content))}
            x.answer(302, headers=headers)
        else:
            target = f"/api/resolve-cache/models/{NAME}/{commit}/{quote(path)}"
            x.answer(307, headers=headers | {"Location": target})


@contextlib.contextmanager
def serving():
    with web.serving() as server, web.serving() as cdn:
        yield Hub(server, cdn)
