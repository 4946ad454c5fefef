"""`trimtab report`, on what a real service stored."""

import asyncio
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tests.support.watched_kiln import TRAINED_UNTIL, watched_kiln
from trimtab.errors import UserError
from trimtab.times import DAY, HOUR, format_time
from trimtab_training.commands.report import command


@pytest.fixture(scope="module")
def kiln(tmp_path_factory):
    async def lived():
        async with watched_kiln(tmp_path_factory.mktemp("site"), sensors=("free_lime", "twin")) as kiln:
            await kiln.play(2 * DAY)
            await kiln.service.request(
                "lab_add", sensor="twin", sample_time=TRAINED_UNTIL + 25 * HOUR, value=2, id="x"
            )
            await kiln.service.request("lab_withdraw", sensor="twin", id="x")
            kiln.while_running = await asyncio.to_thread(report, kiln)
        return kiln

    return asyncio.run(lived())


def report(kiln, *arguments):
    line = [str(kiln.site), "--out", str(kiln.site.parent / "out"), "--json", *arguments]
    return json.loads(CliRunner().invoke(command, line, catch_exceptions=False).stdout)["sensors"]


def test_labs_are_scored_against_what_was_published_whether_or_not_the_service_runs(kiln):
    summaries = report(kiln)
    summary, labs = summaries["free_lime"], kiln.record.labs
    table = pd.read_csv(
        kiln.site.parent / "out/free_lime/predictions.csv", parse_dates=["time"], index_col="time"
    )
    arrived = labs.take((labs.sample_times > TRAINED_UNTIL) & (labs.result_times <= TRAINED_UNTIL + 2 * DAY))
    published = table.value.asof(pd.to_datetime(arrived.sample_times, unit="ms", utc=True))
    assert summary["labs"]["scored"] == len(arrived) == summaries["twin"]["labs"]["scored"]
    assert summary["mae"] == pytest.approx(np.abs(published - arrived.values).mean())
    assert summary["mae"] == kiln.while_running["free_lime"]["mae"]
    assert summary["labs"]["training"] > 300
    assert summary["baselines"]["linear_with_bias"]["mae"] < summary["baselines"]["last_lab"]["mae"]


def test_a_period_and_a_sensor_can_be_chosen(kiln):
    start, end = (format_time(TRAINED_UNTIL + hours * HOUR) for hours in (11, 21))
    summaries = report(kiln, "--sensor", "twin", "--from", start, "--to", end, "--threshold", "1.5")
    assert list(summaries) == ["twin"]
    assert (summaries["twin"]["period"], summaries["twin"]["labs"]["scored"]) == (
        {"from": start, "to": end},
        5,
    )


def test_a_period_with_no_labs_is_shown_and_one_with_no_scans_is_explained(kiln):
    quiet = report(kiln, "--to", format_time(TRAINED_UNTIL + HOUR))["twin"]
    assert (quiet["scans"], quiet["mae"], quiet["verdict"]) == (6, None, "do not deploy")
    with pytest.raises(UserError, match="no prediction of free_lime in that period"):
        report(kiln, "--from", "2031-01-01")
    with pytest.raises(UserError, match="has no sensor 'twim'"):
        report(kiln, "--sensor", "twim")
