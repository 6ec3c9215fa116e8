"""Writes by hand the files that NumPy and Pillow will not, and reads files back through tare."""

import struct
import subprocess
import sys
import zlib

import numpy as np
from PIL import Image

from support.command import SHAPES, has_sanitizers
from support.graphs import parse

PIXELS = np.asarray(Image.open(SHAPES / "picture.png").convert("RGB"))[100:141, 80:133]

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize 99\n" % (b"0" * 64)
WEB_PAGE = (
    b"\n" * 7 + b'<!DOCTYPE html>\n<html lang="en"><head><title>Sign in</title></head></html>'
)


def identity(tare, port):
    """Saves a model that changes nothing, and gives its path."""
    return tare.save(parse(f"g ({port} x) => ({port} y) {{ y = Identity(x) }}"))[0]


def echo(tare, port, *arguments):
    return tare.outputs(identity(tare, port), *arguments)


def as_input(picture):
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1) / np.float32(255)


def npy(header, data=b""):
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode() + data


def float_header(shape):
    return f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n"


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(height, width, rows, depth=8, channels=3, interlaced=False, before=b"", after=b""):
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    pixels = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    chunks = png_chunk(b"IHDR", header), before, pixels, after, png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def png_of(samples, interlaced=False, **chunks):
    """From uint8 or uint16 of the shape [height, width, channels]."""
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    # Adam7: each pass's first row and column, and the steps between them.
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*passes, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]
    rows = [row.tobytes() for y, x, down, across in passes for row in stored[y::down, x::across]]
    height, width, channels = samples.shape
    return png(height, width, rows, 8 * samples.itemsize, channels, interlaced, **chunks)


# A child's peak starts from its parent's, so the parent must be smaller than pytest is.
MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run_within_100_mib(tare, *arguments, status=2):
    """Gives the message. A sanitizer's own memory is more than that, so its builds may take any."""
    result = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, tare.program, *arguments],
        cwd=tare.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    actual_status, peak_kib = map(int, result.stdout.split())
    assert actual_status == status, result.stderr
    assert peak_kib < 100 << 10 or has_sanitizers(tare.program.parents[1])
    return result.stderr
