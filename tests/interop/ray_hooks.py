"""What the workers of test_ray.py run when they start."""

import os
import signal
import time
from contextlib import suppress

import ztconvert._native as native


def die_once():
    """The first to write a file is killed before it can report that."""

    class Plan(native.Plan):
        def write(self, file):
            receipt = super().write(file)
            with suppress(FileExistsError):
                os.mkdir("killed")
                os.kill(os.getpid(), signal.SIGKILL)
            return receipt

    native.Plan = Plan


def stall_after_the_first():
    """Every task but one stays in its first report of progress, until that raises."""

    class Plan(native.Plan):
        def __init__(self, words, plugin_folders, progress):
            def stall(*at):
                for _ in range(600):
                    progress(*at)
                    time.sleep(0.1)
                os.makedirs("never stopped", exist_ok=True)

            with suppress(FileExistsError):
                os.mkdir("first")
                stall = progress
            super().__init__(words, plugin_folders, stall)

    native.Plan = Plan
