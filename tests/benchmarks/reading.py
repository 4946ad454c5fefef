"""Time and peak memory of reading a tag history in several forms, each in a fresh process.

python -m tests.benchmarks.reading [--rows 1000000] [--tags 20]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

BLOCK = 1000  # rows of values, written again and again under new times
READER = """
import pathlib, sys, time
start = time.process_time()
from trimtab_training.files import FileOptions, hold_blanks, read_tags
table = read_tags([pathlib.Path(sys.argv[1])], FileOptions(timezone="Europe/Berlin"))
read = time.process_time()
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
hold_blanks(table, None, False)
print(f"{table.values.shape}: read {read - start:.1f} s, {peak // 1024} MB; hold {time.process_time() - read:.1f} s")
"""


def write(path, form, rows, tags):
    random = np.random.default_rng(0)
    cells = np.char.mod("%.6g", random.normal(100, 30, (BLOCK, tags))).astype("U16")
    times = pd.date_range("2024-01-01", periods=rows, freq="1min", tz="UTC")
    separator = ","
    if form == "untidy":  # local times, newest first, decimal commas, blanks and words
        separator, cells = ";", np.char.replace(cells, ".", ",").astype("U16")
        cells[random.random(cells.shape) < 0.2] = ""
        cells[random.random(cells.shape) < 0.001] = "I/O Timeout"
        stamps = times.tz_convert("Europe/Berlin").tz_localize(None)[::-1].strftime("%d.%m.%Y %H:%M")
    else:
        stamps = np.datetime_as_string(times.tz_localize(None).to_numpy(), "s", timezone="UTC").tolist()
    names = [f"tag{tag}" for tag in range(tags)]
    if form == "long":
        header = "time,Tag,Value"
        lines = [
            "".join(f"@,{name},{cell}\n" for name, cell in zip(names, row, strict=True)) for row in cells
        ]
    else:
        header = separator.join(["time", *names])
        lines = [separator.join(["@", *row]) + "\n" for row in cells]
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines(lines[row % BLOCK].replace("@", stamp) for row, stamp in enumerate(stamps))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tags", type=int, default=20)
    parser.add_argument("--forms", nargs="+", default=["clean", "untidy", "long"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for form in arguments.forms:
            write(path := Path(folder) / "tags.csv", form, arguments.rows, arguments.tags)
            print(f"{form}, {path.stat().st_size // 10**6} MB", end=" ", flush=True)
            subprocess.run([sys.executable, "-c", READER, path], check=True)


if __name__ == "__main__":
    main()
