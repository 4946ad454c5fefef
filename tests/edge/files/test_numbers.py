import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.errors import UserError
from trimtab.files.formats import TableFormat
from trimtab.files.numbers import find_decimal_mark, read_number


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234,5", ",", 1234.5),
        ("1,5", ".", 1.5),
        ("12,34,567.5", ".", 1234567.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("\u22123", ".", -3),
        ("(3.5)", ".", -3.5),
        ("3,5-", ",", -3.5),
        ("1,5E+03", ",", 1500),
        ("12 %", ".", 12),
        ("\uff11\uff0e\uff15", ".", 1.5),
        ("TRUE", ".", 1),
    ],
)
def test_written_numbers(text, mark, value):
    assert read_number(text, mark) == value


@pytest.mark.parametrize(
    "text", ["", "Bad", "[-11059] No Good Data", "inf", "NaN", "1e999", "1_000", "1.2.3", "10²"]
)
def test_what_is_no_number(text):
    assert math.isnan(read_number(text, "."))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_comes_back_with_either_mark(value):
    assert read_number(repr(value), ".") == value
    assert read_number(repr(value).replace(".", ","), ",") == value


def mark_of(texts, usual=None, **settings):
    return find_decimal_mark(
        [(f"line {n}", text) for n, text in enumerate(texts, 2)], usual, TableFormat(**settings)
    )


def test_other_cells_settle_the_mark():
    assert mark_of(["1,234", "0,5"]) == ","
    assert mark_of(["1,234", "0.5"]) == "."
    assert mark_of(["1.234"], usual=".") == "."


@pytest.mark.parametrize(
    ("texts", "usual"), [(["1.234"], None), (["1,234"], "."), (["1,234", "0.5", "0.7", "2,5"], ".")]
)
def test_an_unsettled_mark_is_asked_for(texts, usual):
    with pytest.raises(UserError, match=r"line 2: '1.234'.*--decimal"):
        mark_of(texts, usual)
    assert mark_of(texts, usual, decimal="comma") == ","
