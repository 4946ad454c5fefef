"""Tables as historians and labs write them: what their layout, times and numbers mean, and the lab reader."""

from trimtab.files.formats import LabFormat
from trimtab.files.labs import LabRow, read_labs
from trimtab.files.notes import Notes

__all__ = ["LabFormat", "LabRow", "Notes", "read_labs"]
