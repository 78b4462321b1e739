"""Whatever a damaged file does to libhdf5, the command ends with an error that names the file.

ZT_DAMAGE_STRIDE=1 damages every byte of each sample, which is some 44,000 runs.
"""

import contextlib
import json
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import BINARY, execute, ok, refused

STRIDE = int(os.environ.get("ZT_DAMAGE_STRIDE", "199"))
GRID = np.arange(48, dtype="f4").reshape(6, 8)


def add_attributes(file):
    file.attrs.update(name="small", names=["a", "bc"], fixed=np.array([b"x", b"yz"]), on=True)
    file.create_dataset("layer/w", data=GRID).attrs["scale"] = np.float16(0.5)
    file["soft"], file["tied"] = h5py.SoftLink("/layer/w"), file["layer/w"]


def add_deflated(file):
    file.create_dataset("w", data=GRID, chunks=(3, 4), compression=1, shuffle=True)
    file.create_dataset("holes", (9, 9), "i2", chunks=(4, 4), fillvalue=-1)[4, 4] = 5


def add_other_filters(file):
    file.create_dataset("summed", data=GRID, chunks=(3, 4), fletcher32=True)
    file.create_dataset("scaled", data=GRID.astype("i4"), chunks=(3, 8), scaleoffset=0)
    file.create_dataset("szip", data=GRID, chunks=(6, 8), compression="szip")


def add_many(file):
    for i in range(9):
        file[f"d{i}"], file.attrs[f"a{i}"] = GRID[0], str(i)
    file.create_dataset("grows", data=GRID, chunks=(3, 4), maxshape=(None, None), compression=1)


def write(add, libver="earliest"):
    with h5py.File("m.h5", "w", libver=(libver, "v110")) as file:
        add(file)
    return Path("m.h5").read_bytes()


def damage(sound, at):
    Path("bad.h5").write_bytes(sound[:at] + bytes([sound[at] ^ 0xFF]) + sound[at + 1 :])
    return "bad.h5"


def hanging_file():
    """The size of a string in the global heap is wrong, and libhdf5 1.10 loops."""
    sound = write(lambda file: file.attrs.update(name="small"))
    return damage(sound, sound.index(b"GCOL") + 24)


@pytest.mark.parametrize(
    ("add", "libver"),
    [
        (add_attributes, "earliest"),
        (add_deflated, "earliest"),
        (add_other_filters, "earliest"),
        (add_many, "v110"),
    ],
)
def test_a_damaged_byte_is_harmless_or_an_error(add, libver):
    sound = write(add, libver)
    ok("--no-sync", "m.h5", "out.zt")
    for at in range(0, len(sound), STRIDE):
        outcome = execute(BINARY, "--json", "--force", "--no-sync", damage(sound, at), "out.zt")
        assert outcome.status in (0, 1), at
        if outcome.status == 1:
            error = json.loads(outcome.stdout)["error"]
            assert "bad.h5" in error["message"], at
            assert error["kind"] != "Plugin", at


def test_a_crash_while_listing_prints_one_error():
    sound = write(add_attributes)
    string = sound.index(struct.pack("<IQ", len("small"), sound.index(b"GCOL")))
    outcome = execute(BINARY, "ls", damage(sound, string + 15)).expect(1)
    assert "bad.h5" in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1


def test_a_crash_in_a_filter_names_the_tensor():
    with h5py.File("m.h5", "w") as file:
        summed = file.create_dataset("summed", (8,), "u1", chunks=(8,), fletcher32=True)
        summed.id.write_direct_chunk((0,), b"ab")  # shorter than a checksum
    message = refused("m.h5", "out.zt")["message"]
    assert "m.h5" in message
    assert "summed" in message


def test_a_chunk_larger_than_the_base_memory_is_read():
    with h5py.File("m.h5", "w") as file:
        shape = (300 << 20,)
        file.create_dataset("w", shape, "u1", chunks=shape, compression=1, fletcher32=True)[0] = 1
    ok("--no-sync", "m.h5", "out.zt")


def parents_of_running():
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = path.read_text().rpartition(") ")[2].split()[:2]
            if state != "Z":
                parents[path.parent.name] = int(parent)
    return parents


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGKILL, -9)])
def test_a_hung_helper_ends_with_the_command(number, status):
    with subprocess.Popen([BINARY, "ls", hanging_file()], stderr=subprocess.DEVNULL) as command:
        time.sleep(0.5)
        children = [pid for pid, parent in parents_of_running().items() if parent == command.pid]
        if not children:
            pytest.skip("this libhdf5 does not hang on the file")
        command.send_signal(number)
        assert command.wait(timeout=1) == status
    time.sleep(0.2)
    assert children[0] not in parents_of_running()


def plugin_copy():
    """The options that load the plugin from a folder that lacks its helper."""
    Path("plugins").mkdir()
    shutil.copy(next(BINARY.parents[1].glob("lib*/**/ztconvert/plugins/hdf5.so")), "plugins")
    return ["--plugin", "plugins/hdf5.so"]


def test_a_missing_helper_is_named():
    write(add_attributes)
    assert "plugins/hdf5-helper" in refused("ls", *plugin_copy(), "m.h5")["message"]


def reply(body):
    return struct.pack("<QQ", 7, len(body)) + body


ROOT_REPLY = reply(bytes(8))
INVALID_REPLIES = {
    "an unknown kind": struct.pack("<QQ", 99, 0),
    "a huge read": struct.pack("<4Q", 6, 16, 0, 1 << 60),
    "a reply of the wrong length": reply(bytes(9)),
    "a huge reply": ROOT_REPLY + struct.pack("<QQ", 7, 1 << 60),
    "a huge count": ROOT_REPLY + reply(struct.pack("<QQ", 0, 1 << 60)),
}


@pytest.mark.parametrize("case", INVALID_REPLIES)
def test_an_invalid_reply_is_refused(case):
    write(add_attributes)
    options = plugin_copy()
    Path("replies").write_bytes(INVALID_REPLIES[case])
    Path("plugins/hdf5-helper").write_text("#!/bin/sh\ncat replies >&0\nexec sleep 60\n")
    Path("plugins/hdf5-helper").chmod(0o755)
    message = refused("ls", *options, "m.h5")["message"]
    assert ("metadata_bytes" if case == "a huge reply" else "invalid answer") in message
