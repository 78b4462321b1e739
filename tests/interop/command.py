"""Drives ztconvert and its peers from outside. Arguments may be paths or numbers."""

import hashlib
import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("ZTCONVERT") or ROOT / "build/release/bin/ztconvert").absolute()
TIMEOUT_SECONDS = 300

Environment = Mapping[str, str] | None


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    def expect(self, status: int) -> "Outcome":
        assert self.status == status, f"exit {self.status}: {self.stderr}{self.text[-2000:]}"
        return self


def execute(program: object, *args: object, env: Environment = None) -> Outcome:
    """Runs any program to its end. `env` adds to the environment."""
    done = subprocess.run(
        [str(word) for word in (program, *args)],
        input=b"",
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"))


def peer(program: object, *args: object, env: Environment = None) -> str:
    """What another program prints. It must succeed."""
    return execute(program, *args, env=env).expect(0).text


def ok(*args: object, env: Environment = None) -> Outcome:
    """Runs ztconvert, which must succeed. Warnings are in the outcome's `stderr`."""
    return execute(BINARY, *args, env=env).expect(0)


def report(*args: object, env: Environment = None) -> Any:
    """What ztconvert prints under --json."""
    return json.loads(ok("--json", *args, env=env).stdout)


def checks_passed(plugin: str, *samples: object) -> set[str]:
    """Runs `plugins check` on one of our plugins, and gives the names of the checks that passed."""
    (path,) = (p["path"] for p in report("plugins")["plugins"] if p["name"] == plugin)
    checks = report("plugins", "check", path, *samples)["checks"]
    return {check["name"].rpartition(": ")[2] for check in checks if check["outcome"] == "passed"}


def refused(*args: object, env: Environment = None) -> Any:
    """The kind, rule and message of a failure, which must change nothing in the working folder."""

    def snapshot() -> dict[Path, tuple[int, int]]:
        stats = {path: path.lstat() for path in Path().rglob("*")}
        return {p: (0, 0) if p.is_dir() else (s.st_size, s.st_mtime_ns) for p, s in stats.items()}

    before = snapshot()
    outcome = execute(BINARY, "--json", *args, env=env).expect(1)
    assert snapshot() == before
    return json.loads(outcome.stdout)["error"]


def tensors(*args: object) -> dict[str, Any]:
    """The entries of `ls --json`, by name."""
    return {entry["name"]: entry for entry in report("ls", *args)["tensors"]}


def cat(*args: object) -> bytes:
    return ok("cat", *args).stdout


def sha256(path: str | Path) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, hashlib.sha256).hexdigest()


def digests(folder: str | Path) -> dict[str, str]:
    """The sha256 of every file under a folder, by relative name."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): sha256(path) for path in files}
