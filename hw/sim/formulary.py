"""The simulated pharmacy's stock: each drug's die, spectrum and imprint."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

GENERICS = (
    "Amlodipine", "Atorvastatin", "Bisoprolol", "Citalopram", "Furosemide", "Omeprazole", "Levothyroxine",
    "Metformin", "Losartan", "Paracetamol", "Ramipril", "Gabapentin", "Sertraline", "Simvastatin", "Warfarin",
    "Allopurinol", "Clopidogrel", "Tamsulosin", "Digoxin", "Prednisolone",
)  # fmt: skip
TABLET_DIES = (  # length, width and thickness in mm, and the outline's superellipse exponent
    ((6.5, 6.5, 3.0), 2.0), ((8.0, 8.0, 3.5), 2.0), ((9.5, 9.5, 4.0), 2.0), ((11.0, 11.0, 4.5), 2.0),
    ((10.0, 5.5, 3.5), 2.0), ((13.0, 7.0, 4.5), 2.4), ((16.0, 7.5, 5.5), 3.0),
)  # fmt: skip
CAPSULE_DIE = ((15.5, 5.6, 5.6), 3.5)
LEAST_CONTRAST = 0.17  # between any two drugs' log spectra, brightness aside; halved whenever the stock has no room


@dataclass(frozen=True, eq=False)
class Drug:
    item: str
    name: str
    size_mm: tuple[float, float, float]
    roundness: float
    spectra: NDArray[np.float64]
    """The reflectance of each end in each band. A capsule's two differ."""

    imprint: str
    """On a tablet's front, whose back has only a score line. A capsule has it in ink on its body."""

    capsule: bool = False
    looks_like: str | None = None


def formulary(seed: int, count: int, bands: int) -> list[Drug]:
    """One drug in six is a capsule, and two share a die and nearly a spectrum. A longer list starts the same."""
    rng = np.random.default_rng([seed, 0])
    drugs: list[Drug] = []
    hues = np.empty((0, bands))
    for index in range(count):
        capsule, original = index % 6 == 5, drugs[-1] if index % 6 == 1 else None
        size_mm, roundness = CAPSULE_DIE if capsule else TABLET_DIES[rng.integers(len(TABLET_DIES))]
        if original:
            size_mm, roundness = original.size_mm, original.roundness
        for attempt in range(3000):
            spectrum = original.spectra[0] * np.exp(rng.normal(0, 0.11, bands)) if original else _spectrum(rng, bands)
            hue = np.log(spectrum) - np.log(spectrum).mean()
            if np.linalg.norm(hues - hue, axis=1).min(initial=np.inf) >= LEAST_CONTRAST / 2 ** (attempt // 500):
                break
        hues = np.vstack([hues, hue])
        name = f"{GENERICS[index % len(GENERICS)]} {5 * (1 + index // len(GENERICS))} mg"
        spectra = np.array([spectrum, _spectrum(rng, bands) if capsule else spectrum]).clip(max=0.95)
        item = f"{(24_503 + 7_919 * index) % 10**6:06}"
        imprint = str((17 + 37 * index) % 90 + 10)
        drugs.append(
            Drug(item, name, size_mm, roundness, spectra, imprint, capsule, original.item if original else None)
        )
    return drugs


def _spectrum(rng: np.random.Generator, bands: int) -> NDArray[np.float64]:
    """A white filler behind an absorption edge, with the dips of the active ingredient."""
    wavelength = np.linspace(0, 1, bands)
    edge = rng.uniform(0, 1) / (1 + np.exp((wavelength - rng.uniform(0, 1)) / 0.1))
    dips = np.interp(wavelength, np.linspace(0, 1, 6), rng.exponential(0.22, 6))
    reflectance: NDArray[np.float64] = 0.12 + rng.uniform(0.45, 0.75) * np.exp(-edge - dips)
    return reflectance
