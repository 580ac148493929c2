"""What every section of the station's configuration shares."""

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Strict, ValidationInfo


class Settings(BaseModel):
    """An unknown key, or a value of the wrong type, is an error."""

    # The gate and inspection get their settings checked, and so never build the validators.
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )


def _beside_configuration(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


Location: TypeAlias = Annotated[Path, Strict(False), AfterValidator(_beside_configuration)]
"""A path. A relative one starts at the configuration file's folder."""
