"""trimtab as a user gets it. These tests need a package index."""

import sys

import pytest
from uv import find_uv_bin


@pytest.fixture
def install(tmp_path, run):
    def install(requirement):
        run(find_uv_bin(), "venv", "--python", sys.executable, tmp_path)
        run(find_uv_bin(), "pip", "install", "--system-certs", "--python", tmp_path, requirement)
        return tmp_path / "bin"

    return install


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(origin, install, run, wheel, repository):
    url = wheel.as_uri() if origin == "wheel" else f"git+{repository.as_uri()}"
    programs = install(f"trimtab[demo] @ {url}")
    output = run(programs / "trimtab", "demo", "--days", "2", "--speed", "1000")
    assert "simulated" in output
    assert "Mean error over" in output


def test_the_gateway_has_no_training_dependencies_and_says_what_to_install(install, run, wheel):
    programs = install(wheel)
    installed = run(find_uv_bin(), "pip", "freeze", "--python", programs / "python").split()
    names = {line.partition("==")[0] for line in installed}
    assert "onnxruntime" in names
    assert not names & {"onnx", "scipy", "scikit-learn", "pandas", "pyarrow", "matplotlib", "joblib", "amqtt"}
    run(programs / "python", "-c", "import trimtab.service.service")
    assert "[training]" in run(programs / "trimtab", "train", code=1)
    assert "[demo]" in run(programs / "trimtab", "demo", code=1)
    assert (programs.parent / "share/trimtab/systemd/trimtab.service").exists()
