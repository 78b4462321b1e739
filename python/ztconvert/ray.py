"""Conversion on a Ray cluster: plan once, write each output file in a task, then publish."""

import os
import time
from collections.abc import Mapping
from contextlib import chdir, suppress
from typing import Any, Unpack

import ray
from ray.util.queue import Queue

from . import _native
from ._errors import make_error
from ._keywords import Path, Paths, WriteOptions, as_paths, command_line
from ._plugins import plugin_folders
from ._reports import ConvertReport, Progress

__all__ = ["convert"]


def _write(words: list[str], folder: str, fingerprint: str, stop: Queue, file: int) -> object:
    next_check = 0.0

    def check(*_: int) -> None:
        nonlocal next_check
        if time.monotonic() >= next_check:
            if not stop.empty():
                raise make_error("Cancelled", "the conversion was abandoned")
            next_check = time.monotonic() + 1

    check()
    with chdir(folder if os.path.isdir(folder) else "/"):
        plan = _native.Plan(words, plugin_folders(), check)
        if plan.fingerprint() != fingerprint:
            raise make_error("Conflict", "a worker sees other input, or has other plugins")
        return plan.write(file)


def _abandon(plan: _native.Plan, tasks: list[Any], stop: Queue) -> None:
    # ray.cancel of a task that is just ending loses its receipt, or aborts this process.
    stop.put(True)
    receipts = []
    for task in tasks:
        with suppress(ray.exceptions.RayError):
            receipts.append(ray.get(task))
    plan.discard(receipts)


def convert(
    input: Paths,
    output: Path,
    *,
    progress: Progress | None = None,
    task_options: Mapping[str, Any] | None = None,
    **options: Unpack[WriteOptions],
) -> ConvertReport:
    """As ztconvert.convert, and with the same files, each written by one task.

    So pass `max_shard_size`, unless the model keeps shards of its own. Every node must reach the
    input and the output by the same paths. `task_options` goes to Ray's `options()`.
    """
    words = command_line("convert", [*as_paths(input), output], options, WriteOptions)
    plan = _native.Plan(words, plugin_folders())
    planned = ConvertReport.of(plan.report())
    if planned.dry_run:
        return planned

    defaults = {"num_cpus": options.get("threads") or 1, "scheduling_strategy": "SPREAD"}
    write = ray.remote(_write).options(**{**defaults, **(task_options or {})})
    stop = Queue(actor_options={"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1})
    request = ray.put(words), os.getcwd(), plan.fingerprint(), stop
    sizes = {write.remote(*request, index): file.bytes for index, file in enumerate(planned.files)}
    try:
        waiting, receipts, done = list(sizes), [], 0
        while waiting:
            [task], waiting = ray.wait(waiting)
            receipts.append(ray.get(task))
            done += sizes[task]
            if progress:
                progress(done, sum(sizes.values()))
        return ConvertReport.of(plan.publish(receipts))
    except BaseException as error:
        _abandon(plan, list(sizes), stop)
        if isinstance(error, ray.exceptions.RayTaskError):
            raise error.cause from error
        raise
