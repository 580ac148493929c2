"""The numbers that the barcodes in a capture carry."""

import unicodedata

import cv2
import zxingcpp

from models.verdict import Capture

FORMATS = zxingcpp.barcode_formats_from_str("DataMatrix,QRCode,Aztec,PDF417,Code128,Code93,Code39,EAN13,ITF")


def read_pouch_numbers(capture: Capture) -> set[str]:
    """Every distinct number in view. Ink may vanish in some bands, so they are tried from the middle outwards."""
    bands = capture.shape[2]
    for band in sorted(range(bands), key=lambda each: abs(each - bands // 2)):
        plane = cv2.extractChannel(capture, band)
        grey = cv2.convertScaleAbs(plane, alpha=255 / max(1, int(plane.max())))
        barcodes = zxingcpp.read_barcodes(grey, FORMATS, text_mode=zxingcpp.TextMode.Plain)
        if numbers := {unicodedata.normalize("NFC", barcode.text).strip() for barcode in barcodes} - {""}:
            return numbers
    return set()
