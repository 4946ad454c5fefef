import json

import numpy as np
import pytest

from tests.support.evidence import curved_plant, evidence_of, wandering
from trimtab_training.report.statistics import Gain
from trimtab_training.report.summary import judge
from trimtab_training.report.verdict import Case, decide


def test_a_sensor_that_knows_the_plant_is_deployed():
    for seed in range(10):
        tags, truth, values = curved_plant(seed)
        summary = judge(evidence_of(values, truth, tags))
        assert (summary["verdict"], summary["best_baseline"]) == ("deploy", "linear_with_bias")
        assert summary["mae"] == pytest.approx(np.abs(values - truth)[100:].mean())
        assert summary["warnings"] == []


def test_a_sensor_no_better_than_a_line_goes_to_shadow_and_a_worse_one_nowhere():
    tags, _, _ = curved_plant(0)
    noise = np.random.default_rng(1).normal(0, 0.3, (2, 400))
    values = tags[:, 0] + noise[0]
    assert judge(evidence_of(values, tags[:, 0], tags))["verdict"] == "shadow first"
    assert judge(evidence_of(values, tags[:, 0] + noise[1], tags))["verdict"] == "do not deploy"


def best_possible_filter(values, memory, noise):
    """The Kalman filter of a wandering level under noise: no sensor with useless tags can do better."""
    level, variance, predicted = 0.0, 1.0, []
    for value in values:
        predicted.append(level)
        weight = variance / (variance + noise**2)
        level, variance = memory * (level + weight * (value - level)), memory**2 * (1 - weight) * variance
        variance += 1 - memory**2
    return np.array(predicted)


@pytest.mark.parametrize("count", [140, 400])
@pytest.mark.parametrize("kind", ["skewed", "drifting", "returning", "typos"])
def test_labs_unrelated_to_the_tags_are_never_deployed_however_clever_the_sensor(kind, count):
    verdicts = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        tags = np.column_stack([wandering(rng, count, 0.99) for _ in range(3)])
        memory, noise = (0.6, 0.1) if kind == "returning" else (0.995, 0.3)
        values = wandering(rng, count, memory) + rng.normal(0, noise, count)
        predicted = best_possible_filter(values, memory, noise)
        if kind == "skewed":
            values, predicted = rng.lognormal(0, 1, count), np.ones(count)
        if kind == "typos":
            values, predicted = (values + 5) * np.where(rng.random(count) < 0.02, 10, 1), predicted + 5
        verdicts.append(judge(evidence_of(values, predicted, tags))["verdict"])
    assert "deploy" not in verdicts
    assert verdicts.count("shadow first") <= 1


def test_few_labs_or_many_withheld_values_stop_a_deployment():
    tags, truth, values = curved_plant(0)
    assert judge(evidence_of(values, truth, tags, training=375))["verdict"] == "shadow first"
    assert "Only 5 labs" in judge(evidence_of(values, truth, tags, training=395))["reasons"][0]
    summary = judge(evidence_of(values, np.where(np.arange(400) % 4, truth, np.nan), tags))
    assert (summary["verdict"], summary["labs"]["withheld"]) == ("shadow first", 75)


@pytest.mark.parametrize("predicted", [np.nan, 5.0])
def test_nothing_to_judge_still_gives_plain_json(predicted):
    tags, _, _ = curved_plant(0)
    summary = judge(evidence_of(np.full(400, 5.0), np.full(400, predicted), tags))
    assert json.loads(json.dumps(summary, allow_nan=False))["verdict"] == "do not deploy"


def test_a_copy_of_the_lab_is_named_and_stops_a_deployment_only_if_it_is_early():
    tags, truth, values = curved_plant(0)
    names = ["a", "b", "c", "LIMS value"]
    for copy, verdict in ((np.round(values * 10 + 3, 1), "shadow first"), (np.roll(values, 1), "deploy")):
        evidence = evidence_of(values, truth, np.column_stack([tags, copy]), names=names)
        evidence.history.tags[:100:2, 3] = np.nan
        summary = judge(evidence)
        assert summary["lab_copies"] == ["LIMS value"]
        assert "--drop 'LIMS value'" in summary["warnings"][0]
        assert verdict == "deploy" or summary["verdict"] != "deploy"
    assert summary["verdict"] == "deploy"


def test_a_tag_that_only_shares_a_trend_with_the_lab_is_no_copy():
    trend = np.arange(400.0) + np.random.default_rng(0).standard_normal((2, 400))
    assert judge(evidence_of(trend[0], trend[1], trend[1][:, None]))["lab_copies"] == []


@pytest.mark.parametrize(
    ("labs", "from_tags", "advice"),
    [
        (500, Gain(0.1, 0.05, 0.15), "deploy"),
        (500, Gain(0.1, -0.05, 0.2), "shadow first"),
        (50, Gain(0.1, -0.05, 0.2), "do not deploy"),
        (500, Gain(0.02, 0.01, 0.03), "do not deploy"),
    ],
)
def test_beating_the_baselines_is_not_enough_unless_the_tags_help(labs, from_tags, advice):
    assert decide(Case(labs, 1.0, "last lab", Gain(0.3, 0.2, 0.4), from_tags))[0] == advice
