"""Fits a bundle to a sensor of the site file."""

from collections.abc import Sequence

from trimtab.engine.settings import Settings, TagOverride
from trimtab.site.fields import did_you_mean
from trimtab.site.settings import ON_MESSAGE, SensorSettings, Site


def engine_settings(sensor: SensorSettings, site: Site | None = None) -> Settings:
    """With the site, an override under `inputs` holds for each of its tag's names."""
    overrides = {}
    for name, given in sensor.inputs.items():
        tag = site and site.tag_known_as(name)
        for known_as in (tag, *site.tags[tag].aliases) if site and tag else (name,):
            overrides[known_as] = TagOverride(given.range, given.limits, given.frozen_after)
    return Settings(
        strategy=sensor.strategy,
        as_published=sensor.as_published,
        tags=overrides,
        lab_limits=sensor.lab_limits,
        scan=sensor.scan if isinstance(sensor.scan, int) else None,
        history=sensor.history,
    )


def input_sources(site: Site, sensor: str, model_tags: Sequence[str]) -> list[str]:
    """The site's tag for each of a model's."""
    sources = []
    for name in model_tags:
        if (tag := site.tag_known_as(name)) is None:
            raise site.fault(
                ("tags",),
                f"{sensor} reads {name!r}, which is not here; add it, or give it as an alias. "
                + did_you_mean(name, [tag for tag in site.tags if tag not in model_tags] or site.tags),
            )
        sources.append(tag)
    if site.sensors[sensor].scan == ON_MESSAGE and all(site.tags[tag].opcua for tag in sources):
        raise site.fault(
            ("sensors", sensor, "scan"), "on_message needs an MQTT tag; give a period, such as 1s"
        )
    return sources
