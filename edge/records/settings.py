"""The `[records]` section."""

from pydantic import PositiveInt

from hw.settings import Settings


class RecordsSettings(Settings):
    keep_one_pass_in: PositiveInt = 1000
