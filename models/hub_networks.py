"""Models from Hugging Face, with their pretrained weights where those can be downloaded."""

import shutil
from pathlib import Path

import huggingface_hub
import timm
import torch
import transformers
from torch import nn

from cases import write_data_set
from mask_rcnn import settle_batch_norms
from networks import PICTURE_AXES, SEEDED, Network, Tensors, picture_data_sets

SENTENCES = ("Tare is the weight of the empty container.", "We want ours near zero.")
TEXT_AXES = {0: "batch", 1: "tokens"}


class LeadingOutputs(nn.Module):
    """Gives a model positional inputs, and the first `count` of its outputs as a tuple."""

    def __init__(self, model: nn.Module, names: tuple[str, ...], count: int = 1) -> None:
        super().__init__()
        self.model = model
        self.names = names
        self.count = count

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Runs the model on inputs in the order of `names`."""
        return tuple(self.model(**dict(zip(self.names, inputs, strict=True)))[: self.count])


class WithCache(nn.Module):
    """A language model whose cache goes in and out as a key and a value for each layer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        """Gives the logits, and then the longer cache."""
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def _load(kind: type[transformers.PreTrainedModel], name: str) -> tuple[nn.Module, str]:
    try:
        return kind.from_pretrained(name), name
    except OSError:
        return kind(kind.config_class()), SEEDED


def resnet50() -> Network:
    """Takes pictures of any size."""
    data_sets = picture_data_sets()
    kind = transformers.ResNetForImageClassification
    try:
        model, weights = kind.from_pretrained("microsoft/resnet-50"), "microsoft/resnet-50"
    except OSError:
        model, weights = kind(transformers.ResNetConfig(num_labels=1000)), SEEDED
        settle_batch_norms(model, data_sets[1]["image"])
    module = LeadingOutputs(model, ("pixel_values",))
    return Network(module, weights, data_sets, {"image": PICTURE_AXES}, ["logits"])


def trained_mobilenet_v2() -> Network:
    """With no seeded stand-in: a deep network of random weights does not survive quantization."""
    name = "mobilenetv2_100.ra_in1k"
    model = timm.create_model(name, pretrained=True)
    return Network(model, f"timm/{name}", picture_data_sets(), {"image": {0: "batch"}}, ["logits"])


