import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import mill_bundle
from trimtab.errors import BundleError, UserError
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import Layout, read_queue, survivors, write_queue

FILES = ["manifest.json", "model.onnx", "seed.npz", "checks.npz", "labs.npz"]


@pytest.fixture
def folder(tmp_path):
    mill_bundle().save(tmp_path / "bundle")
    return tmp_path / "bundle"


def test_it_survives_saving_byte_for_byte(folder, tmp_path):
    Bundle.load(folder).save(tmp_path / "again")
    assert sorted(path.name for path in folder.iterdir()) == sorted(FILES)
    assert all((folder / name).read_bytes() == (tmp_path / "again" / name).read_bytes() for name in FILES)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("harm", ["missing", "cut", "empty"])
def test_a_damaged_file_is_named(folder, name, harm):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if harm != "missing":
        (folder / name).write_bytes(data[: len(data) // 2 if harm == "cut" else 0])
    with pytest.raises(BundleError, match=name):
        Bundle.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=99), "Upgrade trimtab"),
        (lambda manifest: manifest.update(format="other"), "'trimtab-sensor' bundle is needed"),
        (lambda manifest: manifest["content"].update(block=7), "edited or damaged"),
    ],
)
def test_an_edited_manifest_is_refused(folder, change, message):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=message):
        Bundle.load(folder)


def test_a_graph_that_misses_its_test_vectors_is_refused(tmp_path):
    replace(mill_bundle(), onnx=mill_bundle(seed=5).onnx).save(tmp_path / "mixed")
    with pytest.raises(BundleError, match="test vectors"):
        Bundle.load(tmp_path / "mixed")


def test_saving_replaces_a_bundle_but_never_other_files(folder):
    mill_bundle(seed=5).save(folder)
    assert Bundle.load(folder).manifest.recipe.seed == 5
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="not a bundle's"):
        mill_bundle().save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_loaded_bundle_never_takes_its_successors_labs_for_its_own(folder):
    loaded = Bundle.load(folder)
    mill_bundle(labs=300).save(folder)
    with pytest.raises(BundleError, match="another bundle has been saved here"):
        loaded.read_labs()


def test_a_queue_export_comes_back_whole_or_is_refused(tmp_path):
    labs, path = mill_bundle().read_labs(), tmp_path / "queue"
    write_queue(path, labs)
    assert all(
        np.array_equal(array, labs.arrays()[name]) for name, array in read_queue(path).arrays().items()
    )
    for junk in (path.read_bytes()[:-100], b"time,value\n", b""):
        path.write_bytes(junk)
        with pytest.raises(UserError, match="queue export"):
            read_queue(path)


def test_windows_move_to_another_layout_by_tag_name():
    window = np.array([[1.0, 2], [3, 4]])
    moved = Layout((0, 50, 60), ("b", "new")).convert(window, Layout((0, 60), ("a", "b")))
    assert np.array_equal(moved, [[2, np.nan], [4, np.nan], [4, np.nan]], equal_nan=True)


@given(st.lists(st.sampled_from([0.0, 5, 5, 5, 9]), max_size=80), st.integers(2, 40))
def test_a_full_queue_keeps_the_newest_and_favours_the_rare(values, capacity):
    values = np.array(values)
    keep = survivors(values, (1, 8), capacity)
    assert keep.sum() == min(len(values), capacity)
    assert keep[-(capacity // 2) :].all()
    older = slice(max(len(values) - capacity // 2, 0))
    kept = {value: keep[older][values[older] == value] for value in (0, 5, 9)}
    for own in kept.values():
        assert list(own) == sorted(own)  # the oldest of a bin go first
        assert own.all() or own.sum() >= max(other.sum() for other in kept.values()) - 1
