#include "tests/support/random_graph.h"

#include <cmath>

namespace tare::internal {
namespace {

/// Every value in `images_` is [n, channels, height, width], and only the channels differ.
class Generator {
 public:
  Generator(unsigned seed, bool data_decides) : random_(seed), data_decides_(data_decides) {
    images_.push_back({builder_.input(random_inputs(seed).front().at("input0")), 4});
    input_shape_ = node("Shape", {images_.front().id});
  }

  ModelBuilder build() && {
    for (int64_t count = 8 + pick(30); count > 0; --count) {
      // Mostly a recent value, so that some live long and most do not.
      const int64_t back = pick(3) == 0 ? pick(std::ssize(images_)) : 0;
      const Image x = images_[images_.size() - 1 - back];
      images_.push_back(any_step(x));
    }
    builder_.output(images_.back().id);
    for (int64_t count = pick(4); count > 0; --count) {
      builder_.output(images_[pick(std::ssize(images_))].id);
    }
    if (pick(4) == 0) {
      builder_.output(as_floats(input_shape_));
    }
    if (data_decides_ && pick(4) == 0) {
      builder_.output(positive_elements(images_.front()));
    }
    return std::move(builder_);
  }

 private:
  struct Image {
    ValueId id;
    int64_t channels;
  };

  int64_t pick(int64_t count) { return static_cast<int64_t>(random_() % count); }

  ValueId node(const std::string& op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    return builder_.node(op, std::move(inputs), std::move(attributes));
  }

  ValueId integers(const Integers& values) { return builder_.integers(values); }
  ValueId as_floats(ValueId x) { return node("Cast", {x}, {{"to", 1}}); }
  ValueId scaled(ValueId x, double factor) { return node("Mul", {x, builder_.scalar(factor)}); }
  ValueId height() { return node("Gather", {input_shape_, integers({2})}); }

  ValueId another_like(const Image& x) {
    Image other = x;
    for (int tries = 0; tries < 4 && other.id == x.id; ++tries) {
      const Image& candidate = images_[pick(std::ssize(images_))];
      other = candidate.channels == x.channels ? candidate : x;
    }
    return other.id;
  }

  /// The weights keep the size of the elements, so that rounding errors do not grow.
  ValueId convolved(const Image& x, int64_t filters) {
    const int64_t pad = pick(2);
    const int64_t side = 1 + 2 * pad;
    Tensor weights = random_tensor({filters, x.channels, side, side}, random_);
    for (float& weight : weights.values<float>()) {
      weight *= std::sqrt(3 / static_cast<float>(x.channels * side * side));
    }
    return node("Conv", {x.id, builder_.constant(weights)}, {{"pads", Integers(4, pad)}});
  }

  Image any_step(const Image& x) {
    const bool may_nest = depth_ < 2;
    switch (pick(16)) {
      case 0:
        return may_nest ? branched(x, is_even(height())) : x;
      case 1:
        return may_nest && data_decides_ ? branched(x, is_mostly_positive(x)) : grown(x);
      case 2:
        return may_nest && data_decides_ ? looped(x) : grown(x);
      case 3:
      case 4:
        return data_decides_ ? filtered(x) : grown(x);
      default:
        return grown(x);
    }
  }

  Image grown(const Image& x) {
    switch (pick(12)) {
      case 0:
        return {node("Tanh", {x.id}), x.channels};
      case 1:
        return {node("Sum", {x.id, another_like(x)}), x.channels};  // Unlike Add, it is not fused.
      case 2:
        return {
            node("Reshape", {node("Flatten", {x.id}), node("Shape", {x.id})}, {{"allowzero", 1}}),
            x.channels};
      case 3:
        return x.channels > 32
                   ? x
                   : Image{node("Concat", {x.id, another_like(x)}, {{"axis", 1}}), 2 * x.channels};
      case 4: {
        const int64_t kept = 1 + pick(x.channels);
        return {node("Slice", {x.id, builder_.integers({0}), builder_.integers({kept}),
                               builder_.integers({1})}),
                kept};
      }
      case 5: {
        const int64_t filters = pick(2) == 0 ? 4 : 16;
        return {node("Tanh", {convolved(x, filters)}), filters};
      }
      case 6:
        return {node("Relu", {node("Add", {convolved(x, x.channels), another_like(x)})}),
                x.channels};
      case 7:
        return {node("Add", {convolved(x, x.channels), node("GlobalMaxPool", {x.id})}), x.channels};
      case 8: {
        const ValueId best = node("TopK", {x.id, builder_.integers({1})}, {{"axis", 1}});
        builder_.model().graph.nodes.back().outputs.push_back(
            builder_.model().add_value({"ranks"}));
        return {best, 1};
      }
      case 9: {
        // The input's shape may have been worked out some stages ago.
        const ValueId sizes = node("Add", {node("Mul", {input_shape_, integers({1, 0, 1, 1})}),
                                           integers({0, x.channels, 0, 0})});
        return {node("Expand", {pick(2) == 0 ? x.id : node("GlobalMaxPool", {x.id}), sizes}),
                x.channels};
      }
      case 10:
        return {node("Softmax", {x.id}, {{"axis", 1 + pick(3)}}), x.channels};
      default:
        return {node("Mul", {x.id, node("Cos", {as_floats(node("Size", {x.id}))})}), x.channels};
    }
  }

