"""predictions.csv, written by Arrow: Python's own formatting would take longer than the backtest."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from trimtab.engine.quality import BAD, QUALITY_NAMES
from trimtab.times import SECOND
from trimtab_training.playback import Scans

HEADER = ("time", "value", "low", "high", "quality", "member")
_ROWS_AT_ONCE = 100_000  # bounds the memory that the text takes


def _iso_times(times: np.ndarray, unit: str) -> pa.Array:
    # Arrow writes "2026-03-01 14:00:00" quickly, and is slow with any other form, so two bytes are put right.
    plain = pa.array(times.astype("datetime64[ms]").astype(f"datetime64[{unit}]")).cast(pa.string())
    width = len(plain[0].as_py())
    letters = np.full((len(times), width + 1), ord("Z"), np.uint8)
    letters[:, :width] = np.frombuffer(plain.buffers()[2], np.uint8, len(times) * width).reshape(-1, width)
    letters[:, 10] = ord("T")
    return pa.array(letters.view(f"S{width + 1}").ravel()).cast(pa.string())


def write_predictions(scans: Scans, path: Path) -> None:
    unit = "ms" if (scans.times % SECOND).any() else "s"
    quality_names = pa.array(list(QUALITY_NAMES.values()))
    members = pa.array(scans.member_ids, pa.string())
    with path.open("wb") as file:
        file.write(",".join(HEADER).encode() + b"\n")
        for start in range(0, len(scans.times), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            quality = (scans.qualities[rows, None] == np.array(list(QUALITY_NAMES))).argmax(axis=1)
            bad = scans.qualities[rows] == BAD
            columns = [
                _iso_times(scans.times[rows], unit),
                *(
                    pa.array(each[rows], mask=bad | np.isnan(each[rows]))
                    for each in (scans.values, scans.lows, scans.highs)
                ),
                quality_names.take(quality),
                members.take(scans.members[rows]),
            ]
            csv.write_csv(
                pa.table(columns, HEADER), file, csv.WriteOptions(include_header=False, quoting_style="none")
            )
