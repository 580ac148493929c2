"""The `[records]` section."""

from pydantic import PositiveFloat, PositiveInt

from hw.settings import Location, Settings

PATIENT_DATA_DAYS = 365  # long enough for most complaints and recalls


class RecordsSettings(Settings):
    keep_one_pass_in: PositiveInt = 1000
    picture_budget_mb: PositiveFloat = 4000
    """For full captures, and the small pictures of rejects."""

    picture_days: PositiveInt = 90
    """How long every pouch's picture is kept."""

    patient_data_days: PositiveInt | None = None
    """Until this is set, a year, and nothing is erased that an older Pillsight stored."""

    results: Location | None = None
    """Where each strip's results go. By default, `results` in the orders folder."""

    disk_low_mb: PositiveFloat = 2000
    """Warn with less than this free. Under a quarter of it, pictures and unsent messages make way for records."""

    @property
    def patient_days(self) -> int:
        return self.patient_data_days or PATIENT_DATA_DAYS

    @property
    def pouch_picture_days(self) -> int:
        """A pouch's label names its patient."""
        return min(self.picture_days, self.patient_days)
