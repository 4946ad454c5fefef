"""The simulated kiln's site file."""

from collections.abc import Collection
from pathlib import Path

import yaml

from trimtab.times import DAY, format_duration
from trimtab_deploy.kiln import TAGS, TARGET
from trimtab_deploy.rig.network import HOST
from trimtab_deploy.rig.plc import OUTPUTS, node_of, url_of

SITE, SENSOR, MODEL = "kiln", TARGET, "model"
_HISTORY_SCANS = 3000  # the default of two days would never fill at a scan of milliseconds


def topic_of(tag: str) -> str:
    return f"plant/{SITE}/{tag}"


def write_site(
    folder: Path, *, plc_port: int, broker_port: int, page_port: int, scan: int, by_mqtt: Collection[str] = ()
) -> Path:
    tags = {tag: {"opcua": "plc", "node": node_of(tag)} for tag in TAGS}
    tags |= {tag: {"mqtt": topic_of(tag), "stale_after": "5s"} for tag in by_mqtt}
    write = {"opcua": "plc", **{output: node_of(output) for output in OUTPUTS}, "limits": [0, 8]}
    sensor = {
        "model": MODEL,
        "scan": format_duration(scan),
        "history": format_duration(min(_HISTORY_SCANS * scan, 2 * DAY)),
    }
    site = {
        "name": SITE,
        "state_dir": "state",
        "page": {"port": page_port},
        "mqtt": {"host": HOST, "port": broker_port, "protocol": "3.1.1"},
        "opcua": {"plc": {"url": url_of(plc_port), "security": "none"}},
        "tags": tags,
        "sensors": {SENSOR: {**sensor, "mode": "active", "write": write}},
    }
    path = folder / "site.yaml"
    path.write_text(yaml.safe_dump(site, sort_keys=False, default_flow_style=None, width=110), "utf-8")
    return path
