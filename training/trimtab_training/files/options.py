"""What a user can say about tag and lab files, and how large they may be."""

from pydantic import Field

from trimtab.errors import UserError
from trimtab.files.formats import Duration, LabFormat, TableFormat, Texts

LARGEST_FILE = 50 * 10**9  # bytes
MOST_ROWS = 500_000_000
MOST_CELLS = 1_000_000_000  # times x tags; two years of one-minute data for 200 tags is 210 million


class FileOptions(TableFormat):
    time_column: Texts = Field(
        default=(), description="The tags' time column, or their date and time columns."
    )
    tag_column: str | None = Field(
        default=None, description="In a long table, the column that names the tag."
    )
    value_column: str | None = Field(
        default=None, description="In a long table, the column that holds the value."
    )
    good_quality: Texts = Field(default=(), description="What a quality column says of a good value.")
    keep_last: bool = Field(
        default=False, description="Where a tag has several values for one time, use the last."
    )
    thin: Duration | None = Field(
        default=None, gt=0, description="Keep only each tag's last value in every such period."
    )
    on_change: bool = Field(
        default=False, description="Tags are logged on change: a blank holds the last value for ever."
    )
    labs: LabFormat = Field(default_factory=LabFormat)

    @property
    def lab_format(self) -> LabFormat:
        """What is said of all files holds for the labs too, unless they have a setting of their own."""
        shared = {
            key: getattr(self, key) for key in TableFormat.model_fields if getattr(self.labs, key) is None
        }
        return self.labs.overridden(shared)


def check_size(
    name: str, rows: float, tags: int, remedy: str = "Export a shorter period or fewer tags"
) -> None:
    if rows > MOST_ROWS or rows * tags > MOST_CELLS:
        raise UserError(
            f"{name}: at least {rows:,.0f} rows of {tags:,} tags is past the limit of {MOST_ROWS:,} rows or "
            f"{MOST_CELLS:,} cells. {remedy}."
        )
