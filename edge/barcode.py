"""The numbers that the barcodes in a capture carry."""

import cv2
import numpy as np
import zxingcpp

from models.verdict import Capture

FORMATS = zxingcpp.barcode_formats_from_str("DataMatrix,QRCode,Aztec,PDF417,Code128,Code93,Code39,EAN13,ITF")
MOST_BANDS_TRIED = 4


def read_pouch_numbers(capture: Capture) -> set[str]:
    """Every distinct number in view. Ink may vanish in some bands, so others are tried until one shows a barcode."""
    bands = capture.shape[2]
    middle_first = sorted(np.linspace(0, bands - 1, min(bands, MOST_BANDS_TRIED)), key=lambda at: abs(at - bands / 2))
    for band in middle_first:
        plane = np.ascontiguousarray(capture[..., round(band)])
        grey = cv2.convertScaleAbs(plane, alpha=255 / max(1, int(plane.max())))
        barcodes = zxingcpp.read_barcodes(grey, FORMATS, text_mode=zxingcpp.TextMode.Plain)
        if numbers := {barcode.text.strip() for barcode in barcodes} - {""}:
            return numbers
    return set()
