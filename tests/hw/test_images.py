import io
import struct
import tempfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from hw.images import UnreadableImage, encode_image, find_images, read_image, write_image


def scene(bands, depth=np.uint8, shape=(24, 40)):
    return np.random.default_rng(bands).integers(0, np.iinfo(depth).max, (*shape, bands), depth)


def decode_image(content):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "capture.png")).write_bytes(content)
        return read_image(path)


def saved(image, kind, **options):
    content = io.BytesIO()
    (Image.fromarray(image.squeeze()) if isinstance(image, np.ndarray) else image).save(content, kind, **options)
    return content.getvalue()


def tiff(pixels, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, pixels, **options)
    return content.getvalue()


def compressed_pages(pixels, compression):
    first, *rest = (Image.fromarray(np.ascontiguousarray(band)) for band in np.moveaxis(pixels, -1, 0))
    return saved(first, "TIFF", save_all=True, append_images=rest, compression=compression)


def by_opencv(suffix, pixels):
    return cv2.imencode(suffix, pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])[1].tobytes()


GREY, RGB, RGBA, SIX = scene(1), scene(3), scene(4), scene(6)
DEEP_GREY, DEEP_RGB, DEEP_RGBA, DEEP_SIX = (scene(bands, np.uint16) for bands in (1, 3, 4, 6))
PALETTE = Image.fromarray(RGB).quantize()
LOSSLESS = {
    "grey PNG": (saved(GREY, "PNG"), GREY),
    "grey PNG with alpha": (saved(scene(2), "PNG"), scene(2)[..., :1]),
    "PNG with alpha": (saved(RGBA, "PNG"), RGBA[..., :3]),
    "palette PNG": (saved(PALETTE, "PNG"), np.array(PALETTE.convert("RGB"))),
    "16-bit grey PNG": (saved(DEEP_GREY, "PNG"), DEEP_GREY),
    "16-bit PNG with alpha": (by_opencv(".png", DEEP_RGBA), DEEP_RGBA[..., :3]),
    "BMP": (saved(RGB, "BMP"), RGB),
    "grey BMP": (saved(GREY, "BMP"), GREY),
    "BMP with alpha": (saved(RGBA, "BMP"), RGBA[..., :3]),
    "grey TIFF": (saved(GREY, "TIFF"), GREY),
    "RGB TIFF": (saved(RGB, "TIFF"), RGB),
    "TIFF with alpha": (saved(RGBA, "TIFF"), RGBA[..., :3]),
    "palette TIFF": (saved(PALETTE, "TIFF"), np.array(PALETTE.convert("RGB"))),
    "LZW TIFF": (saved(RGB, "TIFF", compression="tiff_lzw"), RGB),
    "PackBits TIFF": (saved(RGB, "TIFF", compression="packbits"), RGB),
    "16-bit LZW TIFF": (by_opencv(".tif", DEEP_RGB), DEEP_RGB),
    "inverted TIFF": (tiff(255 - GREY[..., 0], photometric="miniswhite"), GREY),
    "planar TIFF": (tiff(np.moveaxis(DEEP_RGB, -1, 0), photometric="rgb", planarconfig="separate"), DEEP_RGB),
    "interleaved bands": (tiff(SIX, photometric="minisblack", planarconfig="contig"), SIX),
    "pages": (tiff(np.moveaxis(DEEP_SIX, -1, 0)), DEEP_SIX),
    "big-endian pages": (tiff(np.moveaxis(DEEP_SIX, -1, 0), byteorder=">", bigtiff=True), DEEP_SIX),
    "tiled Deflate pages": (tiff(np.moveaxis(SIX, -1, 0), tile=(16, 16), compression="zlib", predictor=True), SIX),
    "colour pages": (tiff(np.stack([SIX[..., :3], SIX[..., 3:]]), photometric="rgb"), SIX),
    "LZW pages": (compressed_pages(SIX, "tiff_lzw"), SIX),
    "16-bit LZW pages": (compressed_pages(DEEP_SIX, "tiff_lzw"), DEEP_SIX),
    "16-bit ZSTD pages": (compressed_pages(DEEP_SIX, "zstd"), DEEP_SIX),
    "ZSTD TIFF with alpha": (saved(RGBA, "TIFF", compression="zstd"), RGBA[..., :3]),
    "palette ZSTD TIFF": (saved(PALETTE, "TIFF", compression="zstd"), np.array(PALETTE.convert("RGB"))),
    "16-bit LZMA TIFF": (tiff(DEEP_RGB, photometric="rgb", compression="lzma", predictor=True), DEEP_RGB),
}
JPEGS = {"JPEG": saved(RGB, "JPEG"), "progressive JPEG": saved(RGB, "JPEG", progressive=True)}
FILES = {name: content for name, (content, _) in LOSSLESS.items()} | JPEGS


@pytest.mark.parametrize("name", LOSSLESS)
def test_an_image_decodes_to_the_pixels_that_were_saved(name):
    content, pixels = LOSSLESS[name]
    decoded = decode_image(content)
    np.testing.assert_array_equal(decoded, pixels, strict=True)
    assert decoded.flags.c_contiguous


