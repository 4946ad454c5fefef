"""Reads a site file, and words each fault with its line and its remedy."""

import reprlib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from trimtab.errors import SiteError
from trimtab.site.document import Document, Place
from trimtab.site.fields import did_you_mean
from trimtab.site.references import broken_references
from trimtab.site.settings import Site

MAX_FAULTS_SHOWN = 10


def load_site(path: Path | str) -> Site:
    document = Document(Path(path))
    try:
        site = Site.model_validate(document.read(), context={"folder": document.path.absolute().parent})
    except ValidationError as error:
        faults = [_explain(details) for details in _causes(error.errors(include_url=False))]
    else:
        site._document = document
        faults = list(broken_references(site))
        if not faults:
            return site
    faults.sort(key=lambda fault: document.line_of(fault[0]))
    lines = [document.describe(place, text) for place, text in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"... and {len(faults) - MAX_FAULTS_SHOWN} more.")
    raise SiteError("\n".join(lines))


def _causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A misspelt key is one fault, not an unknown key and a missing one."""
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    return [error for error in errors if error["type"] != "missing" or error["loc"][:-1] not in misspelt]


def _explain(error: ErrorDetails) -> tuple[Place, str]:
    place = tuple(part for part in error["loc"] if part != "[key]")
    match error["type"]:
        case "extra_forbidden":  # Its value is not shown: it might be a password.
            return place, f"unknown key. {did_you_mean(str(place[-1]), _keys_at(place[:-1]))}"
        case "missing" if isinstance(place[-1], str):
            return place, "this key is missing; add it"
        case "missing" | "too_long" | "tuple_type":
            return place, "write this as a list in square brackets; limits take two numbers, like [0, 6]"
        case "path_type":
            return place, "give a path here, in quotes if it is a number"
        case "value_error":
            return place, str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            keys = ", ".join(_keys_at(place))
            return place, f"this takes an indented block of keys{f' ({keys})' if keys else ''}"
    found = "an empty value" if error["input"] is None else reprlib.repr(error["input"])
    return place, f"{found} cannot be used: {error['msg'].replace('Input should', 'it should', 1)}"


def _keys_at(place: Place) -> list[str]:
    kind: Any = Site
    for part in place:
        section = _section_in(kind)
        if section is None:
            return []
        if _is_named(kind):
            kind = section
        else:
            kind = field.annotation if (field := section.model_fields.get(str(part))) else None
    section = None if _is_named(kind) else _section_in(kind)
    return [field.alias or name for name, field in section.model_fields.items()] if section else []


def _is_named(kind: Any) -> bool:
    """Whether its keys are names of the user's choosing."""
    return getattr(kind, "__origin__", None) is dict


def _section_in(kind: Any) -> type[BaseModel] | None:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_section_in, get_args(kind))), None)
