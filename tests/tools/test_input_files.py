"""Arrays and pictures, read back through a model that changes nothing."""

import numpy as np
import onnx
import pytest
from PIL import Image

from support.command import SHAPES, assert_same
from support.graphs import f32, iota, parse

PIXELS = np.asarray(Image.open(SHAPES / "picture.png").convert("RGB"))[100:141, 80:133]


def echo(tare, port, *arguments):
    model = parse(f"g ({port} x) => ({port} y) {{ y = Identity(x) }}")
    return tare.outputs(*tare.save(model), *arguments)


def as_input(picture):
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1) / np.float32(255)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4")])
def test_npy_in_any_order_and_version(tare, tmp_path, stored, version):
    with (tmp_path / "x.dat").open("wb") as file:
        np.lib.format.write_array(file, stored(iota(2, 3, 4)), version)
    assert_same(echo(tare, "float[2,3,4]", "x.dat"), [iota(2, 3, 4)])


def test_inputs_go_by_name_and_then_by_position(tare, tmp_path):
    tare.save(parse("g (float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }"))
    np.save(tmp_path / "one.npy", f32(1))
    onnx.save_tensor(onnx.numpy_helper.from_array(f32(5)), tmp_path / "five.pb")
    np.savez_compressed(tmp_path / "named.npz", b=f32(1), a=f32(5))
    np.savez(tmp_path / "unnamed.npz", f32(5), f32(1))
    for files in (["five.pb", "one.npy"], ["one.npy", "a=five.pb"], ["named.npz"], ["unnamed.npz"]):
        assert_same(tare.outputs("model.onnx", *files), [f32(4)])
    assert "'a' is given twice" in tare.fails("run", "model.onnx", "a=one.npy", "named.npz")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (
            np.zeros((3, 4, 4), np.uint8),
            "expected float32 [3, height, width], but got uint8 [3, 4, 4]",
        ),
        (iota(1, 3, 4, 4), "expected float32 [3, height, width], but got float32 [1, 3, 4, 4]"),
        (iota(4, 4, 3), "but got float32 [4, 4, 3]"),
        (np.array([{}]), "expected an array of numbers"),
    ],
    ids=["type", "rank", "size", "pickle"],
)
def test_a_wrong_array_gets_what_was_expected_and_what_came(tare, tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    assert message in tare.fails("run", SHAPES, "x.npy")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.png", "x.jpg", "x.pb"])
def test_a_file_that_is_cut_short_is_refused(tare, tmp_path, name):
    path, image = tmp_path / name, as_input(Image.fromarray(PIXELS))
    writers = {
        ".npy": lambda: np.save(path, image),
        ".npz": lambda: np.savez(path, image),
        ".pb": lambda: onnx.save_tensor(onnx.numpy_helper.from_array(image), path),
    }
    writers.get(path.suffix, lambda: Image.fromarray(PIXELS).save(path))()
    whole = path.read_bytes()
    for length in (0, 5, 30, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:length])
        assert name in tare.fails("run", SHAPES, name)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("JPEG", mode) for mode in ("RGB", "L", "CMYK")],
)
def test_pictures_read_as_in_pillow(tare, tmp_path, kind, mode):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / "picture", kind, progressive=True)
    expected = as_input(Image.open(tmp_path / "picture"))
    assert_same(
        echo(tare, "float[3,?,?]", "picture"), [expected], atol=1.01 / 255 * (kind == "JPEG")
    )


def test_a_picture_takes_the_form_that_the_input_declares(tare, tmp_path):
    picture = Image.fromarray(PIXELS)
    picture.save(tmp_path / "x.png")
    assert_same(echo(tare, "float[n,3,?,?]", "x.png"), [as_input(picture)[None]])
    assert_same(echo(tare, "uint8[1,?,?,3]", "x.png"), [PIXELS[None]])
    grey = as_input(picture.convert("L"))[None, :1]
    assert_same(echo(tare, "float[1,1,?,?]", "x.png"), [grey], atol=1.01 / 255)
    tare.save(parse("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Identity(x) }"))
    assert "try --resize" in tare.fails("run", "model.onnx", "x.png")


def test_pictures_are_resized_swapped_and_normalized(tare, tmp_path):
    picture = Image.fromarray(PIXELS)
    picture.save(tmp_path / "x.png")
    resized = as_input(picture.resize((70, 16), Image.Resampling.BILINEAR))
    assert_same(
        echo(tare, "float[3,?,?]", "--resize", "16x70", "x.png"), [resized], atol=1.01 / 255
    )
    flags = "--bgr", "--mean", "0.1,0.2,0.3", "--std", "0.5"
    expected = (as_input(picture)[::-1] - f32(0.1, 0.2, 0.3)[:, None, None]) * 2
    assert_same(echo(tare, "float[3,?,?]", *flags, "x.png"), [expected])
