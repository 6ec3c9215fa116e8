"""Makes the smaller and optimised forms of exported models, with ONNX Runtime's own tools.

Each becomes a case in models/exported/ that keeps the float model's inputs and answers.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model

Maker = Callable[[Path, Path], None]


class RecordedInputs:
    """A case's inputs, as the tools read them for calibration."""

    def __init__(self, case: Path) -> None:
        self.data_sets = iter(sorted(case.glob("test_data_set_*")))

    def get_next(self) -> dict[str, Any] | None:
        """None after the last."""
        if (data_set := next(self.data_sets, None)) is None:
            return None
        tensors = [onnx.load_tensor(path) for path in data_set.glob("input_*.pb")]
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def static(form: quantization.QuantFormat, activations: quantization.QuantType) -> Maker:
    """Eight bits throughout. Only in QDQ has each filter a scale: the tool fails on the other."""

    def make(case: Path, target: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            prepared = Path(folder) / "model.onnx"
            quantization.quant_pre_process(case / "model.onnx", prepared, skip_symbolic_shape=True)
            quantization.quantize_static(
                prepared,
                target,
                RecordedInputs(case),
                quant_format=form,
                activation_type=activations,
                per_channel=form == quantization.QuantFormat.QDQ,
            )

    return make


def dynamic(case: Path, target: Path) -> None:
    """Weights of eight bits, and activations that are quantized in each run."""
    quantization.quantize_dynamic(case / "model.onnx", target)


def in_4_bits(case: Path, target: Path) -> None:
    """The products' weights, in symmetric blocks of 32."""
    model = onnx.load(case / "model.onnx")
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def in_16_bits(case: Path, target: Path) -> None:
    """All but the inputs and outputs."""
    model = OnnxModel(onnx.load(case / "model.onnx"))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(target))


def optimised(case: Path, target: Path) -> None:
    """By the optimiser for transformers."""
    optimize_model(str(case / "model.onnx"), opt_level=0).save_model_to_file(str(target))


Format, Type = quantization.QuantFormat, quantization.QuantType
VARIANTS: dict[str, tuple[str, Maker]] = {
    "resnet50_qdq": ("resnet50", static(Format.QDQ, Type.QUInt8)),
    "resnet50_qdq_signed": ("resnet50", static(Format.QDQ, Type.QInt8)),
    "mobilenet_v2_qlinear": ("trained_mobilenet_v2", static(Format.QOperator, Type.QUInt8)),
    "mobilenet_v2_qdq": ("trained_mobilenet_v2", static(Format.QDQ, Type.QUInt8)),
    "bert_base_dynamic": ("bert_base", dynamic),
    "bert_base_4_bits": ("bert_base", in_4_bits),
    "bert_base_optimised": ("bert_base", optimised),
    "bert_base_float16": ("bert_base", in_16_bits),
    "resnet50_float16": ("resnet50", in_16_bits),
}


def main() -> None:
    """Makes each named variant that is not there yet. export.py makes their float models."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(VARIANTS)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "exported")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in VARIANTS]:
        parser.error(f"no variant is called {unknown[0]}; choose from {', '.join(VARIANTS)}")

    for name in arguments.names or VARIANTS:
        original, make = VARIANTS[name]
        source: Path = arguments.output / original
        case: Path = arguments.output / name
        note = case / "weights.txt"  # Written last, so it also marks the case as whole.
        if not note.exists():
            skipped = shutil.ignore_patterns("model.onnx*", note.name)
            shutil.copytree(source, case, ignore=skipped, dirs_exist_ok=True)
            make(source, case / "model.onnx")
            note.write_text(f"made from {original}\n")
        print(f"{name}: {note.read_text().strip()}", flush=True)


if __name__ == "__main__":
    main()
