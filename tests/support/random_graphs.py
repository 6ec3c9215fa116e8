"""Seeded graphs full of what the passes look for, with its near misses, and of expansions."""

import random
from typing import NamedTuple

import numpy as np
from onnx import helper

from support.graphs import f32, floats, i64, model_of


class Image(NamedTuple):
    name: str
    shape: tuple


class Generator:
    """Each method that starts with `grow` makes an image from an image."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes, self.constants, self.images = [], {}, []

    def pick(self, *choices):
        return self.random.choice(choices)

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array)
        return name

    def weight(self, *shape, scale=1.0):
        values = floats(*shape, seed=self.random.getrandbits(30))
        return self.constant(np.float32(values * scale))

    def add(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def grow_convolution(self, x):
        batch, channels, height, width = x.shape
        side, stride, groups = self.pick(1, 3, 3), self.pick(1, 1, 2), self.pick(1, 1, channels)
        filters = channels if groups > 1 else self.pick(channels, 3, 16, 20)
        shape = (filters, channels // groups, side, side)
        operands = [x.name, self.weight(*shape, scale=np.prod(shape[1:]) ** -0.5)]
        operands += self.pick([], [self.weight(filters)])
        options = {"pads": [side // 2] * 4, "strides": [stride] * 2, "group": groups}
        shape = (batch, filters, -(-height // stride), -(-width // stride))
        result = Image(self.add("Conv", *operands, **options), shape)
        for follower in (self.grow_scaling, self.grow_sum, self.grow_activation):
            if self.pick(True, False):
                self.images.append(result)
                result = follower(result)
        return result

    def grow_product(self, x):
        width = self.pick(x.shape[3], 5, 17)
        product = self.add("MatMul", x.name, self.weight(x.shape[3], width, scale=0.3))
        bias = self.weight(*self.pick((width,), (1,), (x.shape[2], 1)))
        result = Image(
            self.add("Add", *self.pick((product, bias), (bias, product))), (*x.shape[:3], width)
        )
        return self.pick(self.grow_sum, self.grow_activation)(result)

    def grow_scaling(self, x):
        channels = x.shape[1]
        if self.pick(True, False):
            statistics = [self.weight(channels) for _ in range(3)]
            variance = self.constant(np.abs(floats(channels)) + 0.5)
            return Image(self.add("BatchNormalization", x.name, *statistics, variance), x.shape)
        shape = self.pick((), (channels, 1, 1), (1, channels, 1, 1), x.shape[3:])
        operands = self.pick((x.name, self.weight(*shape)), (self.weight(*shape), x.name))
        return Image(self.add(self.pick("Mul", "Add", "Sub"), *operands), x.shape)

    def grow_sum(self, x):
        others = [other.name for other in self.images if other.shape == x.shape] or [x.name]
        other = self.pick(*others)
        other = self.pick(other, other, None) or self.add("GlobalAveragePool", other)
        return Image(self.add("Add", *self.pick((x.name, other), (other, x.name))), x.shape)

    def grow_activation(self, x):
        op = self.pick("Relu", "Relu", "Clip", "Gelu", "Sigmoid", "Elu", "Identity", "Softmax", "")
        if op == "Clip":
            bounds = self.constant(np.float32(-0.5)), self.constant(np.float32(self.pick(2, -1)))
            return Image(self.add("Clip", x.name, *bounds), x.shape)
        if op:
            return Image(self.add(op, x.name), x.shape)
        # Gelu spelled out, or nearly.
        root, one, half = (self.constant(np.float32(v)) for v in (self.pick(2**0.5, 1.5), 1, 0.5))
        step = self.add("Add", self.add("Erf", self.add("Div", x.name, root)), one)
        return Image(self.add("Mul", self.add("Mul", x.name, step), half), x.shape)

    def grow_layer_normalization(self, x):
        axes = self.constant(i64(self.pick(-1, -1, 2)))
        centred = self.add("Sub", x.name, self.add("ReduceMean", x.name, axes))
        variance = self.add(
            "ReduceMean", self.add("Pow", centred, self.constant(np.float32(2))), axes
        )
        root = self.add("Sqrt", self.add("Add", variance, self.constant(np.float32(0.1))))
        scaled = self.add("Mul", self.add("Div", centred, root), self.weight(x.shape[3]))
        return Image(self.add("Add", scaled, self.weight(x.shape[3])), x.shape)

    def grow_pool(self, x):
        padded = self.add("Pad", x.name, self.constant(i64(0, 0, 1, 0, 0, 0, 0, 1)))
        return Image(
            self.add(self.pick("MaxPool", "AveragePool"), padded, kernel_shape=[2, 2]), x.shape
        )

    def grow_transpose(self, x):
        order = [0, *self.random.sample([1, 2, 3], 3)]
        return Image(self.add("Transpose", x.name, perm=order), tuple(x.shape[a] for a in order))

    def grow_join_and_cut(self, x):
        axis = self.pick(1, 2, 3)
        joined = self.add("Concat", x.name, self.grow_activation(x).name, axis=axis)
        bounds = (self.constant(i64(value)) for value in (-1, -(2**40), axis, -2))
        return Image(self.add("Slice", joined, *bounds), x.shape)

    def grow_resize(self, x):
        if x.shape[2] * x.shape[3] > 200:
            return x
        scales, mode = self.constant(f32(1, 1, 2, 2)), self.pick("nearest", "linear")
        shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
        return Image(self.add("Resize", x.name, "", scales, mode=mode), shape)

    def grow_line_convolution(self, x):
        channels = x.shape[1]
        line = self.add("Reshape", x.name, self.constant(i64(0, 0, -1)))
        line = self.add("Conv", line, self.weight(channels, channels, 3, scale=0.2), pads=[2, 0])
        return Image(self.add("Reshape", line, self.add("Shape", x.name)), x.shape)

    def grow_expansion(self, x):
        channels = x.shape[1]
        op, operands, attributes = self.pick(
            (
                "InstanceNormalization",
                [self.weight(channels), self.weight(channels)],
                {"epsilon": 0.1},
            ),
            ("Trilu", [], {}),
            ("LRN", [], {"size": 3, "alpha": 0.5}),
            ("CumSum", [self.constant(np.int64(1))], {"reverse": 1}),
            ("Einsum", [self.weight(channels, channels, scale=0.3)], {"equation": "ncyx,dc->ndyx"}),
        )
        return Image(self.add(op, x.name, *operands, **attributes), x.shape)


def random_graph(seed):
    """A model and its inputs. Any value may also be an output, which no pass may then lose."""
    generator = Generator(seed)
    pick = generator.pick
    inputs = {"x": floats(pick(1, 2), pick(3, 8, 16), pick(4, 9), pick(5, 8), seed=seed)}
    generator.images.append(Image("x", inputs["x"].shape))
    growers = [getattr(generator, name) for name in dir(generator) if name.startswith("grow")]
    for _ in range(pick(4, 8, 12)):
        source = pick(generator.images[-1], generator.images[-1], pick(*generator.images))
        generator.images.append(pick(*growers, *[generator.grow_convolution] * 3)(source))
    names = [node.output[0] for node in generator.nodes]
    outputs = {names[-1], *(pick(*names) for _ in range(pick(0, 1, 3)))}
    return model_of(generator.nodes, inputs, sorted(outputs), generator.constants), inputs
