"""Models change while the service runs, with no missed scan and no step."""

from dataclasses import replace

import pytest

from tests.support.records import mill, mill_bundle, with_labs
from tests.support.site import SENSOR, TRAINED_UNTIL, USUAL, serving, write_site
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import read_queue
from trimtab.models.manifest import Recipe
from trimtab.store.export import export_queue
from trimtab.store.models import MODELS_KEPT, live_bundle_path
from trimtab.times import parse_time
from trimtab_training.options import Options
from trimtab_training.train import retrain, train


def trained(record=None, **options):
    return train(
        record or mill(), Options(Recipe(strategy="recent-error", block=100), TRAINED_UNTIL, **options)
    )


def saved(bundle, folder):
    bundle.save(folder / bundle.manifest.id)
    return str(folder / bundle.manifest.id)


async def test_export_retrain_and_install(tmp_path, site):
    async with serving(site) as rig:
        while not rig.status()["retrain"]["due"]:
            await rig.play(10)
        assert "retraining_due" in [event.kind for event in await rig.stored("events")]
        settings, before = rig.service.host.site, rig.status()
        assert export_queue(settings, SENSOR, tmp_path / "queue") == before["queue"]["size"] >= 100
        new = retrain(Bundle.load(live_bundle_path(settings, SENSOR)), read_queue(tmp_path / "queue"))
        await rig.play(25)  # labs that came while it was trained are caught up on
        await rig.ask("model_install", bundle=saved(new, tmp_path))
        assert rig.sensor.live.engine.fold.new_labs in (2, 3)
        (prediction,) = await rig.play(1)
        after = rig.status()
        assert (prediction["model"], prediction["quality"]) == (new.manifest.id, "good")
        assert len(after["members"]) > len(before["members"]) and not after["retrain"]["due"]
        assert (after["missed_scans"], after["queue"]["dropped"]) == (0, 0)
        assert "already live" in (await rig.ask("model_install", bundle=saved(new, tmp_path)))["text"]
    async with serving(site, rig.time) as rig:
        assert rig.status()["model"]["id"] == new.manifest.id


@pytest.mark.parametrize("drop", [(), ("spare",)], ids=["same tags", "other tags"])
async def test_promotion_and_rollback_make_no_step(tmp_path, site, drop):
    higher = trained(with_labs(mill(), mill().labs.values + 1), drop=drop)
    async with serving(site) as rig:

        async def hold(scans):
            return [await rig.scan() for _ in range(scans)]

        old = (await hold(100))[-1]
        await rig.ask("model_install", bundle=saved(higher, tmp_path), shadow=True)
        assert (await hold(1))[0]["value"] == pytest.approx(old["value"], abs=1e-4)
        assert rig.status()["candidate"]["value"] == pytest.approx(old["value"] + 1, abs=0.2)
        await rig.ask("model_promote")
        first, *_, new = await hold(10)
        assert (first["model"], first["value"]) == (higher.manifest.id, pytest.approx(old["value"], abs=1e-4))
        assert new["value"] == pytest.approx(old["value"] + 1, abs=0.2)
        await rig.ask("model_rollback")
        first, *_, back = await hold(10)
        assert (first["model"], first["value"]) == (old["model"], pytest.approx(new["value"], abs=1e-4))
        assert back["value"] == pytest.approx(old["value"], abs=1e-4)
        with pytest.raises(UserError, match="no earlier model"):
            await rig.ask("model_rollback")
        with pytest.raises(UserError, match="no candidate"):
            await rig.ask("model_promote")
        for past in (old, new):
            trace = await rig.stored("trace", parse_time(past["time"]))
            assert (trace["model"], trace["value"]) == (past["model"], past["value"])
            assert Bundle.load(rig.service.host.site.state_dir / "models" / trace["model"])


@pytest.mark.parametrize(("promote", "is_better"), [("auto", True), ("auto", False), ("manual", True)])
async def test_a_candidate_with_a_new_tag_is_promoted_only_if_better_and_allowed(
    tmp_path, broker, promote, is_better
):
    blind, seeing = trained(drop=("temp",)), mill_bundle()
    live, candidate = (blind, seeing) if is_better else (seeing, blind)
    site = write_site(tmp_path, broker.port, sensor={"promote": promote}, bundle=live)
    async with serving(site) as rig:
        await rig.play(100)
        await rig.ask("model_install", bundle=saved(candidate, tmp_path), shadow=True)
        await rig.play(60)
    async with serving(site, rig.time) as rig:
        assert 3 <= rig.status()["candidate"]["labs"] <= 6  # only those sampled since the install
        await rig.play(300)
        status = rig.status()
        if promote == "auto" and is_better:
            assert (status["model"]["id"], status["candidate"]) == (candidate.manifest.id, None)
            assert "promoted by itself" in [entry.detail.get("change") for entry in await rig.stored("audit")]
        else:
            assert status["model"]["id"] == live.manifest.id
            assert (status["candidate"]["error"] < status["candidate"]["live_error"]) == is_better
            await rig.ask("model_discard")
            assert rig.status()["candidate"] is None


async def test_a_bundle_that_does_not_fit_is_refused(tmp_path, broker):
    tags = {name: {"mqtt": "plant/all", "field": name} for name in USUAL if name != "temp"}
    site = write_site(
        tmp_path, broker.port, sensor={"strategy": "recent-error"}, bundle=trained(drop=("temp",)), tags=tags
    )
    async with serving(site) as rig:
        before = rig.status()["model"]
        with pytest.raises(UserError, match="lime reads 'temp', which is not here"):
            await rig.ask("model_install", bundle=saved(mill_bundle(), tmp_path))
        single = train(mill(), Options(Recipe(strategy="frozen"), TRAINED_UNTIL, drop=("temp",)))
        with pytest.raises(UserError, match="does not fit"):
            await rig.ask("model_install", bundle=saved(single, tmp_path))
        assert rig.status()["model"] == before and len(await rig.stored("models")) == 1


async def test_old_models_are_removed(tmp_path, site):
    bundle = mill_bundle()
    async with serving(site) as rig:
        for number in range(MODELS_KEPT + 3):
            twin = replace(bundle, manifest=bundle.manifest.model_copy(update={"id": f"twin{number}"}))
            await rig.ask("model_install", bundle=saved(twin, tmp_path))
    assert (
        len([path for path in (tmp_path / "state" / "models").iterdir() if path.is_dir()]) == MODELS_KEPT + 1
    )


async def test_instrument_work(site):
    async with serving(site) as rig:
        await rig.play(120)
        await rig.ask("tag", tag="temp", action="out")
    async with serving(site, rig.time) as rig:
        assert {p["quality"] for p in await rig.play(5, labs=False)} == {"bad"}
        assert rig.status()["inputs"][-1]["state"] == "out"
        await rig.lab(rig.time, 10)
        assert not (await rig.stored("lab_windows")).complete[-1]
        await rig.ask("tag", tag="temp", action="replaced")
        unproven = (await rig.play(100, labs=False))[-1]
        assert unproven["quality"] == "uncertain" and "replaced:temp" in unproven["reasons"]
        bias = rig.status()["bias"]
        assert (await rig.lab(rig.time, unproven["value"] + 2))[
            "status"
        ] == "accepted"  # far, yet not quarantined
        assert rig.status()["bias"] - bias > 1
        assert (await rig.play(1, labs=False))[0]["quality"] == "good"
        with pytest.raises(UserError, match="Did you mean 'temp'"):
            await rig.ask("tag", tag="Temp", action="in")
