import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.control import KILN_BUNDLE
from trimtab.control.bundle import ControlBundle
from trimtab.control.controller import Controller, Reading
from trimtab.control.reasons import WORDS
from trimtab.control.settings import ControllerSettings
from trimtab.control.task import scan_period
from trimtab_training.dynamics.electric_kiln import PERIOD, ElectricKiln

BUNDLE = ControlBundle.load(KILN_BUNDLE)
WRITE = {
    "opcua": "plc",
    "value": "ns=2;s=Move",
    "heartbeat": "ns=2;s=Beat",
    "limits": [10, 90],
    "rate_limit": {"change": 20, "per": "1min"},
}
STEP = 10  # the rate limit, in one period
KEYS = {"model": "m", "measurement": "t", "setpoint": "sp", "actuator": "p", "enable": "on", "write": WRITE}


def settings(**changes):
    return ControllerSettings.model_validate({**KEYS, "mode": "active", **changes})


class Loop:
    def __init__(self, bundle=BUNDLE, **changes):
        self.controller, self.kiln = Controller(bundle, settings(**changes)), ElectricKiln(1)
        self.time, self.setpoint, self.load, self.most_power = 0, 750.0, 0.0, 100.0

    def scan(self, **readings):
        reading = Reading(self.kiln.measure()[0], self.setpoint, self.kiln.power[0], 1.0)._replace(**readings)
        decision = self.controller.scan(self.time, reading)
        power = decision.move if decision.state == "controlling" else self.kiln.power[0]
        self.kiln.advance(np.array([min(power, self.most_power)]), self.load)
        self.time += PERIOD
        return decision

    def run(self, periods, **readings):
        return [self.scan(**readings) for _ in range(periods)]

    def engaged(self):
        self.scan(enable=0)
        assert self.scan().state == "controlling"
        return self


@pytest.mark.parametrize("method", ["dic", "imc"])
def test_it_brings_the_kiln_to_a_new_setpoint(method):
    loop = Loop(method=method).engaged()
    loop.setpoint = 790
    loop.run(60)
    assert loop.kiln.temperature[0] == pytest.approx(790, abs=1)


def test_imc_removes_the_offset_that_a_load_leaves_under_dic():
    offsets = {}
    for method in "dic", "imc":
        loop = Loop(method=method).engaged()
        loop.load = 10
        loop.run(150)
        offsets[method] = abs(loop.kiln.temperature[0] - 750)
    assert offsets["imc"] < 0.7 < 2 < offsets["dic"]


def test_a_longer_filter_makes_calmer_moves():
    def travel(**changes):
        return np.abs(np.diff([decision.move for decision in Loop(**changes).engaged().run(100)])).mean()

    assert travel(filter="20min") < 0.5 * travel(filter="30s")


def test_after_a_start_it_holds_until_enable_goes_off_and_on_and_then_makes_no_step():
    loop = Loop()
    loop.setpoint = 800
    assert {(each.state, each.reasons, each.move) for each in loop.run(5)} == {
        ("holding", ("restarted",), None)
    }
    assert loop.scan(enable=0).state == "off"
    loop.kiln.power = np.array([37.0])
    assert [each.move for each in loop.run(3)] == [37, 37 + STEP, 37 + 2 * STEP]


def test_an_unreadable_enable_is_off_but_is_not_the_operator_turning_it_off():
    loop = Loop().engaged()
    decision = loop.scan(enable=math.nan)
    assert (decision.state, decision.reasons, decision.move) == ("off", ("enable_unreadable",), None)
    assert loop.scan().state == "holding"
    loop.engaged()


@pytest.mark.parametrize(
    ("tag", "value", "reason"),
    [
        ("measurement", math.nan, "measurement_failed"),
        ("measurement", math.inf, "measurement_failed"),
        ("measurement", 1382, "measurement_out_of_range"),
        ("setpoint", math.nan, "setpoint_failed"),
        ("setpoint", 0, "setpoint_out_of_range"),
        ("actuator", math.nan, "actuator_failed"),
        ("actuator", 32767, "actuator_out_of_range"),
        ("actuator", 5, "actuator_outside_limits"),
    ],
)
def test_one_bad_input_holds_it_until_enable_goes_off_and_on(tag, value, reason):
    loop = Loop().engaged()
    for decision in [loop.scan(**{tag: value}), *loop.run(3)]:
        assert (decision.state, decision.move) == ("holding", None)
        assert reason in decision.reasons
    loop.engaged().run(40)
    assert loop.kiln.temperature[0] == pytest.approx(750, abs=1)


def test_enabling_during_a_fault_does_not_let_it_start_by_itself_later():
    loop = Loop()
    loop.scan(enable=0)
    loop.scan(measurement=math.nan)
    assert loop.scan().state == "holding"


def test_a_frozen_measurement_does_not_drive_the_kiln_away():
    loop = Loop().engaged()
    assert loop.run(30, measurement=745.0)[-1].reasons == ("measurement_frozen",)


