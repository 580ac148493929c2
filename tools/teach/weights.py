"""Fetches the pretrained filters: the stem and first block of ResNet-18."""

import os
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open

from models.arrays import Plane
from models.refusal import Refusal

REPOSITORY, FILE = "timm/resnet18.a1_in1k", "model.safetensors"
LAYERS = (("conv1", "bn1"), ("layer1.0.conv1", "layer1.0.bn1"), ("layer1.0.conv2", "layer1.0.bn2"))
SHAPES = ((64, 7, 7, 3), (64, 3, 3, 64), (64, 3, 3, 64))
BATCH_NORM_EPSILON = 1e-5
PATIENCE_S = 5
REMEDY = (
    f"On a machine with internet access, download {FILE} from https://huggingface.co/{REPOSITORY} and give its folder "
    "with --weights. Or teach with --print-only, which does not look for cracks, scratches or dents."
)


class WeightsUnavailable(Refusal):
    pass


@dataclass(frozen=True)
class Convolution:
    weights: Plane
    """Outputs × height × width × inputs."""

    bias: Plane


Filters: TypeAlias = tuple[Convolution, ...]


def load_filters(folder: Path | None = None) -> Filters:
    """From `folder`, or else from the model hub, which is asked only if its cache lacks them."""
    path = folder / FILE if folder else download(REPOSITORY)
    filters = read_convolutions(path, LAYERS)
    if tuple(each.weights.shape for each in filters) != SHAPES:
        raise WeightsUnavailable(f"{path} holds another network than ResNet-18. {REMEDY}")
    return filters


def read_convolutions(path: Path, layers: Iterable[tuple[str, str]]) -> Filters:
    """Each named convolution, with the batch normalisation that follows it folded in."""
    filters = []
    try:
        with safe_open(path, "numpy") as file:
            for convolution, norm in layers:
                gain, bias, mean, variance = (
                    file.get_tensor(f"{norm}.{name}") for name in ("weight", "bias", "running_mean", "running_var")
                )
                gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
                weights = file.get_tensor(f"{convolution}.weight").transpose(0, 2, 3, 1) * gain[:, None, None, None]
                filters.append(Convolution(weights, bias - gain * mean))
    except (OSError, SafetensorError, ValueError, TypeError) as error:
        raise WeightsUnavailable(f"{path} is missing, or does not hold ResNet-18's weights. {REMEDY}") from error
    return tuple(filters)


def download(repository: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(repository, FILE), str):
        return Path(cached)
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(hub.get_hf_file_metadata(hub.hf_hub_url(repository, FILE), timeout=PATIENCE_S))
        except Exception as error:
            answer.set_exception(error)

    try:
        # A plant's network often swallows name look-ups, which no timeout of the client covers.
        threading.Thread(target=ask, daemon=True).start()
        answer.result(PATIENCE_S)
        return Path(hub.hf_hub_download(repository, FILE))
    except Exception as error:  # the client raises its transport's errors as well as its own
        raise WeightsUnavailable(f"The pretrained filters could not be fetched from the model hub. {REMEDY}") from error