def vit() -> Network:
    """Its position embeddings fix the size of the picture."""
    model, weights = _load(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    module = LeadingOutputs(model, ("pixel_values",))
    return Network(module, weights, picture_data_sets(), {"image": {0: "batch"}}, ["logits"])


def detr() -> Network:
    """The first set is the photograph at its own size."""
    model, weights = _load(transformers.DetrForObjectDetection, "facebook/detr-resnet-50")
    data_sets = [picture_data_sets(451, 300)[0], picture_data_sets(192, 160)[1]]
    module = LeadingOutputs(model, ("pixel_values",), 2)
    return Network(module, weights, data_sets, {"image": PICTURE_AXES}, ["logits", "boxes"])


def segformer() -> Network:
    """B0. The first set is 512 by 512."""
    kind = transformers.SegformerForSemanticSegmentation
    model, weights = _load(kind, "nvidia/segformer-b0-finetuned-ade-512-512")
    data_sets = [picture_data_sets(512, 512)[0], picture_data_sets(128, 96)[1]]
    module = LeadingOutputs(model, ("pixel_values",))
    return Network(module, weights, data_sets, {"image": PICTURE_AXES}, ["classes"])


def wav2vec2() -> Network:
    """1-D convolutions, and then four layers of width 384. The first set is five seconds."""
    config = transformers.Wav2Vec2Config(
        hidden_size=384, num_hidden_layers=4, num_attention_heads=6, intermediate_size=1536
    )
    module = LeadingOutputs(transformers.Wav2Vec2Model(config), ("input_values",))
    data_sets: list[Tensors] = [{"sound": torch.randn(shape)} for shape in ((1, 80000), (2, 9000))]
    axes = {"sound": {0: "batch", 1: "samples"}}
    return Network(module, "seeded weights", data_sets, axes, ["hidden"])


def _bert(model: nn.Module, weights: str, length: int = 128) -> Network:
    """The second set has a padded sentence."""
    data_sets: list[Tensors] = []
    for batch, tokens, padding in ((1, length, 0), (2, 37, 9)):
        mask = torch.ones((batch, tokens), dtype=torch.int64)
        mask[-1, tokens - padding :] = 0
        ids = torch.randint(1000, 20000, (batch, tokens))
        data_sets.append({"input_ids": ids, "attention_mask": mask})
    names = tuple(data_sets[0])
    axes = dict.fromkeys(names, TEXT_AXES)
    return Network(LeadingOutputs(model, names), weights, data_sets, axes, ["hidden"])


def bert_base() -> Network:
    """Twelve layers, 768 wide."""
    return _bert(*_load(transformers.BertModel, "google-bert/bert-base-uncased"))


def long_encoder() -> Network:
    """Six layers, 384 wide, on 512 tokens: attention takes much of the time."""
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return _bert(transformers.BertModel(config), "seeded weights", 512)


def tiny_bert() -> Network:
    """Four layers, 64 wide: so small that a run's time shows what is spent outside the kernels."""
    config = transformers.BertConfig(
        hidden_size=64, num_hidden_layers=4, num_attention_heads=4, intermediate_size=256
    )
    return _bert(transformers.BertModel(config), "seeded weights")


def _decoder(model: nn.Module, weights: str, text: list[int]) -> Network:
    """The sets are a prompt with an empty cache, the step after it, and a batch in mid-text."""
    module, config = WithCache(model).eval(), model.config
    layers, heads = config.num_hidden_layers, config.num_attention_heads
    key_heads = getattr(config, "num_key_value_heads", heads)
    parts = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]

    def data_set(ids: torch.Tensor, past: list[torch.Tensor]) -> Tensors:
        mask = torch.ones((len(ids), past[0].shape[2] + ids.shape[1]), dtype=torch.int64)
        cache = {f"past.{part}": tensor for part, tensor in zip(parts, past, strict=True)}
        return {"input_ids": ids, "attention_mask": mask, **cache}

    def prompt(ids: torch.Tensor) -> Tensors:
        shape = (len(ids), key_heads, 0, config.hidden_size // heads)
        return data_set(ids, [torch.zeros(shape) for _ in parts])

    def after(earlier: Tensors, ids: torch.Tensor) -> Tensors:
        with torch.no_grad():
            return data_set(ids, [part.contiguous() for part in module(*earlier.values())[1:]])

    first = prompt(torch.tensor([text[:-1]]))
    batch = torch.randint(1000, 20000, (2, 7))
    data_sets = [
        first,
        after(first, torch.tensor([text[-1:]])),
        after(prompt(batch[:, :4]), batch[:, 4:].contiguous()),
    ]
    axes = {"input_ids": TEXT_AXES, "attention_mask": {0: "batch", 1: "all_tokens"}}
    axes |= {f"past.{part}": {0: "batch", 2: "past_tokens"} for part in parts}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    return Network(module, weights, data_sets, axes, outputs)


def distilgpt2() -> Network:
    """Its text is "The weight of the empty container"."""
    model, weights = _load(transformers.GPT2LMHeadModel, "distilbert/distilgpt2")
    return _decoder(model, weights, [464, 3463, 286, 262, 6565, 9290])


def smollm2() -> Network:
    """Thirty layers of the Llama kind, in which three heads share each head of keys."""
    kind, name = transformers.LlamaForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        model, weights = kind.from_pretrained(name, dtype=torch.float32), name
    except OSError:
        config = transformers.LlamaConfig(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=30,
            num_attention_heads=9,
            num_key_value_heads=3,
        )
        model, weights = kind(config), SEEDED
    return _decoder(model, weights, [504, 3575, 282, 4649, 314, 7042])


def whisper_tiny() -> Network:
    """The encoder and the decoder in one, on a rising tone."""
    model, weights = _load(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")
    model.config.use_cache = False
    seconds = torch.arange(5 * 16000) / 16000
    sound = 0.3 * torch.sin(2 * torch.pi * (200 + 150 * seconds) * seconds)
    extract = transformers.WhisperFeatureExtractor()
    features = extract(sound.numpy(), sampling_rate=16000, return_tensors="pt").input_features
    start = torch.tensor([[50258, 50259, 50359, 50363]])  # Transcribe English, with no times.
    data_sets: list[Tensors] = [
        {
            "input_features": features,
            "decoder_input_ids": start[:, :count],
            "decoder_attention_mask": torch.ones((1, count), dtype=torch.int64),
        }
        for count in (2, 4)
    ]
    axes = {name: {1: "tokens"} for name in data_sets[0] if name.startswith("decoder")}
    module = LeadingOutputs(model, tuple(data_sets[0]))
    return Network(module, weights, data_sets, axes, ["logits"])


def fetch_minilm(case: Path) -> str:
    """The publisher's own ONNX file; it has no PyTorch twin, so ONNX Runtime gives the answers."""
    # Not at the top: loaded before PyTorch, it brings in a libstdc++ that may be too old for it.
    import onnxruntime  # noqa: PLC0415

    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(huggingface_hub.hf_hub_download(name, "onnx/model.onnx"), case / "model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = tokenizer(list(SENTENCES), padding=True, return_tensors="pt")
    session = onnxruntime.InferenceSession(case / "model.onnx")
    inputs = {item.name: tokens[item.name] for item in session.get_inputs()}
    answers = session.run(None, {key: tensor.numpy() for key, tensor in inputs.items()})
    names = [item.name for item in session.get_outputs()]
    write_data_set(case, 0, inputs, dict(zip(names, map(torch.from_numpy, answers), strict=True)))
    return f"{name}, with ONNX Runtime's answers"
