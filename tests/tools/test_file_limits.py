"""Small files that claim to be huge are refused before they cost memory."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from support.command import assert_same
from support.files import (
    PIXELS,
    echo,
    float_header,
    identity,
    npy,
    png,
    png_chunk,
    png_of,
    run_within_100_mib,
)


def refusal_of(tare, content, *flags, status=2):
    (tare.folder / "x").write_bytes(content)
    return run_within_100_mib(
        tare, "run", identity(tare, "float[?,?,?]"), "x", *flags, status=status
    )


def progressive_jpeg():
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "JPEG", progressive=True)
    return file.getvalue()


def archive_of(members, claimed_bytes=None):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
            if claimed_bytes:
                archive.getinfo(name).file_size = len(content) + claimed_bytes
    return file.getvalue()


@pytest.mark.parametrize("size", [(16385, 16384), (1, 1_000_001), (2**31 - 1, 2**31 - 1)], ids=str)
def test_a_png_past_the_limit(tare, size):
    error = refusal_of(tare, png(*size, [bytes(1 << 20)]))
    assert f"a picture of {size[0]}x{size[1]} is past the limit of 268435456 pixels" in error


def test_a_picture_at_the_limit_is_read(tare, tmp_path):
    assert "past the limit" not in refusal_of(tare, png(16384, 16384, [bytes(9)]))
    row = np.resize(PIXELS, (1, 1_000_000, 3))
    (tmp_path / "x.png").write_bytes(png_of(row))
    assert_same(echo(tare, "uint8[?,?,3]", "x.png"), [row])


def test_a_jpeg_past_the_limit(tare):
    jpeg = bytearray(progressive_jpeg())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc2") + 5, 65000, 60000)
    assert "a picture of 65000x60000 is past the limit" in refusal_of(tare, jpeg)


def test_a_jpeg_of_endless_scans(tare):
    jpeg = progressive_jpeg()
    # A first scan of the means that has all their bits may come again and again.
    start = jpeg.index(b"\xff\xda")
    scan = bytearray(jpeg[start : jpeg.index(b"\xff\xc4", start)])
    scan[1 + int.from_bytes(scan[2:4])] = 0
    refusal_of(tare, jpeg[:start] + scan * 100 + b"\xff\xd9", status=0)
    error = refusal_of(tare, jpeg[:start] + scan * 101 + b"\xff\xd9")
    assert "more scans than the limit of 100" in error

    # Only real markers count: not those inside a segment, nor those after the picture's end.
    comment = b"\xff\xfe" + struct.pack(">H", 2 + 4 * 200) + b"\xff\xda\0\2" * 200
    refusal_of(tare, jpeg[:start] + comment + jpeg[start:] + scan * 101, status=0)

    # They are counted before any is decoded, which for this picture would take 1.5 GiB.
    large = bytearray(jpeg[:start])
    struct.pack_into(">HH", large, large.index(b"\xff\xc2") + 5, 16384, 16384)
    error = refusal_of(tare, large + (scan + bytes(4 << 20)) + scan * 100 + b"\xff\xd9")
    assert "more scans than the limit of 100" in error


def test_resize_past_the_limit(tare):
    error = refusal_of(tare, png_of(PIXELS), "--resize", "100000")
    assert "a picture of 100000x100000 is past the limit" in error


def test_a_pngs_text_is_never_unpacked(tare):
    text = png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"a" * 7_000_000)) * 40
    refusal_of(tare, png_of(PIXELS, before=text, after=text), status=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(float_header("(1,)").ljust(10_001), bytes(4)), "10001 bytes, and the limit is 10000"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff", "its header has 4294967295 bytes"),
        (npy(float_header((1024, 1024, 1024)), bytes(4)), "takes 4294967296 bytes, but 4 are"),
        (npy(float_header((2**32, 2**32, 1))), "too many elements"),
        (npy(float_header((0, 2**40, 2**40))), "too many elements"),
        (npy(float_header((1,) * 13), bytes(4)), "at most 12 axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_array_past_the_limits_alone_or_in_an_archive(tare, content, message):
    assert message in refusal_of(tare, content)
    assert message in refusal_of(tare, archive_of({"x.npy": content}))


@pytest.mark.parametrize(("members", "elements"), [(1, 2**28), (1, 2**40), (5, 2**26)])
def test_an_archive_that_would_unpack_past_the_limit(tare, members, elements):
    header = npy(float_header((1, 1, elements)))
    bomb = archive_of({f"arr_{index}.npy": header for index in range(members)}, 4 * elements)
    assert "would unpack to more than the limit of 1 GiB" in refusal_of(tare, bomb)


def test_an_archive_that_holds_less_than_it_claims(tare):
    hollow = archive_of({"x.npy": npy(float_header((1, 1, 2**26)))}, 2**28)
    assert "damaged or cut off" in refusal_of(tare, hollow)


def test_an_archive_that_lists_fewer_arrays_than_it_claims(tare, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    archive = bytearray(archive_of({"x.npy": b""}))
    struct.pack_into("<QQ", archive, archive.index(b"PK\6\6") + 24, 2**26, 2**26)
    struct.pack_into("<HH", archive, archive.index(b"PK\5\6") + 8, 0xFFFF, 0xFFFF)
    assert "damaged or cut off" in refusal_of(tare, archive)


def test_an_archive_of_too_many_arrays_or_too_long_a_name(tare):
    many = archive_of(dict.fromkeys(map(str, range(10_001)), b""))
    assert "more arrays than the limit of 10000" in refusal_of(tare, many)
    assert "the limit is 1024" in refusal_of(tare, archive_of({"x" * 1025: b""}))


@pytest.mark.parametrize(
    ("part", "count", "message"),
    [
        ("a.", 10_000, "there is no setting 'a'"),
        ("a.", 1_000_000, "more dots than the limit of 10000"),
        (" ", 16 << 20, "larger than the limit of 16 MiB"),
    ],
)
def test_settings_that_are_too_deep_or_too_long(tare, tmp_path, part, count, message):
    (tmp_path / "test_data_set_0").mkdir()
    (tmp_path / "tare.toml").write_text(f"version = 1\n{part * count}a = 1")
    result = tare("verify", ".")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_zeros_that_shrink_a_thousandfold_are_ordinary(tare, tmp_path):
    zeros = np.zeros(1 << 20, np.float32)
    np.savez_compressed(tmp_path / "x.npz", x=zeros)
    assert_same(echo(tare, "float[?]", "x.npz"), [zeros])
