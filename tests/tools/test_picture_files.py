"""Pictures as cameras and editors save them, read back through a model that changes nothing."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from support.command import assert_same
from support.files import PIXELS, as_input, echo, identity, png_chunk, png_of
from support.graphs import f32, parse

ONE_LEVEL = 1.01 / 255


def exif_with(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[ExifTags.Base.Make] = "A phone"
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def assert_reads_as(tare, picture, atol=0):
    assert_same(echo(tare, "float[3,?,?]", "picture"), [as_input(picture)], atol=atol)


@pytest.mark.parametrize(
    ("mode", "options"),
    [(mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("P", {"transparency": 0}), ("P", {"bits": 4}), ("L", {"transparency": 40})],
)
def test_pngs_read_as_in_pillow(tare, tmp_path, mode, options):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / "picture", "PNG", **options)
    assert_reads_as(tare, Image.open(tmp_path / "picture"))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_pngs_of_any_depth_give_their_colours_whatever_the_alpha(
    tare, tmp_path, dtype, channels, interlaced
):
    most = np.iinfo(dtype).max
    samples = np.random.default_rng(0).integers(0, most, (9, 13, channels), dtype, endpoint=True)
    (tmp_path / "picture").write_bytes(png_of(samples, interlaced))
    colours = samples[..., :3] if channels >= 3 else samples[..., 0]
    assert_reads_as(tare, Image.fromarray(np.round(colours / most * 255).astype(np.uint8)))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpegs_read_as_in_pillow(tare, tmp_path, mode, progressive):
    picture = Image.fromarray(PIXELS).convert(mode)
    if mode == "CMYK":  # Pillow's conversion uses no black ink.
        picture = Image.merge(mode, [*picture.split()[:3], picture.split()[0].rotate(180)])
    picture.save(tmp_path / "picture", "JPEG", progressive=progressive)
    assert_reads_as(tare, Image.open(tmp_path / "picture"), ONE_LEVEL)


def jpeg(**options):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "JPEG", **options)
    return file.getvalue()


def spliced(content, marker, offset, length, new):
    at = content.index(marker) + offset
    return content[:at] + new + content[at + length :]


def without_scan(content, index):
    """Each scan that this is used on has a table of its own before it, and one after it."""
    head, *scans = content.split(b"\xff\xda")
    scan = scans.pop(index)
    scans[index - 1] += scan[scan.index(b"\xff\xc4") :]
    return b"\xff\xda".join([head, *scans])


def pixels_of(tare, content):
    (tare.folder / "picture").write_bytes(content)
    return echo(tare, "uint8[?,?,3]", "picture")


BASELINE = jpeg()
PROGRESSIVE = jpeg(progressive=True)
RESTARTING = jpeg(restart_marker_blocks=1)
ADOBE_SEGMENT = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\3"
PNG = png_of(PIXELS)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(spliced(BASELINE, b"\xff\xda", 12, 1, b"\0"), id="last coefficient 0"),
        pytest.param(spliced(BASELINE, b"\xff\xe0", 0, 18, ADOBE_SEGMENT), id="unknown transform"),
        pytest.param(spliced(BASELINE, b"JFIF", 5, 1, b"\7"), id="unknown version"),
        pytest.param(spliced(BASELINE, b"\xff\xdb", 0, 0, b"junk"), id="bytes between segments"),
        pytest.param(BASELINE[:-2], id="no end marker"),
        pytest.param(PROGRESSIVE[:-2], id="progressive, no end marker"),
        pytest.param(RESTARTING[:-1], id="restarting, half an end marker"),
    ],
)
def test_a_jpeg_with_a_flaw_that_costs_no_pixel_is_read(tare, content):
    assert_same(pixels_of(tare, content), pixels_of(tare, BASELINE))


@pytest.mark.parametrize(
    "content",
    [PNG[:-12], PNG[:-1], PNG[:-4] + bytes(4), PNG[:-12] + b"not a chunk at all"],
    ids=["no end", "most of an end", "wrong checksum", "junk"],
)
def test_a_png_with_a_flaw_after_its_pixels_is_read(tare, content):
    assert_same(pixels_of(tare, content), [np.asarray(Image.open(io.BytesIO(content)))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BASELINE[:-3], "the JPEG is cut off"),
        (PROGRESSIVE[:-3], "the JPEG is cut off"),
        (PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")], "the JPEG is cut off"),
        (RESTARTING[: RESTARTING.rindex(b"\xff\xd2")], "the JPEG is cut off"),
        (BASELINE[:-40] + b"\xff\xd9", "premature end of data segment"),
        (RESTARTING.replace(b"\xff\xd1", b"\xff\xd2"), "instead of RST1"),
        (spliced(BASELINE, b"\xff\xda", 14, 8, b"\xff\0" * 4), "bad Huffman code"),
        (without_scan(PROGRESSIVE, 1), "Inconsistent progression"),
        (PNG[:-14], "the PNG is cut off"),
        (PNG[:-16] + bytes(4) + PNG[-12:], "CRC error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_that_has_lost_pixels_is_refused(tare, tmp_path, content, message):
    (tmp_path / "picture").write_bytes(content)
    assert message in tare.fails("run", identity(tare, "uint8[?,?,3]"), "picture")


@pytest.mark.parametrize(("kind", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
@pytest.mark.parametrize("orientation", range(10))
def test_a_picture_is_turned_as_its_exif_says(tare, tmp_path, orientation, kind, endian):
    Image.fromarray(PIXELS).save(tmp_path / "picture", kind, exif=exif_with(orientation, endian))
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "picture"))
    assert (upright.height > upright.width) == (5 <= orientation <= 8)
    assert_reads_as(tare, upright, ONE_LEVEL * (kind == "JPEG"))


def test_exif_is_found_wherever_it_lies_and_ignored_if_damaged(tare, tmp_path):
    path, plain = tmp_path / "picture", io.BytesIO()
    path.write_bytes(png_of(PIXELS, after=png_chunk(b"eXIf", exif_with(6)[6:])))
    assert_reads_as(tare, Image.fromarray(np.rot90(PIXELS, -1)))

    def write_jpeg(*segments):
        marked = b"".join(b"\xff\xe1" + (len(s) + 2).to_bytes(2) + s for s in segments)
        path.write_bytes(b"\xff\xd8" + marked + plain.getvalue()[2:] + b"a motion photo's video")

    Image.fromarray(PIXELS).save(plain, "JPEG")
    write_jpeg(bytes(60_000), *[b""] * 100_000, exif_with(3))
    assert_reads_as(tare, Image.open(plain).rotate(180), ONE_LEVEL)
    for length in (6, 9, 17):
        write_jpeg(exif_with(3)[:length])
        assert_reads_as(tare, Image.open(plain), ONE_LEVEL)


def test_a_picture_takes_the_form_that_the_input_declares(tare, tmp_path):
    picture = Image.fromarray(PIXELS)
    picture.save(tmp_path / "x.png")
    assert_same(echo(tare, "float[n,3,?,?]", "x.png"), [as_input(picture)[None]])
    assert_same(echo(tare, "uint8[1,?,?,3]", "x.png"), [PIXELS[None]])
    grey = as_input(picture.convert("L"))[None, :1]
    assert_same(echo(tare, "float[1,1,?,?]", "x.png"), [grey], atol=ONE_LEVEL)
    tare.save(parse("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Identity(x) }"))
    assert "try --resize" in tare.fails("run", "model.onnx", "x.png")


def test_pictures_are_resized_swapped_and_normalized(tare, tmp_path):
    picture = Image.fromarray(PIXELS)
    picture.save(tmp_path / "x.png")
    resized = as_input(picture.resize((70, 16), Image.Resampling.BILINEAR))
    assert_same(echo(tare, "float[3,?,?]", "--resize", "16x70", "x.png"), [resized], atol=ONE_LEVEL)
    flags = "--bgr", "--mean", "0.1,0.2,0.3", "--std", "0.5"
    expected = (as_input(picture)[::-1] - f32(0.1, 0.2, 0.3)[:, None, None]) * 2
    assert_same(echo(tare, "float[3,?,?]", *flags, "x.png"), [expected])
