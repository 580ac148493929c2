"""The `[records]` section."""

from pydantic import PositiveFloat, PositiveInt

from hw.settings import Settings


class RecordsSettings(Settings):
    keep_one_pass_in: PositiveInt = 1000
    picture_budget_mb: PositiveFloat = 4000
    """For full captures, and the small pictures of rejects."""

    picture_days: PositiveInt = 90
    """How long every pouch's picture is kept."""

    disk_low_mb: PositiveFloat = 2000
    """Warn with less than this free. Under a quarter of it, pictures and unsent messages make way for records."""
