import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from trimtab.errors import UserError
from trimtab.files import LabFormat
from trimtab.times import HOUR, MINUTE, format_time
from trimtab_training.commands.inspect import command
from trimtab_training.files import FileOptions, Notes, from_frames, read_record

TIMES = pd.date_range("2026-03-14T00:00Z", periods=600, freq="1min")
MILLISECONDS = TIMES.as_unit("ms").astype(np.int64).to_numpy()
TAGS = pd.DataFrame({"time": TIMES, "feed": np.arange(600) / 4, "valve": 1.0})
LABS = pd.DataFrame(
    {"sample_time": TIMES[::10], "result_time": TIMES[::10] + pd.Timedelta("2h"), "value": np.arange(60) / 8}
)


@pytest.fixture
def save(tmp_path):
    def save(frame, name):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def assert_clean(record):
    assert record.tags.names == ("feed", "valve")
    np.testing.assert_array_equal(record.tags.values, TAGS[["feed", "valve"]])
    np.testing.assert_array_equal(record.labs.sample_times, MILLISECONDS[::10])
    np.testing.assert_array_equal(record.labs.result_times, MILLISECONDS[::10] + 2 * HOUR)
    np.testing.assert_array_equal(record.labs.values, LABS["value"])
    assert record.labs.ids.tolist() == [format_time(time) for time in MILLISECONDS[::10]]


def lab_options(**settings):
    return FileOptions(labs=LabFormat(**settings))


def test_files_and_frames(save):
    assert_clean(read_record([save(TAGS, "t")], [save(LABS[20:], "l1"), save(LABS[:30][::-1], "l2")]))
    assert_clean(from_frames(TAGS.set_index("time"), LABS))


def test_no_delay_is_ever_assumed():
    labs = LABS.drop(columns="result_time")
    with pytest.raises(UserError, match=r"row 1: this lab has no result time.*--lab-delay"):
        from_frames(TAGS, labs)
    assert_clean(from_frames(TAGS, labs, lab_options(delay="2h")))


def test_local_labs_beside_zoned_tags_need_their_zone():
    local = LABS.assign(
        **{name: LABS[name].dt.tz_convert("Asia/Kolkata").dt.tz_localize(None) for name in LABS.columns[:2]}
    )
    with pytest.raises(UserError, match=r"names no time zone, though the tags do.*--lab-timezone"):
        from_frames(TAGS, local)
    assert_clean(from_frames(TAGS, local, FileOptions(timezone="Asia/Kolkata")))


SPARSE = TAGS.assign(FCaO=LABS["value"].set_axis(range(0, 600, 10)))


@pytest.mark.parametrize(
    "frame",
    [
        SPARSE,
        SPARSE.ffill(),
        SPARSE.assign(LSF=SPARSE["FCaO"] + 90),
        SPARSE.melt("time", var_name="Tag").dropna(),
    ],
    ids=["sparse", "held", "other results", "long"],
)
def test_labs_in_the_tags_file_never_become_a_tag(save, frame):
    path = save(frame, "both.csv")
    record = read_record([path], [path.parent / "." / path.name], lab_options(column="FCaO", delay="2h"))
    assert_clean(record)
    assert record.target == "FCaO"


def test_labs_by_position_with_stops_and_reversals(save):
    moves = np.random.default_rng(1).choice([0, 0, 1, 2, 3, -3], 600)
    tenths = 28_000 + np.cumsum(moves)
    rows = np.flatnonzero(np.append(True, np.diff(np.maximum.accumulate(tenths)) > 0))
    tags = save(TAGS.assign(Depth=tenths / 10), "t")
    labs = save(pd.DataFrame({"Depth (m)": tenths[rows] / 10, "density": rows / 8}), "l")
    with pytest.raises(UserError, match="--lab-distance"):
        read_record([tags], [labs], lab_options(position_tag="depth"))
    record = read_record([tags], [labs], lab_options(position_tag="depth", distance=2), notes := Notes())
    known = rows[tenths[rows] + 20 <= tenths.max()]
    assert record.tags.names == ("feed", "valve")
    np.testing.assert_array_equal(record.labs.sample_times, MILLISECONDS[known])
    np.testing.assert_array_equal(
        record.labs.result_times, [MILLISECONDS[np.argmax(tenths >= tenths[row] + 20)] for row in known]
    )
    assert list(notes.counts.values()) == [len(rows) - len(known)]
    by_time = read_record([tags], [labs], lab_options(position_tag="depth", delay="5min")).labs
    np.testing.assert_array_equal(by_time.result_times, MILLISECONDS[rows] + 5 * MINUTE)


def inspect(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def test_inspect(save):
    tags = TAGS[5:].drop(range(101, 130)).astype({"feed": object})
    tags.loc[200, "feed"] = "I/O Timeout"
    arguments = ["--tags", save(tags, "t"), "--labs", save(LABS, "l")]
    found = json.loads(inspect(*arguments, "--json"))
    assert (found["first"], found["rows"], found["cadence_ms"]) == ("2026-03-14T00:05:00Z", 566, MINUTE)
    assert found["gaps"]["longest"] == [{"from": "2026-03-14T01:40:00Z", "duration_ms": 30 * MINUTE}]
    assert [(tag["bad_cells"], tag["constant"]) for tag in found["tags"]] == [(1, False), (0, True)]
    counts = {
        "count": 60,
        "usable": 57,
        "with_every_tag": 56,
        "outside_period": 1,
        "in_gaps": 2,
        "delay_ms": 2 * HOUR,
    }
    assert counts.items() <= found["labs"].items()
    assert "1 x 'I/O Timeout'" in inspect(*arguments)


def test_a_sensors_lab_format_comes_from_the_site_file(save, tmp_path):
    (site := tmp_path / "site.yaml").write_text(
        "name: kiln\nstate_dir: state\nmqtt: {host: 127.0.0.1}\ntags: {feed: {mqtt: feed}}\n"
        "sensors: {lime: {model: model, labs: {format: {column: FCaO, delay: 3h}}}}\n"
    )
    labs = LABS.drop(columns="result_time").assign(FCaO=7.5)
    arguments = [
        "--tags",
        save(TAGS, "t"),
        "--labs",
        save(labs, "l"),
        "--site",
        site,
        "--sensor",
        "lime",
        "--json",
    ]
    found = json.loads(inspect(*arguments))["labs"]
    assert (found["median"], found["delay_ms"]) == (7.5, 3 * HOUR)
    assert json.loads(inspect(*arguments, "--lab-delay", "1h"))["labs"]["delay_ms"] == HOUR


@pytest.mark.parametrize(
    "option", [("--timezone", "Mars"), ("--lab-delay", "2"), ("--lab-where", "x"), ("--thin", "0s")]
)
def test_a_faulty_option_is_named(option):
    with pytest.raises(UserError, match=option[0]):
        inspect(*option)
