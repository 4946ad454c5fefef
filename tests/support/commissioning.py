"""The `trimtab` command as a user runs it, and a small kiln's bundle made with it."""

import subprocess

import numpy as np

from tests.support.site import TRIMTAB
from trimtab_training.commands.train import command as train

USUAL = {"kiln_speed": 3.5, "inlet_temp": 850.0, "meal_feed": 120.0}
SPREADS = np.array([0.1, 10, 4])


def trimtab(folder, *arguments, exit_code=0):
    result = subprocess.run(
        [*TRIMTAB, *map(str, arguments)], cwd=folder, capture_output=True, text=True, timeout=200
    )
    output = result.stdout + result.stderr
    assert result.returncode == exit_code, output
    assert "Traceback" not in output, output
    return output


def train_free_lime(folder, prefix=""):
    """Free lime is near 1.5 at the `USUAL` values, and follows the tags with no dead time."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    moves = random.normal(size=(150, 3))
    times = np.datetime_as_string(np.datetime64("2026-01-01T00:00:00") + 60 * np.arange(151), timezone="UTC")
    values = np.array(list(USUAL.values())) + SPREADS * moves
    lime = 1.5 + moves @ [0.1, -0.2, 0.1] + 0.01 * random.normal(size=150)
    tags = [
        ",".join(["time", *(prefix + name for name in USUAL)]),
        *(",".join(map(str, [t, *row])) for t, row in zip(times, values, strict=False)),
    ]
    labs = ["sample_time,result_time,value", *(f"{times[i]},{times[i + 1]},{lime[i]}" for i in range(150))]
    (folder / "tags.csv").write_text("\n".join(tags))
    (folder / "labs.csv").write_text("\n".join(labs))
    files = ["--tags", folder / "tags.csv", "--labs", folder / "labs.csv", "--out", folder / "free_lime"]
    train.main([*map(str, files), "--strategy", "frozen"], standalone_mode=False)
    return folder / "free_lime"
