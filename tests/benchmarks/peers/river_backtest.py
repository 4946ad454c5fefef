"""River's streaming random patches on one plant: learns each lab as it arrives, and predicts at every scan."""

import json
import sys
from pathlib import Path

import pandas as pd
from river import ensemble

plant, out = map(Path, sys.argv[1:])
tags = pd.read_csv(plant / "tags.csv", parse_dates=["time"], index_col="time").ffill()
labs = pd.read_csv(plant / "labs.csv", parse_dates=["sample_time", "result_time"])
until = pd.Timestamp(json.loads((plant / "plant.json").read_text())["train_until"])
rows = ((tags - tags[:until].mean()) / tags[:until].std()).fillna(0).to_dict("records")
sampled = tags.index.searchsorted(labs.sample_time, side="right") - 1
known, values = labs.result_time.searchsorted(tags.index, side="right"), labs.value.tolist()
model, learned, predictions = ensemble.SRPRegressor(seed=1), 0, []
first = tags.index.searchsorted(until, side="right")
for row in range(first, len(rows)):
    for lab in range(learned, known[row]):
        model.learn_one(rows[sampled[lab]], values[lab])
    learned = known[row]
    predictions.append(model.predict_one(rows[row]))
pd.Series(predictions, tags.index[first:], name="value").to_csv(out)
