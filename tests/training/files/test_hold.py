import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trimtab_training.files import hold, hold_blanks
from trimtab_training.record import TagTable


def table_of(text):
    """A digit is a value, `.` a blank and `x` a bad cell."""
    values = np.array([[float(cell) if cell.isdigit() else np.nan] for cell in text])
    return TagTable(("a",), 1000 * np.arange(len(text)), values, np.array([[cell == "."] for cell in text]))


def held(text, until=None, on_change=False):
    values = hold_blanks(table_of(text), until, on_change).values[:, 0]
    return "".join("-" if np.isnan(value) else str(int(value)) for value in values)


def test_a_blank_holds_for_the_usual_gap():
    assert held(".1.2.3.4.....5") == "-112233444---5"


def test_on_change_holds_for_ever_until_a_bad_cell():
    assert held(".12.....x..3.", on_change=True) == "-1222222---33"


def test_usual_gaps_are_not_learned_from_the_future():
    assert held("123...4...5...6...", until=2000) == "1233--44--55--66--"
    assert held("123...4...5...6...") == "123333444455556666"


@given(st.text("12...x", min_size=2, max_size=60), st.text("12...x", max_size=30), st.booleans())
def test_neither_later_rows_nor_the_block_size_change_a_row(past, future, on_change):
    until = 500 * len(past) - 1
    whole = held(past, until, on_change)
    usual, hold._BLOCK_CELLS = hold._BLOCK_CELLS, 3
    try:
        assert held(past + future, until, on_change).startswith(whole)
    finally:
        hold._BLOCK_CELLS = usual
