import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.control import KILN_BUNDLE
from trimtab.control.bundle import FORMAT, FORWARD, INVERSE, VERSION, ControlBundle
from trimtab.control.reasons import WORDS
from trimtab.errors import BundleError
from trimtab.models.package import write_package
from trimtab.site.load import load_site


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(KILN_BUNDLE, tmp_path / "bundle")


def test_a_bundle_of_format_1_still_loads_and_knows_its_kiln():
    assert json.loads((KILN_BUNDLE / "manifest.json").read_text())["version"] == 1
    bundle = ControlBundle.load(KILN_BUNDLE)
    at_rest = np.repeat([[750.0, 50.0]], [bundle.models.outputs, bundle.models.inputs], axis=1)
    assert bundle.manifest.period == 30_000
    assert bundle.models.forward(at_rest)[0] == pytest.approx(750, abs=0.1)
    assert bundle.models.inverse(np.append(at_rest, [[0]], axis=1))[0] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("name", [FORWARD, INVERSE, "manifest.json"])
def test_a_cut_file_is_refused_by_name(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(BundleError, match=name):
        ControlBundle.load(folder)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [('"period": 30000', '"period": 1000', "edited"), ('"version": 1', '"version": 2', "newer")],
)
def test_an_edited_or_newer_manifest_is_refused(folder, old, new, words):
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace(old, new))
    with pytest.raises(BundleError, match=words):
        ControlBundle.load(folder)


def test_a_graph_that_does_not_give_the_trainers_values_is_refused(folder):
    manifest = ControlBundle.load(folder).manifest
    check = manifest.inverse_check.model_copy(update={"values": manifest.inverse_check.values + 0.01})
    files = {name: (folder / name).read_bytes() for name in (FORWARD, INVERSE)}
    write_package(folder, FORMAT, VERSION, manifest.model_copy(update={"inverse_check": check}), files)
    with pytest.raises(BundleError, match=r"inverse\.onnx: does not give"):
        ControlBundle.load(folder)


def test_the_manuals_site_file_loads_and_its_reasons_are_complete(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "control.md").read_text()
    (tmp_path / "site.yaml").write_text(manual.split("```yaml\n")[1].split("```")[0])
    assert load_site(tmp_path / "site.yaml").controllers["heat"].write.limits == (10, 90)
    assert [reason for reason in WORDS if f"`{reason}`" not in manual] == []
