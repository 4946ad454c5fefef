"""Writes a record as the clean tag and lab files that `trimtab train` reads."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trimtab.arrays import Ints
from trimtab.times import SECOND
from trimtab_training.record import Record


def write_history(record: Record, folder: Path) -> tuple[Path, Path]:
    """Returns the paths of tags.csv and labs.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    tags_file, labs_file = folder / "tags.csv", folder / "labs.csv"
    tags, labs = record.tags, record.labs
    table = pd.DataFrame(tags.values, index=_iso(tags.times), columns=list(tags.names))
    table.to_csv(tags_file, index_label="time")
    columns = {"sample_time": _iso(labs.sample_times), "result_time": _iso(labs.result_times)}
    pd.DataFrame({**columns, "value": labs.values, "id": labs.ids}).to_csv(labs_file, index=False)
    return tags_file, labs_file


def _iso(times: Ints) -> NDArray[np.str_]:
    moments = times.astype("datetime64[ms]")
    return np.datetime_as_string(moments, unit="ms" if (times % SECOND).any() else "s", timezone="UTC")
