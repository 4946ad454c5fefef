"""Which models a sensor has had, in which role, and where their bundles are."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Literal, NamedTuple

from trimtab.site.settings import Site
from trimtab.store.database import open_to_read
from trimtab.store.schema import STATE

# A `previous` model can be rolled back to. A `retired` one was rolled back, or was a candidate.
Role = Literal["live", "candidate", "previous", "retired", "damaged"]
MODELS_KEPT = 10  # in each role
STATES_KEPT = 3  # models whose checkpoints stay; any other starts again from its seed if it returns


class ModelRecord(NamedTuple):
    id: str
    role: Role
    installed: int
    first_seq: int  # labs before this one were in the ledger when it was installed
    flagged: str | None
    path: Path


def models_folder(state_dir: Path) -> Path:
    return state_dir / "models"


def live_marker(state_dir: Path, sensor: str) -> Path:
    """Repeats the live model's id outside the database, so that it is known even if that is lost."""
    return models_folder(state_dir) / f"{sensor}.live"


def read(connection: Connection, state_dir: Path, sensor: str) -> list[ModelRecord]:
    """The one whose role changed last comes first."""
    rows = connection.execute(
        "SELECT id, role, installed, first_seq, flagged FROM models WHERE sensor = ? ORDER BY turn DESC",
        (sensor,),
    )
    return [ModelRecord._make((*row, models_folder(state_dir) / row[0])) for row in rows]


def put(connection: Connection, sensor: str, model: ModelRecord) -> None:
    """The live model or candidate whose role it takes steps down."""
    if successor_role := {"live": "previous", "candidate": "retired"}.get(model.role):
        connection.execute(
            "UPDATE models SET role = ? WHERE sensor = ? AND role = ?", (successor_role, sensor, model.role)
        )
    connection.execute(
        "INSERT OR REPLACE INTO models VALUES (?, ?, ?, ?, ?, ?, (SELECT coalesce(max(turn), 0) + 1 FROM models))",
        (sensor, *model[:-1]),
    )
    for role in ("previous", "retired", "damaged"):
        connection.execute(
            "DELETE FROM models WHERE rowid IN "
            "(SELECT rowid FROM models WHERE sensor = ? AND role = ? ORDER BY turn DESC LIMIT -1 OFFSET ?)",
            (sensor, role, MODELS_KEPT),
        )
    for table in ("checkpoints", "forecasts"):
        connection.execute(
            f"DELETE FROM {table} WHERE sensor = ?1 AND model NOT IN (SELECT id FROM models WHERE sensor = ?1 "
            "ORDER BY role IN ('live', 'candidate') DESC, role = 'previous' DESC, turn DESC LIMIT ?2)",
            (sensor, STATES_KEPT),
        )


def flag(connection: Connection, sensor: str, model: str, flagged: str | None) -> None:
    query = "UPDATE models SET flagged = ?1 WHERE sensor = ?2 AND id = ?3 AND flagged IS NOT ?1"
    connection.execute(query, (flagged, sensor, model))


def is_referred_to(connection: Connection, model: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM models WHERE id = ?", (model,)).fetchone())


def live_bundle_path(site: Site, sensor: str) -> Path:
    """The installed live bundle; before the first start, the site file's."""
    with suppress(sqlite3.DatabaseError):
        if connection := open_to_read(site.state_dir / STATE.file):
            with closing(connection):
                for model in read(connection, site.state_dir, sensor):
                    if model.role == "live":
                        return model.path
    return site.sensor(sensor).model
