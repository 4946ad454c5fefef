"""A plant's history, from its files or from data frames."""

from trimtab.files import Notes
from trimtab_training.files.hold import hold_blanks
from trimtab_training.files.options import FileOptions
from trimtab_training.files.records import from_frames, read_record, read_tags, tags_from_frame

__all__ = [
    "FileOptions",
    "Notes",
    "from_frames",
    "hold_blanks",
    "read_record",
    "read_tags",
    "tags_from_frame",
]