def test_a_measurement_that_is_still_because_the_plant_is_at_rest_is_not_frozen():
    loop = Loop().engaged()
    assert loop.run(200, measurement=750.0, actuator=50.0)[-1].state == "controlling"


def test_the_models_get_the_move_that_was_applied_and_nothing_winds_up():
    fed = []

    def forward(rows):
        fed.append(rows[0, BUNDLE.models.outputs])
        return BUNDLE.models.forward(rows)

    loop = Loop(replace(BUNDLE, models=replace(BUNDLE.models, forward=forward))).engaged()
    loop.setpoint, loop.most_power = 820, 55
    assert loop.run(100)[-1].move == 55 + STEP
    assert max(fed) == 55
    loop.most_power = 100
    assert max((loop.scan(), loop.kiln.temperature[0])[1] for _ in range(80)) == pytest.approx(820, abs=2)


def test_limits_far_wider_than_the_record_do_not_take_the_models_far_out_of_their_range():
    narrow = BUNDLE.manifest.input.model_copy(update={"range": (45.0, 55.0)})
    loop = Loop(replace(BUNDLE, manifest=BUNDLE.manifest.model_copy(update={"input": narrow}))).engaged()
    loop.setpoint = 820
    assert {(each.state, each.reasons, each.move) for each in loop.run(20)} == {
        ("controlling", ("clamped",), 59)
    }


def test_fast_scans_change_nothing_but_how_soon_enable_is_seen():
    slow, fast = Controller(BUNDLE, settings()), Controller(BUNDLE, settings())
    for period in range(20):
        reading = Reading(750 + period / 3, 760, 50 + period, min(period, 1))
        assert fast.scan(period * PERIOD, reading) == slow.scan(period * PERIOD, reading)
        for second in range(1, 30):
            assert fast.scan(period * PERIOD + 1000 * second, reading._replace(measurement=700)).move is None
    assert fast.scan(20 * PERIOD - 1, reading._replace(enable=0)).state == "off"


def test_a_missed_period_is_made_up_and_a_long_silence_holds():
    steady, late = Controller(BUNDLE, settings()), Controller(BUNDLE, settings())
    for period in range(6):
        reading = Reading(750.0 + period, 760, 60, min(period, 1))
        expected = steady.scan(period * PERIOD, reading)
        if period not in (3, 4):
            assert late.scan(period * PERIOD, reading) == expected
    decision = late.scan(20 * PERIOD, reading)
    assert (decision.state, decision.reasons) == ("holding", ("missed_periods",))


def test_a_model_that_gives_no_number_moves_nothing():
    broken = replace(BUNDLE, models=replace(BUNDLE.models, inverse=lambda rows: np.array([math.nan])))
    loop = Loop(broken)
    loop.scan(enable=0)
    assert {(each.reasons, each.move) for each in loop.run(3)} == {(("model_failed",), None)}


def test_shadow_is_the_default_and_only_proposes():
    assert ControllerSettings(model="m", measurement="t", setpoint="sp", actuator="p").mode == "shadow"
    loop = Loop(mode="shadow", write=None, enable=None)
    loop.setpoint = 800
    decisions = loop.run(5, enable=math.nan)
    assert all(each.state == "shadow" and each.move > 80 for each in decisions)


def sometimes_bad(low, high):
    return st.one_of(*[st.floats(low, high)] * 8, st.floats())


SCANS = st.tuples(
    st.sampled_from([1000, PERIOD, PERIOD, PERIOD, 2 * PERIOD]),
    st.builds(
        Reading,
        sometimes_bad(700, 800),
        sometimes_bad(700, 800),
        sometimes_bad(10, 90),
        st.sampled_from([0, 1, 1, 1, 1, math.nan]),
    ),
)


@given(st.lists(SCANS, min_size=20, max_size=60), st.sampled_from(["dic", "imc"]))
def test_whatever_it_reads_a_move_is_allowed_and_within_its_limits(scans, method):
    controller, time, allowed = Controller(BUNDLE, settings(method=method)), 0, False
    for wait, reading in scans:
        time += wait
        decision = controller.scan(time, reading)
        allowed = reading.enable == 0 or (allowed and np.isfinite(reading).all())
        assert set(decision.reasons) <= set(WORDS)
        if decision.state == "controlling":
            assert allowed and reading.enable == 1
        if decision.move is not None:
            assert decision.state == "controlling"
            assert 10 <= decision.move <= 90
            assert abs(decision.move - reading.actuator) <= STEP + 1e-9


@pytest.mark.parametrize("missing", ["enable", "write", "limits", "rate_limit", "heartbeat"])
def test_active_needs_all_its_safeguards(missing):
    keys = {**KEYS, "mode": "active", "write": {key: WRITE[key] for key in WRITE if key != missing}}
    keys.pop(missing, None)
    with pytest.raises(ValueError, match=missing):
        ControllerSettings.model_validate(keys)


def test_scans_go_evenly_into_the_period():
    assert [scan_period(period) for period in (80, 1000, 1500, 30_000)] == [80, 1000, 750, 1000]
