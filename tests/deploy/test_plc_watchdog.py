import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.structured_text import FunctionBlock

SOURCE = (Path(__file__).parents[2] / "deploy/plc/TrimtabWatchdog.st").read_text()


class Plc:
    """One cycle a second. The heartbeat wraps often, as a narrow node's would."""

    def __init__(self):
        self.block, self.now, self.heartbeat = FunctionBlock(SOURCE), 0, 5

    def run(self, seconds, value=1.5, quality=192, beating=True, rearm=False):
        for _ in range(seconds):
            self.now += 1
            self.heartbeat = (self.heartbeat + beating) % 8
            signals = {"SensorValue": value, "Quality": quality, "Heartbeat": self.heartbeat, "Rearm": rearm}
            self.block.cycle(self.now, LowLimit=0.0, HighLimit=6.0, **signals)
        return self.block["Output"], self.block["Passing"], self.block["Cause"]


def armed():
    plc = Plc()
    plc.run(2)
    assert plc.run(1, rearm=True) == (1.5, True, 0)
    return plc


def test_it_passes_nothing_until_armed():
    assert Plc().run(60) == (0.0, False, 1)


def test_it_cannot_be_armed_on_values_left_from_before_a_restart():
    assert Plc().run(1, beating=False, rearm=True) == (0.0, False, 1)


def test_it_passes_good_values_while_the_heartbeat_wraps():
    assert armed().run(100, value=2.0) == (2.0, True, 0)


def test_it_holds_through_a_short_uncertain_spell_and_resumes():
    plc = armed()
    assert plc.run(290, value=3.0, quality=64) == (1.5, False, 0)
    assert plc.run(1, value=2.0) == (2.0, True, 0)


@pytest.mark.parametrize(
    ("seconds", "fault", "cause"),
    [
        (12, {"beating": False}, 2),
        (1, {"quality": 0, "value": 3.0}, 3),
        (1, {"quality": 191, "value": 3.0}, 3),
        (302, {"quality": 64, "value": 3.0}, 4),
        (1, {"value": 6.5}, 5),
        (1, {"value": math.nan}, 5),
    ],
)
def test_a_fault_holds_the_value_until_rearmed(seconds, fault, cause):
    plc = armed()
    assert plc.run(seconds, **fault) == (1.5, False, cause)
    assert plc.run(1, **fault, rearm=True) == (1.5, False, cause)
    assert plc.run(30, value=2.0, rearm=True) == (1.5, False, cause), "a stuck button must not re-arm"
    assert plc.run(30, value=2.0) == (1.5, False, cause)
    assert plc.run(1, value=2.0, rearm=True) == (2.0, True, 0)


@given(
    st.lists(st.tuples(st.floats(-1, 7), st.sampled_from([0, 64, 192, 192]), st.booleans(), st.booleans()))
)
def test_the_output_only_ever_moves_to_a_good_value_within_limits(cycles):
    plc, before = armed(), 1.5
    for value, quality, beating, rearm in cycles:
        output, *_ = plc.run(4, value, quality, beating, rearm)
        assert output == before or (output == value and quality == 192 and 0 <= value <= 6)
        before = output
