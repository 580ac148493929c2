"""Captures as files. Each format's library is imported when first needed, for a quick start."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

Pixels: TypeAlias = NDArray[Any]
"""Height × width × bands, uint8 or uint16. Colour is red, green, blue."""

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
MARKED_SUFFIX = ".marked.jpg"  # a picture with its verdict drawn on, which is no capture
MAX_BYTES = 2**30  # as a file, and again decoded
MAX_PIXELS = 80_000_000
MAX_BANDS = 128  # the most that OpenCV 5 takes

_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_EXIF_ORIENTATION = 274
_PLAIN_COLOURS = (1, 2)  # TIFF's codes for grey and RGB
# No one library has every TIFF compression, short of a large package of codecs.
_TIFFFILE_READS = {"NONE", "ADOBE_DEFLATE", "DEFLATE", "LZMA"}
_OPENCV_READS = {"NONE", "ADOBE_DEFLATE", "DEFLATE", "LZW", "PACKBITS", "JPEG"}
_PILLOW_READS = {*_OPENCV_READS, "LZMA", "ZSTD"}
_DAMAGED = "it is cut off or damaged. Copy it again"


class UnreadableImage(Exception):
    """The message gives the cause."""


def describe_shape(shape: Sequence[int]) -> str:
    height, width, bands = shape
    return f"{width} × {height} pixels in {bands} band{'s' * (bands != 1)}"


def find_images(folder: Path) -> list[Path]:
    """The images in a folder and all below it, without hidden files and those that systems leave behind."""
    return sorted(_images_in(folder, frozenset())) if folder.is_dir() else []


def _images_in(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return  # a link that leads in a circle
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(_SYSTEM_PREFIXES):
                continue
            path = folder / entry.name
            if entry.is_dir():
                yield from _images_in(path, above | {real})
            elif path.suffix.lower() in SUFFIXES and not entry.name.endswith(MARKED_SUFFIX):
                yield path


def read_image(path: Path) -> Pixels:
    """The upright pixels of a PNG, JPEG, BMP or TIFF, without alpha. Each page of a TIFF adds its bands."""
    try:
        _require_within(size := path.stat().st_size)
        if not size:  # a pipe too, which would never open
            raise UnreadableImage("it is empty. Copy it again")
        with path.open("rb") as file:
            return _decode(file)
    except OSError as error:
        raise UnreadableImage(f"{path} cannot be read: {error.strerror}.") from error
    except UnreadableImage as error:
        raise UnreadableImage(f"{path} cannot be read: {error}.") from error


def write_image(stem: Path, pixels: Pixels) -> Path:
    """Save as `encode_image` does. Returns the file."""
    suffix, content = encode_image(pixels)
    path = stem.with_name(stem.name + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def encode_image(pixels: Pixels) -> tuple[str, bytes]:
    """A file's suffix and content, without loss: PNG if grey or colour, and multi-page TIFF if not."""
    if pixels.shape[2] in (1, 3):
        return ".png", cv2.imencode(".png", _red_and_blue_swapped(pixels))[1].tobytes()
    import tifffile

    content = io.BytesIO()
    height, width, bands = pixels.shape
    pages = cv2.transpose(pixels.reshape(-1, bands)).reshape(bands, height, width)  # far quicker than numpy
    tifffile.imwrite(content, pages, photometric="minisblack", metadata=None)
    return ".tif", content.getvalue()


def _decode(file: BinaryIO) -> Pixels:
    signature = file.read(4)
    file.seek(0)
    try:
        if signature.startswith(b"\xff\xd8"):
            return _decode_jpeg(file.read())
        if signature.startswith((b"\x89PNG", b"BM")):
            return _decode_png_or_bmp(file, signature)
        if signature.startswith((b"II", b"MM")):
            return _decode_tiff(file)
    except UnreadableImage:
        raise
    except Exception as error:  # decoders raise all kinds of error on damaged input
        raise UnreadableImage(_DAMAGED) from error
    raise UnreadableImage("it is not a PNG, JPEG, BMP or TIFF. Save it as one of those")


def _decode_jpeg(content: bytes) -> Pixels:
    import simplejpeg  # strict, where OpenCV and Pillow paint missing data grey

    height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
    _require_within(0, height, width)
    pixels = simplejpeg.decode_jpeg(content, "GRAY" if colours == "Gray" else "RGB", strict=True)
    if b"Exif\0\0" not in content:
        return np.asarray(pixels)
    from PIL.JpegImagePlugin import JpegImageFile

    return _upright(pixels, JpegImageFile(io.BytesIO(content)).getexif().get(_EXIF_ORIENTATION))


def _decode_png_or_bmp(file: BinaryIO, signature: bytes) -> Pixels:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.PngImagePlugin import PngImageFile

    header = BmpImageFile(file) if signature.startswith(b"BM") else PngImageFile(file)
    _require_within(0, header.height, header.width)
    colours = cv2.IMREAD_GRAYSCALE if header.mode == "LA" else cv2.IMREAD_ANYCOLOR
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), colours | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise UnreadableImage(_DAMAGED)
    return _red_and_blue_swapped(np.atleast_3d(pixels))


