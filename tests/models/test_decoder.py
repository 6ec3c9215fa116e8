"""SmolLM2 writes the text that it does in PyTorch and in ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

from support.command import ROOT
from support.package import tare

pytestmark = pytest.mark.slow

CASE = ROOT / "models" / "exported" / "smollm2"


def continued(run, names, prompt, length):
    text, pasts = list(prompt), [np.zeros((1, 3, 0, 64), np.float32) for _ in names[2:]]
    while len(text) < length:
        fresh, mask = np.array([text[pasts[0].shape[2] :]]), np.ones((1, len(text)), np.int64)
        logits, *pasts = run(dict(zip(names, [fresh, mask, *pasts], strict=True)))
        text.append(int(logits[0, -1].argmax()))
    return text


def test_presents_that_are_fed_back_give_the_tokens_of_onnx_runtime():
    session, peer = tare.Session(CASE), onnxruntime.InferenceSession(CASE / "model.onnx")
    names, prompt = [port.name for port in session.inputs], range(1000, 1120)
    expected = continued(lambda inputs: peer.run(None, inputs), names, prompt, 150)
    assert continued(lambda inputs: session.run(inputs).values(), names, prompt, 150) == expected


def test_the_example_continues_a_text_as_pytorch_does(example, tmp_path):
    if "seeded" in (CASE / "weights.txt").read_text():
        pytest.skip("the pretrained weights could not be downloaded")
    import torch  # noqa: PLC0415
    import transformers  # noqa: PLC0415

    (tmp_path / "smollm2").symlink_to(CASE)
    variables = {}
    exec(example, variables)
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = transformers.AutoTokenizer.from_pretrained(name)("The capital of France is").input_ids
    model = transformers.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32)
    settings = {"max_length": 40, "do_sample": False, "eos_token_id": None}
    assert variables["text"] == model.generate(torch.tensor([prompt]), **settings)[0].tolist()
