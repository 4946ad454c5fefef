from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.errors import UserError
from trimtab.files import LabFormat, read_labs
from trimtab.times import format_time, from_datetime


def times_of(folder, texts, heading="sample_time", **settings):
    path = folder / "labs.csv"
    path.write_text(f"{heading};value\n" + "".join(f"{text};{n}\n" for n, text in enumerate(texts)), "utf-8")
    labs = read_labs(path, LabFormat(**{"timezone": "UTC"} | settings))
    return [format_time(lab.sample_time) for lab in sorted(labs, key=lambda lab: lab.value)]


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:05:00Z",
        "2026-03-14 16:05:00.0000000 +01:00",
        "2026-03-14T10:05-0500",
        "2026/3/14 15:05",
        "14.03.2026 15:05",
        "14.03.26 15.05.00",
        "14. 3. 2026 15:05",
        "14/03/2026 15:05",
        "3/14/2026 3:05:00 PM",
        "3/14/26 3:05 p.m.",
        "14-Mar-26 15:05:00",
        "14. März 2026 15:05",
        "March 14, 2026 3:05 PM",
        "Sat, 14 Mar 2026 15:05:00 GMT",
        "2026-03-14 16:05 CET",
        "20260314T150500Z",
        "20260314150500",
        "202603141505",
        "1773500700",
        "1773500700000",
        "1773500700000000000",
        "46095,62847",
    ],
)
def test_ways_to_write_one_time(tmp_path, text):
    assert times_of(tmp_path, [text]) == ["2026-03-14T15:05:00Z"]


def test_noon_midnight_and_fractions(tmp_path):
    texts = ["3/14/2026 12:00 AM", "3/14/2026 12:00 PM", "3/14/2026 24:00", "3/15/2026 1:00:00.08"]
    assert times_of(tmp_path, texts) == [
        "2026-03-14T00:00:00Z",
        "2026-03-14T12:00:00Z",
        "2026-03-15T00:00:00Z",
        "2026-03-15T01:00:00.080Z",
    ]


@given(
    st.lists(
        st.datetimes(datetime.fromisoformat("1971-01-01"), datetime.fromisoformat("2068-01-01")), min_size=1
    ),
    st.sampled_from(
        [("%d/%m/%y %H:%M:%S", "dmy"), ("%m/%d/%Y %I:%M:%S %p", "mdy"), ("%d %b %Y %H:%M:%S", None)]
    ),
)
def test_any_time_comes_back(tmp_path_factory, moments, way):
    moments = sorted({moment.replace(microsecond=0, tzinfo=UTC) for moment in moments})
    texts = [moment.strftime(way[0]) for moment in moments]
    read = times_of(tmp_path_factory.mktemp("times"), texts, date_order=way[1])
    assert read == [format_time(from_datetime(moment)) for moment in moments]


def test_a_late_row_settles_the_date_order(tmp_path):
    assert times_of(tmp_path, ["01/02/2026", "13/02/2026"])[0] == "2026-02-01T00:00:00Z"
    assert times_of(tmp_path, ["01/02/2026", "01/13/2026"])[0] == "2026-01-02T00:00:00Z"
    assert times_of(tmp_path, ["01.02.2026"]) == ["2026-02-01T00:00:00Z"]
    assert times_of(tmp_path, ["26-02-01"], date_order="ymd") == ["2026-02-01T00:00:00Z"]


@pytest.mark.parametrize(
    ("texts", "settings", "message"),
    [
        (["01/01/2026 08:00", "01/02/2026 08:00"], {}, r"line 3: '01/02/2026 08:00'.*--date-order dmy\|mdy"),
        (["26-02-01 08:00"], {}, r"line 2.*--date-order dmy\|ymd"),
        (["13/02/2026", "02/14/2026"], {}, r"line 2: '13/02/2026' has the day first.*line 3"),
        (["02/14/2026"], {"date_order": "dmy"}, r"line 2: '02/14/2026' is not a date in the order dmy"),
        (["2026-02-01", "2026-02-30", "2026-03-01"], {}, r"line 3: '2026-02-30' is not a date"),
        (["2026-02-01 10:00", "2026-02-01 25:00"], {}, r"line 3: '2026-02-01 25:00' is not a date"),
        (["23:00", "00:00"], {}, r"line 2: '23:00' is a time of day with no date"),
        (["0", "60"], {}, r"line 2: '0' is not a date"),
        (["2026-02-01 00:00-04:00", "2026-02-01 04:00-08:00"], {}, "periods"),
        (["2026-02-01 10:00"], {"timezone": None}, r"line 2.*names no time zone.*--timezone"),
        (
            ["2026-10-25 02:30"],
            {"timezone": "Europe/Berlin"},
            r"line 2: 2026-10-25 02:30:00 came twice.*--clock-change",
        ),
        (
            ["2026-03-29 02:30"],
            {"timezone": "Europe/Berlin"},
            r"line 2: 2026-03-29 02:30:00 never came.*--clock-change",
        ),
    ],
)
def test_doubt_gets_a_message(tmp_path, texts, settings, message):
    with pytest.raises(UserError, match=message):
        times_of(tmp_path, texts, **settings)


def test_a_heading_can_say_utc(tmp_path):
    assert times_of(tmp_path, ["2026-07-01 10:00"], "Time (UTC)", timezone="Europe/Berlin") == [
        "2026-07-01T10:00:00Z"
    ]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("earlier", ["2026-10-25T00:30:00Z"]), ("later", ["2026-10-25T01:30:00Z"]), ("skip", [])],
)
def test_the_option_settles_a_repeated_hour(tmp_path, choice, expected):
    assert times_of(tmp_path, ["2026-10-25 02:30"], timezone="Europe/Berlin", clock_change=choice) == expected


def test_order_settles_an_hourly_repeated_hour(tmp_path):
    texts = [f"2026-10-25 0{hour}:00" for hour in (1, 2, 2, 3)]
    assert [time[11:13] for time in times_of(tmp_path, texts, timezone="Europe/Berlin")] == [
        "23",
        "00",
        "01",
        "02",
    ]
