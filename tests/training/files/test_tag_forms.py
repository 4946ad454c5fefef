"""Each way of saving one history gives the same table, or a message that names the cause."""

from datetime import datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pytest

from trimtab.errors import UserError
from trimtab_training.files import FileOptions, Notes, hold_blanks, read_tags, sources, tags_from_frame
from trimtab_training.files import options as limits

ZONE = "Europe/Berlin"
TIMES = pd.date_range("2026-10-24T12:00Z", periods=144, freq="10min")  # the clocks go back in it
NAMES = ("4711", 'Draft; "cold", <b>', "Kiln speed")
VALUES = np.random.default_rng(0).normal([1400, 0, 3], [300, 50, 1], (len(TIMES), 3)).round(3)
WIDE = pd.DataFrame(VALUES, TIMES.rename("time"), list(NAMES)).reset_index()
ISO = "%Y-%m-%dT%H:%M:%SZ"


def written(way, zone="UTC", frame=WIDE):
    return frame.assign(time=frame["time"].dt.tz_convert(zone).dt.strftime(way))


def long(frame):
    return frame.melt("time", var_name="Tag", value_name="Value")


def csv(frame, **how):
    return frame.to_csv(**{"index": False} | how)


def with_rows_after_header(text, *rows):
    header, rest = text.split("\n", 1)
    return "\n".join([header, *rows, rest])


