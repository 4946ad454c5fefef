import subprocess
import sys
from datetime import datetime

import openpyxl
import pytest
from pydantic import ValidationError

from trimtab.errors import UserError
from trimtab.files import LabFormat, Notes, read_labs
from trimtab.times import HOUR, parse_time

T0 = parse_time("2026-03-14T06:00:00Z")
CLEAN = [(T0, T0 + 2 * HOUR, 1.25), (T0 + 4 * HOUR, T0 + 6 * HOUR, 0.9)]


@pytest.fixture
def read(tmp_path):
    def read(text, notes=None, **settings):
        path = tmp_path / "labs.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_labs(path, LabFormat(**{"timezone": "UTC"} | settings), notes)

    return read


def facts(labs):
    return sorted((lab.sample_time, lab.result_time, lab.value) for lab in labs)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "\ufeffLab report\r\nPrinted:;15.03.2026;\r\n\r\n; Sample Time ;RESULT TIME;Free lime\r\n;;;%\r\n"
            ";14.03.2026 10:00;14.03.2026 12:00;0,9\r\n;;;\r\n;14.03.2026 06:00;14.03.2026 08:00;1,25\r\n"
            ";Mean;;1,07\r\n",
            {},
        ),
        ("Date\tTime\tFCaO\tLSF\n14/03/2026\t7:00\t1.25\t95\n14/03/2026\t11:00\t0.9\t96\n",
         {"column": "fcao", "delay": "2h", "timezone": "Europe/Berlin"}),
        ("Date,Sampled,Reported,No,FCaO\n2026-03-14,06:00,08:00,1,1.25\n2026-03-14,10:00,12:00,2,0.9\n", {}),
        ("sep=;\nTime;Test;Result\n2026-03-14 06:00;FCaO;1.25\n2026-03-14 06:00;LSF;95\n2026-03-14 10:00;fcao;0.9\n",
         {"where": {"test": "FCaO"}, "delay": "2h"}),
        ("Time;Test;Result\n2026-03-14 06:00;FCaO;1.25\n2026-03-14 06:00;LSF;95\n2026-03-14 10:00;FCaO;0.9\n",
         {"column": "FCaO", "delay": "2h"}),
        ("Start,End,value\n2026-03-14 05:00,2026-03-14 07:00,1.25\n2026-03-14 09:00,2026-03-14 11:00,0.9\n",
         {"delay": "1h"}),
        ("Sample time,Sample date,Result time,Result date,value\n06:00,2026-03-14,08:00,2026-03-14,1.25\n"
         "10:00,2026-03-14,12:00,2026-03-14,0.9\n", {}),
        ("time,value\n2026-03-14 07:00,1.25\n2026-03-14 11:00,0.9\n", {"delay": "1h", "window": "2h"}),
        ('a,b,value,remark\n2026-03-14 08:00,2026-03-14 06:00,1.25,"wet;\nagain, later"\n'
         '2026-03-14 12:00,2026-03-14 10:00,0.9\n',
         {"sample_time": "b", "result_time": "a"}),
        ("Probe;Wert °\n14.03.2026 06:00;1,25\n14.03.2026 10:00;0,9\n".encode("cp1252"),
         {"encoding": "cp1252", "delay": "2h"}),
    ],
)  # fmt: skip
def test_forms_give_the_clean_result(read, text, settings):
    assert facts(read(text, **settings)) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time;Wert °\n2026-03-14;1\n".encode("cp1252"), "not UTF-8.*--encoding"),
        ("time,value\n2026-03-14,1\n".encode("utf-16"), "not UTF-8.*--encoding"),
        ("", "holds no table"),
        (
            "Date,Time,value\n2026-03-14,14:00,1\n2026-03-14,22:00,2\n2026-03-14,06:00,3\n",
            "line 4.*passes midnight",
        ),
        ("Date,Hour,value\n2026-03-14,6,1\n", "line 2: '6' under 'Hour' is not a time of day"),
        ("2026-03-14,1\n2026-03-15,2\n", "no header"),
        ("time,a,b\n2026-03-14,1,2\n", "which of 'a', 'b'.*--lab-column"),
        ("time,test,value\n2026-03-14,A,1\n2026-03-15,B,2\n", "mixes results for 'A', 'B'.*--lab-where"),
        ("time,value\n2026-03-14,1\n2026-03-15,1,5\n", "line 3 has 3 cells"),
        ('time,value\n2026-03-14,"1\n2026-03-15,2\n', "line 2: a double quote"),
        (
            "sample_time,result_time,value\n2026-03-14 10:00,2026-03-14 09:00,1\n",
            "line 2: the result time.*before",
        ),
        ("id,sample_time,value\nS1,2026-03-14,1\nS2,,2\n", "line 3: the result '2' has no sample time"),
        ("date,time,value\n2026-03-14,06:00,1\n,08:00,2\n", r"line 3: '08:00 \(no date\)'"),
        (
            "time,value\n" + "".join(f"2026-03-1{n // 2},{n}\n" for n in range(8)),
            "several values.*--lab-repeats",
        ),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
    ],
)
def test_faults_name_place_and_remedy(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_ids_and_missing_result_times(read):
    labs = read(
        "id,sample_time,value\n007,2026-03-14T06:00Z,1\n,2026-03-14T10:00Z,2\nB,2026-03-14T06:00Z,3\n"
    )
    assert {(lab.id, lab.result_time) for lab in labs} == {
        ("007", None),
        ("2026-03-14T10:00:00Z", None),
        ("B", None),
    }
    assert read("sample_time,value\n") == []


def test_a_result_with_only_a_date_is_known_at_the_end_of_that_day(read):
    assert (
        read("sample_time,result_time,value\n2026-03-14 06:00,2026-03-14,1\n")[0].result_time
        == T0 + 18 * HOUR
    )


def test_repeats_and_corrections(read):
    notes = Notes()
    rows = [("06", "09", 1.25), ("06", "08", 1.25), ("10", "12", 0.9), ("10", "11", 9.0)]
    text = "".join(
        f"2026-03-14 {sample}:00,2026-03-14 {result}:00,{value}\n" for sample, result, value in rows
    )
    assert facts(read("sample_time,result_time,value\n" + text, notes)) == CLEAN
    assert notes.counts == {"Repeated labs, read once": 1, "Labs corrected by a later row": 1}


def test_the_newer_row_corrects_whichever_way_the_file_runs(read):
    rows = ["2026-03-14,9\n", "2026-03-14,1\n", "2026-03-15,2\n"]
    for ordered in (rows, rows[::-1]):
        assert [lab.value for lab in read("time,value\n" + "".join(ordered))] == [1, 2]
    assert [lab.value for lab in read("time,value\n" + "".join(rows), repeats="mean")] == [5, 2]


def test_recurring_ids_lose_no_lab(read):
    labs = read("id,time,value\n" + "".join(f"{n % 2},2026-03-1{n},{n}\n" for n in range(8)))
    assert len({lab.id for lab in labs}) == 8


@pytest.mark.parametrize(
    ("censored", "values"), [("limit", [0.1, 5, 1]), ("half", [0.05, 5, 1]), ("skip", [1])]
)
def test_censored_labs_and_words(read, censored, values):
    notes = Notes()
    text = "time;value\n2026-03-14;<0,1\n2026-03-15;> 5\n2026-03-16;n.d.\n2026-03-17;1\n"
    assert [lab.value for lab in read(text, notes, censored=censored)] == values
    assert notes.counts.pop("Labs that are not numbers, left out") == 1
    assert notes.counts.total() == 2


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for name in ("Kiln 1", "Kiln 2"):
        sheet = book.create_sheet(name)
        for row in (
            [],
            [None, None, "LSF", "FCaO"],
            [None, None, "-", "%"],
            [None, datetime.fromisoformat("2026-03-14 06:00"), None, 1.25],
            [None, datetime.fromisoformat("2026-03-14 08:00"), 95, "#N/A"],
            [None, datetime.fromisoformat("2026-03-14 10:00"), None, "0,9"],
        ):
            sheet.append(row)
    book.save(path := tmp_path / "labs.xlsx")
    form = LabFormat(column="FCaO", delay="2h", timezone="UTC")
    with pytest.raises(UserError, match=r"'Kiln 1', 'Kiln 2'.*--sheet"):
        read_labs(path, form)
    notes = Notes()
    assert facts(read_labs(path, form.overridden({"sheet": "kiln 2"}), notes)) == CLEAN
    assert notes.units == {"FCaO": "%"}
    assert "row 5: '#N/A'" in notes.lines()[0]


@pytest.mark.parametrize(
    "settings", [{"colum": "a"}, {"timezone": "Mars"}, {"encoding": "hex"}, {"delay": 2}]
)
def test_faulty_formats_are_refused(settings):
    with pytest.raises(ValidationError):
        LabFormat(**settings)


def test_the_gateway_needs_no_training_library(tmp_path):
    (path := tmp_path / "labs.csv").write_text("sample_time,value\n2026-03-14T06:00Z,1\n")
    program = (
        "import sys, pathlib; sys.modules.update(dict.fromkeys(['pandas', 'pyarrow', 'python_calamine']));"
        "from trimtab.files import read_labs; print(read_labs(pathlib.Path(sys.argv[1]))[0].value)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True, timeout=120) == "1.0\n"
