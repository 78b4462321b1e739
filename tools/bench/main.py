"""Runs the benchmark's cases in a scratch folder, and prints their table."""

import argparse
import contextlib
import importlib
import re
import sys
import tempfile
from pathlib import Path

import report
from command import ROOT
from harness import BUILD, Row

AREAS = sorted(
    path.stem.removesuffix("_cases") for path in Path(__file__).parent.glob("*_cases.py")
)
TABLE = re.compile(r"^\| Case \|.*\n(\|.*\n)*", re.MULTILINE)


def measure(areas: list[str]) -> list[Row]:
    rows: list[Row] = []
    print(report.HEADER)
    for area in areas:
        # Beside the build, which is on a disk; a temporary folder may be in memory.
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch, contextlib.chdir(scratch):
            for row in importlib.import_module(f"{area}_cases").cases():
                print(report.table_line(row), flush=True)
                rows.append(row)
    return rows


def write_table(page: Path, rows: list[Row]) -> None:
    table = "\n".join([report.HEADER, *map(report.table_line, rows)]) + "\n"
    page.write_text(TABLE.sub(lambda _: table, page.read_text(), count=1))


def write_docs(rows: list[Row]) -> None:
    by_type = [row for row in rows if row.peer == "libggml-base"]
    write_table(ROOT / "docs/benchmarks-by-type.md", by_type)
    write_table(ROOT / "docs/benchmarks.md", [row for row in rows if row not in by_type])
    (ROOT / "docs/benchmarks.svg").write_text(report.chart(rows))


def main() -> int:
    parser = argparse.ArgumentParser("tools/bench/run", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}")
    parser.add_argument("--write", action="store_true", help="update the pages in docs/")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"there is no area {', '.join(sorted(unknown))}")
    if args.write and args.areas:
        parser.error("--write replaces the whole table, so it takes no AREA")

    rows = measure(args.areas or sorted(AREAS, key=lambda area: area != "convert"))
    if args.write:
        write_docs(rows)
    missed = sum(not row.met for row in rows)
    print(f"\n{len(rows) - missed} targets met, {missed} missed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