  /// Their number decides a size.
  ValueId positive_elements(const Image& x) {
    const ValueId places = node("NonZero", {node("Greater", {x.id, builder_.scalar(0)})});
    return node("Tanh", {node("GatherND", {x.id, node("Transpose", {places})})});
  }

  Image filtered(const Image& x) {
    const ValueId sum = node("ReduceSum", {positive_elements(x)});
    return {node("Add", {x.id, node("Tanh", {scaled(sum, 0.01)})}), x.channels};
  }

  ValueId is_even(ValueId number) {
    return node("Equal", {node("Mod", {number, integers({2})}), integers({0})});
  }

  ValueId is_mostly_positive(const Image& x) {
    return node("Greater", {node("ReduceSum", {x.id}, {{"keepdims", 0}}), builder_.scalar(0.5)});
  }

  /// A few steps of a nested graph, which end in an image like `x`.
  ValueId nested_steps(const Image& x) {
    const size_t visible = images_.size();
    ++depth_;
    images_.push_back(x);
    for (int64_t count = pick(4); count > 0; --count) {
      images_.push_back(any_step(Image(images_.back())));
    }
    const Image last = images_.back();
    --depth_;
    images_.resize(visible);
    return last.channels == x.channels ? node("Identity", {last.id}) : convolved(last, x.channels);
  }

  Image branched(const Image& x, ValueId condition) {
    std::vector<Graph> branches;
    for (const char* role : {"then_branch", "else_branch"}) {
      branches.push_back(builder_.body(
          role, 0, [&](std::span<const ValueId>) { return std::vector{nested_steps(x)}; }));
    }
    return {builder_.control("If", {condition}, std::move(branches), 1)[0], x.channels};
  }

  /// It carries an image and stacks a number for each trip, and data may end it early.
  Image looped(const Image& x) {
    const bool may_stop = pick(2) == 0;
    const ValueId trips =
        pick(2) == 0 ? integers({pick(4)}) : node("Mod", {height(), integers({3})});
    const Graph body = builder_.body("body", 3, [&](std::span<const ValueId> inputs) {
      const Image next{nested_steps({inputs[2], x.channels}), x.channels};
      return std::vector{may_stop ? is_mostly_positive(next) : node("Identity", {inputs[1]}),
                         next.id, node("Cos", {as_floats(inputs[0])})};
    });
    const ValueId starts = node("Less", {builder_.scalar(0), builder_.scalar(1)});
    const std::vector<ValueId> results = builder_.control("Loop", {trips, starts, x.id}, {body}, 2);
    return {node("Add", {results[0], node("ReduceSum", {results[1]})}), x.channels};
  }

  ModelBuilder builder_;
  std::mt19937 random_;
  bool data_decides_;
  ValueId input_shape_;
  /// Those that the graph in hand can see.
  std::vector<Image> images_;
  int depth_ = 0;
};

}  // namespace

ModelBuilder random_graph(unsigned seed, bool data_decides) {
  return Generator(seed, data_decides).build();
}

std::vector<TensorMap> random_inputs(unsigned seed) {
  std::mt19937 random(seed);
  const int64_t batch = seed % 13 == 0 ? 0 : 1 + seed % 2;
  const auto side = static_cast<int64_t>(1 + random() % 8);
  // Some are large enough for the stages after the first to have arenas.
  const int64_t large = seed % 8 == 1 ? 48 : side + 4;
  const auto of_shape = [&](const Shape& shape) {
    return TensorMap{{"input0", random_tensor(shape, random)}};
  };
  return {of_shape({batch, 4, side, side}), of_shape({1, 4, side + 1, side + 2}),
          of_shape({2, 4, large, large}), of_shape({batch, 4, side, side})};
}

}  // namespace tare::internal