def _decode_tiff(file: BinaryIO) -> Pixels:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        pages = _whole_pages(tiff)
        compressions = {getattr(page.compression, "name", "an unknown method") for page in pages}
        if compressions <= _TIFFFILE_READS and all(page.photometric in _PLAIN_COLOURS for page in pages):
            return _upright(_stacked([_bands(page) for page in pages]), pages[0].tags.valueof(_EXIF_ORIENTATION))
    for page in pages:  # the other libraries misread these layouts
        odd = page.bitspersample == 16 and (page.shaped[0] > 1 or page.photometric not in _PLAIN_COLOURS)
        if odd or (page.samplesperpixel > 1 and page.photometric == tifffile.PHOTOMETRIC.MINISBLACK):
            raise UnreadableImage("it has an unusual TIFF layout. Save it uncompressed, one band a page")
    file.seek(0)
    if compressions <= _OPENCV_READS:
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        _, decoded = cv2.imdecodemulti(np.frombuffer(file.read(), np.uint8), flags)
        return _stacked([_red_and_blue_swapped(np.atleast_3d(decoded[page.index])) for page in pages])
    deep_colour = any(page.bitspersample == 16 and page.samplesperpixel > 1 for page in pages)  # Pillow keeps 8 bits
    if compressions <= _PILLOW_READS and not deep_colour:
        return _stacked([_page_by_pillow(file, page) for page in pages])
    raise UnreadableImage(
        f"it is compressed with {', '.join(sorted(compressions - _OPENCV_READS))}, which is not supported"
        f"{' for 16-bit colour' * (compressions <= _PILLOW_READS)}. Save it uncompressed, or with Deflate or LZW"
    )


def _page_by_pillow(file: BinaryIO, page: "TiffPage") -> Pixels:
    from PIL.TiffImagePlugin import TiffImageFile

    file.seek(0)
    image = TiffImageFile(file)
    image.seek(page.index)
    grey = page.samplesperpixel == 1 and image.mode != "P"
    return np.atleast_3d(np.array(image if grey else image.convert("RGB"), page.dtype))


def _whole_pages(tiff: "TiffFile") -> list["TiffPage"]:
    """The pages that hold bands, checked from their headers alone."""
    pages = [page.aspage() for page in islice(tiff.pages, MAX_BANDS + 1)]
    _require_within(sum(page.nbytes for page in pages), bands=sum(page.samplesperpixel for page in pages))
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise UnreadableImage(_DAMAGED)  # the last page points to another, which tifffile would go without
    for page in pages:
        _require_within(0, max(page.imagelength, page.tilelength), max(page.imagewidth, page.tilewidth))
        strips = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        whole = [0 < start < start + length <= tiff.filehandle.size for start, length in strips]
        if not all(whole) or len(strips) < math.prod(page.chunked) or not page.size:
            raise UnreadableImage(_DAMAGED)
    pages = [page for page in pages if not page.is_reduced] or pages  # without thumbnails
    if len({(page.imagelength, page.imagewidth, page.bitspersample) for page in pages}) > 1:
        raise UnreadableImage("its pages differ in size or depth. Save one capture a file, one band a page")
    if any(page.dtype not in (np.uint8, np.uint16) or page.bitspersample % 8 for page in pages):
        raise UnreadableImage("its pixels are not whole numbers of 8 or 16 bits, without sign. Save it with such")
    return pages


def _bands(page: "TiffPage") -> Pixels:
    """Without alpha."""
    samples = np.moveaxis(page.asarray(squeeze=False, maxworkers=1), 0, -1)
    bands = page.samplesperpixel - sum(map(bool, page.extrasamples))
    return np.ascontiguousarray(samples.reshape(page.imagelength, page.imagewidth, page.samplesperpixel)[..., :bands])


def _stacked(pages: list[Pixels]) -> Pixels:
    return pages[0] if len(pages) == 1 else cv2.merge(pages)


def _upright(pixels: Pixels, orientation: int | None) -> Pixels:
    """Undo an EXIF orientation: 1 to 4 are flips, and 5 to 8 the same flips of the transpose."""
    if not orientation or orientation not in range(2, 9):
        return pixels
    transposed, flip = divmod(orientation - 1, 4)
    rows, columns = [(1, 1), (1, -1), (-1, -1), (-1, 1)][flip]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if transposed else pixels)[::rows, ::columns])


def _red_and_blue_swapped(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.shape[2] == 3 else pixels


def _require_within(size: int, height: int = 0, width: int = 0, bands: int = 0) -> None:
    if size > MAX_BYTES or height * width > MAX_PIXELS or bands > MAX_BANDS:
        limits = f"{MAX_PIXELS // 10**6} megapixels, {MAX_BANDS} bands or {MAX_BYTES // 2**30} GiB"
        raise UnreadableImage(f"it is over the limit of {limits}. Capture a smaller region")