@pytest.fixture(params=[4_000_000, 700], ids=["one block", "many blocks"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_CHARACTERS", request.param)

    def read(*texts, notes=None, **settings):
        paths = [tmp_path / f"tags{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(settings.get("encoding", "utf-8")))
        return read_tags(paths, FileOptions(**settings), notes)

    return read


def assert_clean(table):
    assert table.names == NAMES
    np.testing.assert_array_equal(table.times, TIMES.as_unit("ms").astype(np.int64))
    np.testing.assert_array_equal(table.values, VALUES)
    assert table.blank is None


CLEAN = written(ISO)
LOCAL = written("%d.%m.%Y %H:%M", ZONE)
TWO_COLUMNS = written("%I:%M %p", ZONE).assign(Date=written("%m/%d/%Y", ZONE)["time"])
FORMS = {
    "clean": [csv(CLEAN)],
    "decimal commas": ["\ufeff" + csv(CLEAN, sep=";", decimal=",", lineterminator="\r\n")],
    "quoted decimal commas": [csv(CLEAN, decimal=",")],
    "tabs, old Mac": [csv(CLEAN, sep="\t", lineterminator="\r")],
    "thousands": [
        csv(CLEAN, sep=";", float_format=lambda value: f"{value:_}".replace(".", ",").replace("_", "."))
    ],
    "titles and units": [
        "Kiln 1,,,\nFrom:,2026-10-24,To:,2026-10-25\n2026-10-26 08:00,by,night,shift\n\n"
        + with_rows_after_header(csv(CLEAN), ",°C,Pa,rpm", ",,,")
        + "\n,,,\nAverage,1,2,3\n144 rows\n"
    ],
    "time heads the units row": [with_rows_after_header(csv(CLEAN).removeprefix("time"), "Time,°C,Pa,rpm")],
    "a row of descriptions": [
        with_rows_after_header(csv(CLEAN), ",Inlet,Hood,Drive", "dd.mm.yyyy,K,mbar,1/min")
    ],
    "empty columns": [csv(CLEAN.assign(**{"": None}).iloc[:, [4, 0, 1, 4, 2, 3, 4]])],
    "trailing separators": [csv(CLEAN).replace("\n", ",\n").replace(",\n", "\n", 1)],
    "spaces": [
        csv(CLEAN.rename(columns={"time": " TIME ", "4711": " 4711 "}), sep="\t").replace("\t", "\t ")
    ],
    "index and remarks": [csv(CLEAN.assign(remark="two\nlines, here"), index=True)],
    "columns in another order": [csv(CLEAN.iloc[:, ::-1])],
    "newest first": [csv(CLEAN[::-1])],
    "shuffled and repeated": [csv(pd.concat([CLEAN, CLEAN[:30]]).sample(frac=1, random_state=0))],
    "two exports in one file": [csv(CLEAN[:80]) + "\ufeff" + csv(CLEAN[70:])],
    "files by period": [
        csv(CLEAN[70:]),
        csv(CLEAN[:80].rename(columns={"Kiln speed": "KILN SPEED"}), sep=";"),
    ],
    "files by tag": [csv(CLEAN.iloc[:, :2]), csv(long(CLEAN.iloc[:, [0, 2, 3]]))],
    "long": [csv(long(CLEAN))],
    "long, shuffled": [csv(long(CLEAN).sample(frac=1, random_state=0), sep=";", decimal=",")],
    "long, other names": [csv(long(CLEAN).sort_values("time").set_axis(["Wann", "Was", "Wieviel"], axis=1))],
    "a time for each tag": [csv(CLEAN.iloc[:, [0, 1, 0, 2, 0, 3]])],
    "epoch seconds": [csv(WIDE.assign(time=TIMES.as_unit("s").astype(np.int64)))],
    "offsets": [csv(written("%Y-%m-%d %H:%M:%S%z", ZONE))],
}
LOCAL_FORMS = {
    "wide": LOCAL,
    "newest first": LOCAL[::-1],
    "date and time": TWO_COLUMNS[["Date", "time", *NAMES]],
    "long by tag": long(LOCAL),
    "long by time": long(LOCAL).iloc[np.arange(VALUES.size).reshape(3, -1).T.ravel()],
    "each row twice": LOCAL.loc[LOCAL.index.repeat(2)],
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_that_need_no_option(read, form):
    assert_clean(read(*FORMS[form]))


@pytest.mark.parametrize("form", LOCAL_FORMS)
def test_local_time_through_the_repeated_hour(read, form):
    text = csv(LOCAL_FORMS[form], sep=";", decimal=",")
    assert_clean(read(text, timezone=ZONE))
    with pytest.raises(UserError, match=r"line \d+.*--timezone"):
        read(text)


@pytest.mark.parametrize(
    "frame", [LOCAL.sort_values("time", kind="stable"), LOCAL.sample(frac=1, random_state=0)]
)
def test_a_repeated_hour_that_order_cannot_settle(read, frame):
    with pytest.raises(UserError, match=r"line \d+: 2026-10-25 02:.0:00 came twice.*--clock-change"):
        read(csv(frame), timezone=ZONE)
    assert len(read(csv(frame), timezone=ZONE, clock_change="skip").times) == len(TIMES) - 12


def test_the_missing_hour_leaves_no_gap(read):
    table = read("time,a\n2026-03-29 01:59,1\n2026-03-29 03:00,2\n", timezone=ZONE)
    assert np.diff(table.times).tolist() == [60_000]


def test_another_encoding(read):
    assert_clean(read(csv(CLEAN), encoding="utf-16"))


@pytest.mark.parametrize(
    "frame",
    [
        WIDE,
        WIDE.assign(time=TIMES.as_unit("ns").astype(np.int64)),
        WIDE.set_index("time"),
        long(WIDE).astype({"Tag": "category"}),
        CLEAN,
    ],
)
def test_parquet_and_frames(tmp_path, frame):
    frame.to_parquet(tmp_path / "tags")
    assert_clean(read_tags([tmp_path / "tags"]))
    assert_clean(tags_from_frame(frame))


def test_workbook_with_date_and_time_cells_and_errors(tmp_path):
    book = openpyxl.Workbook()
    day = datetime.fromisoformat("2026-03-14")
    for row in (
        ["Kiln 1"],
        ["Date", "Time", 4711],
        [day, time(0), 1.5],
        [day, time(1), "#N/A"],
        [day, time(2)],
    ):
        book.active.append(row)
    book.save(tmp_path / "tags.xlsx")
    table = read_tags([tmp_path / "tags.xlsx"], notes=(notes := Notes()))
    assert (table.names, np.diff(table.times).tolist()) == (("4711",), [3_600_000] * 2)
    assert table.blank[:, 0].tolist() == [False, False, True]
    assert notes.bad_cells == {"4711": {"#N/A": 1}}


@pytest.mark.parametrize("layout", [lambda frame: frame, long])
def test_historian_words_are_bad_and_counted(read, layout):
    words = [
        "I/O Timeout",
        "Bad",
        "Bad",
        "Calc Failed",
        "[-11059] No Good Data For Calculation",
        "#N/A",
        "inf",
    ]
    frame = CLEAN.astype(object)
    frame.iloc[100:108, 3] = [*words, None]
    notes = Notes()
    for table in (read(csv(layout(frame)), notes=notes), tags_from_frame(layout(frame))):
        assert np.argwhere(np.isnan(table.values)).tolist() == [[row, 2] for row in range(100, 108)]
        assert np.argwhere(table.blank).tolist() == [[107, 2]]
    assert notes.bad_cells == {"Kiln speed": {word: words.count(word) for word in words}}


@pytest.mark.parametrize(
    "names", [("signal", "value"), ("at", "day"), ("name", "u"), ("°C", "温度"), ("1", "2")]
)
def test_a_tag_may_have_any_name(read, names):
    table = read(f"time,{','.join(names)}\n2026-03-14T00:00Z,45000,45001\n2026-03-14T00:01Z,45002,45003\n")
    assert (table.names, table.values.tolist()) == (names, [[45000, 45001], [45002, 45003]])


def test_rows_of_blanks_are_rows(read):
    table = read("time,a,b\n2026-03-14T00:00Z,,\n2026-03-14T00:01Z\n2026-03-14T00:01:00.080Z,1,2\n")
    assert np.diff(table.times).tolist() == [60_000, 80]


PANEL = """"VarName","TimeString","VarValue","Validity","Time_ms"
"a","2/3/2026 5:00:00 PM",1,1,46056708333.3
"b","2/3/2026 5:00:00 PM",2,1,46056708333.3
"a","2/3/2026 5:00:05 PM",9,0,46056708391.2
"$RT_OFF$","2/3/2026 5:00:07 PM",0,2,46056708414.4
"a","2/3/2026 5:00:10 PM",3,1,46056708449.1
"$RT_COUNT$",6,,,,
"""


def test_a_panels_log(read):
    table = read(PANEL, notes=(notes := Notes()))
    assert table.times[0] == pd.Timestamp("2026-02-03T17:00Z").timestamp() * 1000
    np.testing.assert_array_equal(table.values, [[1, 2], [np.nan, np.nan], [3, np.nan]])
    assert notes.bad_cells == {"a": {"Validity 0": 1}}
    held = hold_blanks(read(PANEL, on_change=True), None, on_change=True)
    np.testing.assert_array_equal(held.values[:, 1], [2, 2, np.nan, np.nan])


def test_quality_columns(read):
    table = read("time,a,a.Quality,pump,pump status\n2026-03-14,1,Good,5,0\n2026-03-15,2,Bad,5,1\n")
    assert table.names == ("a", "pump", "pump status")
    np.testing.assert_array_equal(table.values[:, 0], [1, np.nan])
    coded = "time,tag,value,status\n2026-03-14,a,1,0\n2026-03-15,a,2,8\n"
    with pytest.raises(UserError, match=r"'0', '8'.*--good-quality"):
        read(coded)
    np.testing.assert_array_equal(read(coded, good_quality="0").values[:, 0], [1, np.nan])


def test_two_values_for_one_time(read):
    text = "time,a\n2026-03-14 10:00,1\n2026-03-14 10:00,2\n2026-03-14 10:01,3\n"
    with pytest.raises(UserError, match=r"line 3: 'a' is 2 .* says 1 .*--keep-last"):
        read(text)
    assert read(text, keep_last=True).values[:, 0].tolist() == [2, 3]


def test_thinning_never_shows_a_value_early(read):
    table = read(csv(long(CLEAN)), thin="1h")
    np.testing.assert_array_equal(table.values[:-1], VALUES[::6])
    assert table.times[-1] > TIMES[-1].timestamp() * 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,a\n", "no rows"),
        ("a,b\n1,2\n", "no column of dates and times.*--time-column"),
        ("time,a,a\n2026-03-14,1,2\n", "2 columns named 'a'"),
        ("time,a\n2026-03-14,x\n", "no cell of 'a' holds a number"),
        ("Time,a\n23:00,1\n00:00,2\n", "line 2: '23:00' is a time of day with no date"),
        ("from,to,a\n2026-03-14,2026-03-15,1\n", "which of 'from', 'to'.*--time-column"),
        ("time\ta\n14.03.2026\t1.234\n", "line 2: '1.234'.*--decimal"),
        (
            csv(CLEAN) + csv(CLEAN, header=False) + "2026-13-01,1,2,3\n",
            "line 290: '2026-13-01' is not a date",
        ),
        (csv(CLEAN) + csv(CLEAN, header=False) + "2026-12-01,1,5,2,3\n", "line 290 has 5 cells"),
        (
            csv(CLEAN) + csv(CLEAN, header=False) + '2026-12-01,1,2,"3\n2026-12-02,1,2,3\n',
            "line 290: a double quote",
        ),
        (csv(CLEAN) + ",1,2,3\n" * 20, "has values but no time"),
        ("time," + "a," * 6000 + "\n2026-03-14,1\n", "the limit is 5,000"),
    ],
    ids=lambda text: text[-30:],
)
def test_faults_name_place_and_remedy(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_file_past_the_limit_is_refused_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 100)
    monkeypatch.setattr(sources, "_text_blocks", None)
    with pytest.raises(UserError, match="past the limit"):
        read(csv(CLEAN))
