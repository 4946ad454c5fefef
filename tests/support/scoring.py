"""Backtests of `Plant`s, scored as a controller would see them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trimtab.models.manifest import Recipe
from trimtab_training.files import hold_blanks
from trimtab_training.options import Options
from trimtab_training.playback import Playback
from trimtab_training.record import LabTable, Record, TagTable
from trimtab_training.report.baselines import linear_with_bias
from trimtab_training.train import train


class Played(NamedTuple):
    errors: np.ndarray  # for each lab sampled after training: the lab minus the value standing then
    inside: np.ndarray  # whether it was inside the band
    times: np.ndarray  # its sample time
    playback: Playback

    @property
    def mae(self):
        return float(np.abs(self.errors).mean())

    def events(self, kind):
        return [event for event in self.playback.events if event.kind == kind]


def record_of(plant):
    labs = LabTable(
        np.arange(len(plant.values)).astype(str), plant.sample_times, plant.result_times, plant.values
    )
    return Record(TagTable(tuple(plant.names), plant.times, plant.tags, np.isnan(plant.tags)), labs)


def play(record, until, *, truth=None, retrain=True, **recipe):
    """`truth` is what the labs should have said, where the record has typos."""
    options, labs = Options(Recipe(**recipe), until), record.labs
    bundle = train(record, options)
    record = replace(record, tags=hold_blanks(record.tags, until, False))
    playback = Playback(record, bundle, options, retrain, np.unique(labs.sample_times))
    scored, scans = labs.sample_times > until, playback.scans
    times, truth = labs.sample_times[scored], (labs.values if truth is None else truth)[scored]
    values = np.nan_to_num(scans.at(times)[0], nan=labs.values[labs.result_times <= until].mean())
    rows = scans.times.searchsorted(times, side="right") - 1
    return Played(truth - values, (scans.lows[rows] <= truth) & (truth <= scans.highs[rows]), times, playback)


def play_plant(plant, **choices):
    return play(record_of(plant), plant.train_until, **choices)


def linear_mae(plant):
    """Of the backtest's own linear model with lab bias."""
    inputs = plant.tags[plant.times.searchsorted(plant.sample_times, side="right") - 1]
    predicted = linear_with_bias(record_of(plant).labs, inputs, plant.result_times <= plant.train_until)
    return float(np.abs(predicted - plant.values)[plant.sample_times > plant.train_until].mean())


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))
