"""The wheel by itself, in a Debian root that has nothing but apt and Python."""

import json
import os
import shutil
import sys
from pathlib import Path

import models
import pytest
import wheel_package
from command import ROOT, execute, ok, peer, report, sha256


def test_it_does_the_job_in_a_minimal_debian_root():
    if os.geteuid() != 0 or execute("unshare", "--mount", "--net", "true").status != 0:
        pytest.skip("making a root and entering it needs root's rights")
    peer(ROOT / "tools/install-packages", "mmdebstrap")
    peer("mmdebstrap", "--variant=apt", "--include=python3-venv", "bookworm", "root")
    work = Path("root/work")
    shutil.copytree(models.hub_folder(), work / "hub")
    for_debian = ["--python-version=3.11", "--only-binary=:all:", "--dest", work]
    peer(sys.executable, "-m", "pip", "download", *for_debian, wheel_package.path())

    script = """
        command -v cc && exit 1
        cd /work
        python3 -m venv fresh
        . fresh/bin/activate
        pip install --no-index --find-links . ztconvert >&2
        ztconvert --quiet --no-sync hub/ m.gguf
        ztconvert --quiet --no-sync m.gguf m.zt
        ztconvert --quiet --no-sync m.zt back.gguf
        python -c 'import ztconvert; assert ztconvert.load("m.zt")["token_embd.weight"].any()'
        for plugin in fresh/lib/*/site-packages/ztconvert/lib/ztconvert/plugins/*.so; do
          ldd -r "$plugin" 2>&1 | { ! grep -e 'not found' -e undefined >&2; }
        done
        ztconvert plugins --json
    """
    enter = ["unshare", "--mount", "--net", "--root=root", "--mount-proc"]
    listed = json.loads(peer(*enter, "env", "-i", "PATH=/usr/bin", "bash", "-ec", script))
    ok("--no-sync", models.hub_folder(), "m.gguf")
    assert sha256(work / "m.gguf") == sha256(work / "back.gguf") == sha256("m.gguf")
    ours = [{each["name"] for each in found["plugins"]} for found in (listed, report("plugins"))]
    assert ours[0] == ours[1]
