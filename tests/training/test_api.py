import pandas as pd
import pytest

from tests.support.records import mill, until
from trimtab.times import to_datetime
from trimtab_training import api

RECORD = mill()
CUT = to_datetime(until(RECORD, 200))


def stamps(times):
    return pd.to_datetime(times, unit="ms", utc=True)


TAGS = pd.DataFrame(RECORD.tags.values, stamps(RECORD.tags.times).rename("time"), RECORD.tags.names)
LABS = pd.DataFrame(
    {
        "sample_time": stamps(RECORD.labs.sample_times),
        "result_time": stamps(RECORD.labs.result_times),
        "value": RECORD.labs.values,
    }
)


def test_a_loaded_model_predicts_what_the_backtest_did(tmp_path):
    api.train(TAGS, LABS, until=CUT, drop=["spare"]).save(tmp_path / "model")
    model = api.load(tmp_path / "model")
    result = api.backtest(TAGS, LABS, CUT, retrain=False, drop=["spare"])
    predicted = model.predict(TAGS, LABS)
    assert predicted.value[predicted.index > CUT].to_numpy() == pytest.approx(
        result.predictions.value.to_numpy()
    )
    assert list(model.inputs.index) == ["feed", "temp", "speed"]
    assert result.summary["verdict"] == "deploy"
    result.save(tmp_path)
    assert (tmp_path / "report.html").exists()


def test_it_predicts_without_labs_and_says_when_they_are_overdue():
    predicted = api.train(TAGS, LABS, CUT, strategy="frozen").predict(TAGS[TAGS.index > CUT])
    assert list(predicted.quality.iloc[[0, 30, -1]]) == ["uncertain", "good", "uncertain"]
    assert predicted.value.notna().all()


@pytest.mark.parametrize(
    ("choices", "message"), [({"strategy": "best"}, "Choose from"), ({"settle": "soon"}, "not a duration")]
)
def test_a_bad_choice_is_a_user_error(choices, message):
    with pytest.raises(api.UserError, match=message):
        api.train(TAGS, LABS, **choices)
