"""A fit from each format beside its library's bare read, and memory at ten times the rows.

Usage: python benchmarks/formats.py [ROWS]
"""

import bz2
import lzma
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import polars as pl
from harness import heading, process, race
from samples import table

import gramfit as gf

COLUMNS = 8

# Each runs in a process of its own, where `folder` holds the rows as Parquet files.
SOURCES = {
    "folder of Parquet files": "folder",
    "iterator of frames": "(pl.read_parquet(path) for path in folder.iterdir())",
    "DuckDB relation": "__import__('duckdb').sql(f'from \"{folder}/*.parquet\"')",
    "open CSV file": "open(folder.with_suffix('.csv'), 'rb')",
    "JSON Lines": "folder.with_suffix('.jsonl')",
    "Arrow IPC": "folder.with_suffix('.arrow')",
}


def write_statistical(frame, path):
    from polars_readstat import write_readstat

    write_readstat(frame, str(path))


def read_statistical(path):
    from polars_readstat import scan_readstat

    return scan_readstat(str(path), preserve_order=True).collect()


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("data.csv", frame.write_csv())


def compressed(module, **level):
    return (
        lambda frame, path: path.write_bytes(module.compress(frame.write_csv().encode(), **level)),
        lambda path: pl.read_csv(module.decompress(path.read_bytes())),
    )


# The extension, the share of the rows (slow formats get fewer), and how to write and read it.
FORMATS = [
    ("arrow", 1, pl.DataFrame.write_ipc, pl.read_ipc),
    ("jsonl", 0.3, pl.DataFrame.write_ndjson, pl.read_ndjson),
    ("dta", 1, write_statistical, read_statistical),
    ("sav", 1, write_statistical, read_statistical),
    ("zip", 0.2, write_zip, lambda path: pl.read_csv(zipfile.ZipFile(path).read("data.csv"))),
    ("bz2", 0.03, *compressed(bz2)),
    ("xz", 0.03, *compressed(lzma, preset=0)),
    (
        "ods",
        0.003,
        lambda frame, path: frame.to_pandas().to_excel(path, engine="odf", index=False),
        pl.read_ods,
    ),
]


def speed(rows, folder):
    heading("A whole fit from each format, beside its library's read")
    frame, formula = table(rows, COLUMNS)
    for suffix, share, write, read in FORMATS:
        part, path = frame.head(int(rows * share)), folder / f"data.{suffix}"
        write(part, path)
        peer = {"its read": partial(partial, read, path)}
        race(f"{suffix}, {part.height:,} rows", partial(gf.lm, formula, path), peer)


def memory(rows, folder):
    frame, formula = table(rows, COLUMNS)
    for n in (1, 10):
        (parts := folder / f"times{n}").mkdir()
        for at in range(2 * n):
            frame.write_parquet(parts / f"{at}.parquet")
        whole = pl.concat([frame.lazy()] * 2 * n)
        whole.sink_csv(parts.with_suffix(".csv"))
        whole.sink_ndjson(parts.with_suffix(".jsonl"))
        whole.sink_ipc(parts.with_suffix(".arrow"))
    print(f"\n## Peak memory\n\n| Source | {2 * rows:,} rows | {20 * rows:,} rows |\n|---|--:|--:|")
    for name, source in SOURCES.items():
        script = (
            "import sys, pathlib, polars as pl, gramfit as gf; folder = pathlib.Path(sys.argv[1]);"
            f"gf.lm({formula!r}, {source})"
        )
        peaks = [process(sys.executable, "-c", script, folder / f"times{n}")() for n in (1, 10)]
        print(f"| {name} | {peaks[0]} MB | {peaks[1]} MB |", flush=True)


def main(rows=500_000):
    with tempfile.TemporaryDirectory() as folder:
        speed(rows, Path(folder))
        memory(rows // 4, Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