@pytest.mark.parametrize("pixels", [GREY, RGB])
def test_a_jpeg_decodes_as_another_library_shows_it(pixels):
    content = saved(pixels, "JPEG", subsampling=0)
    np.testing.assert_allclose(decode_image(content), np.atleast_3d(Image.open(io.BytesIO(content))), atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {"subsampling": 0}), ("PNG", {}), *(("TIFF", {"compression": c}) for c in (None, "tiff_lzw", "zstd"))],
)
def test_exif_orientation_is_applied(kind, options, orientation):
    stored = Image.fromarray(decode_image(saved(RGB, kind, **options)))
    stored.getexif()[274] = orientation
    decoded = decode_image(saved(RGB, kind, exif=stored.getexif(), **options))
    np.testing.assert_array_equal(decoded, ImageOps.exif_transpose(stored))


@pytest.mark.parametrize(("code", "cause"), [(34712, "JPEG2000, which"), (50000, "ZSTD, .* for 16-bit colour")])
def test_a_compression_that_cannot_be_read_is_named_and_not_called_damage(code, cause):
    content = io.BytesIO(tiff(DEEP_RGB, photometric="rgb"))
    with tifffile.TiffFile(content) as file:
        file.pages[0].tags["Compression"].overwrite(code)
    with pytest.raises(UnreadableImage, match=f"compressed with {cause}"):
        decode_image(content.getvalue())


def test_a_thumbnail_page_is_not_a_band():
    content = io.BytesIO()
    with tifffile.TiffWriter(content) as writer:
        writer.write(RGB[::4, ::4], subfiletype=1)
        writer.write(RGB)
    np.testing.assert_array_equal(decode_image(content.getvalue()), RGB)


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 26])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_what_is_written_is_read_back_exactly(tmp_path, bands, depth):
    path = write_image(tmp_path / "blåbær 錠" / "1.5 mg", scene(bands, depth))
    assert path.name == ("1.5 mg.png" if bands in (1, 3) else "1.5 mg.tif")
    np.testing.assert_array_equal(read_image(path), scene(bands, depth), strict=True)


@pytest.mark.parametrize("name", FILES)
def test_a_cut_off_image_is_refused_unless_every_pixel_is_there(name):
    content, refused = FILES[name], 0
    whole = decode_image(content)
    for length in [*range(0, len(content), len(content) // 40), *range(len(content) - 12, len(content))]:
        try:
            np.testing.assert_array_equal(decode_image(content[:length]), whole)
        except UnreadableImage:
            refused += 1
    assert refused >= 36


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(2000)])
def test_a_cut_off_jpeg_is_refused_though_it_is_closed_or_padded(ending):
    with pytest.raises(UnreadableImage, match="cut off"):
        decode_image(JPEGS["JPEG"][:-200] + ending)


@pytest.mark.filterwarnings("ignore")  # of the decoders, about the damage
@settings(max_examples=400)
@given(st.sampled_from(sorted(FILES)), st.dictionaries(st.integers(-200, 300), st.integers(0, 255), max_size=4))
def test_a_damaged_file_gives_pixels_or_a_refusal(name, damage):
    content = bytearray(FILES[name])
    for place, byte in damage.items():
        content[place] = byte
    try:
        pixels = decode_image(bytes(content))
    except UnreadableImage:
        return
    assert pixels.ndim == 3 and pixels.size and pixels.dtype in (np.uint8, np.uint16)


def claiming_to_be_huge(name):
    content = bytearray(FILES[name])
    if name == "grey PNG":
        content[16:24] = struct.pack(">II", 30_000, 30_000)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif name == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, 30_000, 30_000)
    elif name == "BMP":
        struct.pack_into("<ii", content, 18, 30_000, 30_000)
    else:
        for tag in (256, 257):
            struct.pack_into(
                "<I", content, tifffile.TiffFile(io.BytesIO(content)).pages[0].tags[tag].valueoffset, 30_000
            )
    return bytes(content)


@pytest.mark.parametrize("name", ["grey PNG", "JPEG", "BMP", "grey TIFF"])
def test_a_huge_image_is_refused_from_its_header(name):
    with pytest.raises(UnreadableImage, match="over the limit of 80 megapixels"):
        decode_image(claiming_to_be_huge(name))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encode_image(scene(129))[1], "128 bands"),
        (tiff(np.zeros((4, 5), np.float32)), "8 or 16 bits"),
        (saved(RGB, "TIFF", save_all=True, append_images=[Image.new("RGB", (3, 3))]), "pages differ"),
        (saved(RGB, "GIF"), "not a PNG"),
    ],
    ids=["bands", "floats", "pages", "GIF"],
)
def test_an_unsuitable_image_is_refused_with_the_cause(content, cause):
    with pytest.raises(UnreadableImage, match=cause):
        decode_image(content)


def test_content_decides_the_format_and_a_missing_or_empty_file_is_named(tmp_path):
    (tmp_path / "really a PNG.tif").write_bytes(FILES["grey PNG"])
    np.testing.assert_array_equal(read_image(tmp_path / "really a PNG.tif"), GREY)
    (tmp_path / "empty.png").touch()
    for name in ("empty.png", "absent.png"):
        with pytest.raises(UnreadableImage, match=name):
            read_image(tmp_path / name)


def test_a_folder_is_searched_for_images_and_not_for_strays(tmp_path):
    folder = tmp_path / ".hidden above"
    images = ["A.JPG", "b.Tiff", "deep/er.png/æ.bmp"]
    for name in [*images, "Thumbs.db", "._A.JPG", ".cache/c.png", "__MACOSX/d.png", "notes.txt"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "deep" / "circle").symlink_to(folder)
    assert find_images(folder) == [folder / name for name in images]
