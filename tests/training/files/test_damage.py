"""However a file is damaged, reading gives a result or a message, never a traceback."""

from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.errors import UserError
from trimtab.files import LabFormat, read_labs
from trimtab_training.files import FileOptions, read_record, read_tags

SOUND = [
    "time,a,b\n2026-03-14T00:00Z,1.5,2\n2026-03-14T00:01Z,,Bad\n2026-03-14T00:02Z,3,4\n",
    "Title\n\nDate;Time;Tag;Value;Quality\n;;;%;\n25.10.2026;02:30;a;1,5;Good\n25.10.2026;02:10;a;<2;Bad\n",
    'id,sample_time,result_time,value\n"A",1773500700,1773500800,1\nB,1773500900,,2\n',
]
SCRAPS = [
    "",
    "\n",
    "\r",
    ",",
    ";",
    "\t",
    '"',
    " ",
    "\0",
    "9",
    "0",
    "-",
    ":",
    ".",
    "x",
    "\u0130",
    "\u0663",
    "1e999",
    "\x0c",
]
EDITS = st.tuples(st.integers(0, 110), st.sampled_from([0, 1, 3, 20, 200]), st.sampled_from(SCRAPS))


@settings(max_examples=300)
@given(
    st.sampled_from(SOUND), st.lists(EDITS, min_size=1, max_size=4), st.sampled_from([None, "Europe/Berlin"])
)
def test_damaged_text(tmp_path_factory, text, edits, zone):
    for place, length, scrap in edits:
        text = text[:place] + scrap + text[place + length :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_bytes(text.encode())
    with suppress(UserError):
        table = read_tags([path], FileOptions(timezone=zone))
        assert (np.diff(table.times) > 0).all()
        assert table.values.shape == (len(table.times), len(table.names))
    with suppress(UserError):
        labs = read_labs(path, LabFormat(timezone=zone))
        assert len({lab.id for lab in labs}) == len(labs)
        assert np.isfinite([lab.value for lab in labs]).all()
    with suppress(UserError):
        record = read_record(
            [path], [path], FileOptions(timezone=zone, labs=LabFormat(column="a", delay="1h"))
        )
        assert "a" not in record.tags.names
