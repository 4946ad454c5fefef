"""Labs with the raw tags behind them: what the queue holds, an export carries and a bundle keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask, State
from trimtab.errors import UserError
from trimtab.models.inputs import Span
from trimtab.models.package import pack_arrays, unpack_arrays, write_durably

QUEUE_FORMAT, QUEUE_VERSION = "trimtab-queue", 1
CAPACITY = 4000  # labs that a bundle keeps, and a queue by default


@dataclass(frozen=True)
class Lab:
    id: str
    sample_time: int
    result_time: int  # on a site, its arrival
    value: float
    window: Floats | None  # (lags, tags), NaN where a tag had failed; None if the plant then is unknown
    follows_change: bool = False  # the first since an instrument was replaced: a step is to be expected


@dataclass(frozen=True)
class Layout:
    """What the rows and columns of a window are."""

    lags: tuple[int, ...]
    tags: tuple[str, ...]

    def convert(self, windows: Floats, source: "Layout") -> Floats:
        """Windows (..., lags, tags) of another layout in this one: the nearest lag, and NaN for a new tag."""
        if source == self:
            return windows
        nearest = np.abs(np.subtract.outer(self.lags, source.lags)).argmin(axis=1)
        columns = [source.tags.index(tag) if tag in source.tags else -1 for tag in self.tags]
        converted: Floats = windows[..., nearest, :][..., columns]
        converted[..., np.equal(columns, -1)] = np.nan
        return converted


@dataclass(frozen=True)
class LabWindows:
    """In order of arrival."""

    layout: Layout
    ids: NDArray[np.str_]
    sample_times: Ints
    result_times: Ints
    values: Floats
    windows: Floats  # (labs, lags, tags)
    withdrawn: Ints = field(
        default_factory=lambda: np.empty(0, np.int64)
    )  # sample times, for bundles to drop

    @classmethod
    def of(cls, layout: Layout, labs: Sequence[Lab], withdrawn: Sequence[int] = ()) -> "LabWindows":
        """Labs with no window are left out."""
        labs = [lab for lab in labs if lab.window is not None]
        return cls(
            layout,
            np.array([lab.id for lab in labs], dtype=np.str_),
            np.array([lab.sample_time for lab in labs], dtype=np.int64),
            np.array([lab.result_time for lab in labs], dtype=np.int64),
            np.array([lab.value for lab in labs], dtype=np.float64),
            np.array([lab.window for lab in labs], dtype=np.float64).reshape(
                -1, len(layout.lags), len(layout.tags)
            ),
            np.array(withdrawn, dtype=np.int64),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Lab]:
        columns = (self.ids, self.sample_times, self.result_times, self.values)
        return map(Lab, *(column.tolist() for column in columns), self.windows)

    @property
    def block(self) -> Floats:
        """The windows as (lags, labs, tags), which is how features take them."""
        return self.windows.transpose(1, 0, 2)

    @property
    def complete(self) -> Mask:
        """No tag had failed at the sample time. Only such labs are trained on."""
        return np.asarray(~np.isnan(self.windows[:, 0]).any(axis=1))

    def take(self, which: Mask | Ints | slice) -> "LabWindows":
        return LabWindows(self.layout, *(column[which] for column in self._columns().values()))

    def joined(self, later: "LabWindows") -> "LabWindows":
        pairs = zip(self._columns().values(), later.in_layout(self.layout)._columns().values(), strict=True)
        return LabWindows(self.layout, *map(np.concatenate, pairs))

    def in_layout(self, layout: Layout) -> "LabWindows":
        return replace(self, layout=layout, windows=layout.convert(self.windows, self.layout))

    def arrays(self) -> State:
        layout = {"lags": np.array(self.layout.lags), "tags": np.array(self.layout.tags)}
        return {**layout, **self._columns(), "withdrawn": self.withdrawn}

    @classmethod
    def from_arrays(cls, arrays: State) -> "LabWindows":
        layout = Layout(tuple(arrays["lags"].tolist()), tuple(arrays["tags"].tolist()))
        names = ("ids", "sample_times", "result_times", "values", "windows", "withdrawn")
        labs = cls(layout, *(arrays[name] for name in names))
        sizes = {len(column) for column in labs._columns().values()}
        if len(sizes) > 1 or labs.windows.shape[1:] != (len(layout.lags), len(layout.tags)):
            raise ValueError("its arrays differ in size")
        return labs

    def _columns(self) -> State:
        return {
            "ids": self.ids,
            "sample_times": self.sample_times,
            "result_times": self.result_times,
            "values": self.values,
            "windows": self.windows,
        }


def write_queue(path: Path, labs: LabWindows) -> None:
    header = {"format": np.array(QUEUE_FORMAT), "version": np.array(QUEUE_VERSION)}
    write_durably(path, pack_arrays({**header, **labs.arrays()}))


def read_queue(path: Path) -> LabWindows:
    try:
        arrays = unpack_arrays(path)
        if str(arrays["format"]) != QUEUE_FORMAT:
            raise ValueError(f"its format is {arrays['format']}")
        if int(arrays["version"]) > QUEUE_VERSION:
            raise UserError(
                f"{path}: queue format {arrays['version']} is newer than this trimtab. Upgrade trimtab."
            )
        return LabWindows.from_arrays(arrays)
    except (ValueError, KeyError) as error:
        raise UserError(
            f"{path}: not a queue export, or damaged ({error}). Make it again with `trimtab queue export`."
        ) from None


def bin_of(values: Floats, bins: Span) -> Ints:
    """0 for rare low values, 1 for common ones, 2 for rare high ones."""
    return np.asarray((values >= bins[0]).astype(np.int64) + (values > bins[1]))


def survivors(values: Floats, bins: Span, capacity: int = CAPACITY) -> Mask:
    """Which labs (oldest first) a full queue keeps.

    The newest half always stays, since retraining needs an unbroken recent run. Among the rest the fullest
    bin gives up its oldest, so rare values outlive common ones.
    """
    keep = np.ones(len(values), dtype=bool)
    if len(values) > capacity:
        older = bin_of(values[: len(values) - capacity // 2], bins)
        newer_in_bin = np.empty(len(older), np.int64)
        for number in range(3):
            newer_in_bin[older == number] = np.arange((older == number).sum())[::-1]
        keep[np.argsort(-newer_in_bin, kind="stable")[: len(values) - capacity]] = False
    return keep
