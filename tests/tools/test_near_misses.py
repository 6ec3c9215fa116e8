"""Files that are given by mistake get a message with the cause and the mend."""

import gzip
import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from PIL import Image

from support.command import SHAPES
from support.files import LFS_POINTER, PIXELS, WEB_PAGE, as_input, identity

MODEL = (SHAPES / "model.onnx").read_bytes()


def written_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def checkpoint(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, 2))


def tarball(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


def picture(kind):
    return written_by(lambda file: Image.fromarray(PIXELS).save(file, kind))


def by_cause(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("content", "cause", "mend"),
    [
        (b"", "the file is empty", "download"),
        (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
        (WEB_PAGE, "HTML web page", "raw file"),
        (b"\xef\xbb\xbf<html>", "HTML web page", "raw file"),
        (b'\n<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "">', "HTML", "raw"),
        (b'{"error": "Unauthorized"}', "JSON", "login"),
        (written_by(checkpoint), "PyTorch checkpoint", "torch.onnx.export"),
        (pickle.dumps({}, 2), "PyTorch checkpoint", "torch.onnx.export"),
        (pickle.dumps({}, 5), "pickle", "ONNX"),
        (struct.pack("<Q", 19) + b'{"__metadata__":{}}', "safetensors", "ONNX"),
        (b"\x89HDF\r\n\x1a\n", "Keras", "ONNX"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite", "ONNX"),
        (b"GGUF\3\0\0\0", "GGUF", "ONNX"),
        (gzip.compress(b"model"), "gzip", "unpack"),
        (written_by(tarball), "tar archive", "unpack"),
        (picture("PNG"), "PNG picture", "model before its inputs"),
        (written_by(lambda file: np.save(file, 1)), "NumPy array", "model before its inputs"),
        (MODEL[:500_000], "cut off: it has 500000 bytes of at least", "download it again"),
        (MODEL[:-1], f"of at least {len(MODEL)};", "download it again"),
        (b"plain text", "of another kind", "ONNX"),
    ],
    ids=by_cause,
)
def test_what_is_no_model_is_named_alone_or_in_its_folder(tare, tmp_path, content, cause, mend):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "net.onnx").write_bytes(content)
    (tmp_path / "folder" / "model.safetensors").write_bytes(b"")
    for path in ("folder/net.onnx", "folder"):
        error = tare.fails("info", path)
        assert error.startswith("error: folder/net.onnx: ")
        assert cause in error
        assert mend in error


def test_a_link_that_leads_nowhere_is_named_and_hides_no_model(tare, tmp_path):
    (tmp_path / "old.onnx").symlink_to("gone")
    for path in ("old.onnx", "."):
        assert "old.onnx, a link to " in tare.fails("info", path)
    identity(tare, "float[1]")
    assert tare.json("info", ".")["operators"] == {"Identity": 1}
    (tmp_path / "gone").symlink_to("old.onnx")
    assert "lead in a circle" in tare.fails("info", "old.onnx")


@pytest.mark.parametrize(
    ("content", "cause", "mend"),
    [
        (b"", "the file is empty", "save it again"),
        (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
        (WEB_PAGE, "HTML web page", "raw file"),
        (PIXELS.dumps(), "pickle", "numpy.save"),
        (pickle.dumps(PIXELS), "pickle", "numpy.save"),
        (written_by(checkpoint), "torch.save", "numpy.save"),
        (b"\0\0\0\x18ftypheic", "HEIC", "PNG or JPEG"),
        *[(picture(kind), f"{kind} picture", "PNG or JPEG") for kind in ("GIF", "TIFF", "WebP")],
    ],
    ids=by_cause,
)
def test_what_is_no_input_is_named(tare, tmp_path, content, cause, mend):
    (tmp_path / "photo.jpg").write_bytes(content)
    error = tare.fails("run", SHAPES, "photo.jpg")
    assert error.startswith("error: photo.jpg: ")
    assert cause in error
    assert mend in error


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.png", "x.jpg", "x.pb"])
def test_an_input_that_is_cut_off_is_refused(tare, tmp_path, name):
    path, image = tmp_path / name, as_input(Image.fromarray(PIXELS))
    writers = {
        ".npy": lambda: np.save(path, image),
        ".npz": lambda: np.savez(path, image),
        ".pb": lambda: onnx.save_tensor(onnx.numpy_helper.from_array(image), path),
    }
    writers.get(path.suffix, lambda: Image.fromarray(PIXELS).save(path))()
    whole = path.read_bytes()
    for length in (5, 30, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        error = tare.fails("run", SHAPES, name)
        assert name in error
        assert "cut off" in error
