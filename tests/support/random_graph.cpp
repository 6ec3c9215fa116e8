#include "tests/support/random_graph.h"

namespace tare::internal {
namespace {

/// Every value in `images_` is [n, channels, height, width], and only the channels differ.
class Generator {
 public:
  /// Some images are large enough for the stages after the first to have arenas.
  explicit Generator(unsigned seed)
      : random_(seed),
        batch_(seed % 13 == 0 ? 0 : 1 + pick(2)),
        side_(seed % 8 == 1 ? 48 : 2 + pick(14)) {
    images_.push_back({builder_.input({batch_, 4, side_, side_}), 4});
  }

  ModelBuilder build(bool data_decides) && {
    for (int64_t count = 8 + pick(30); count > 0; --count) {
      // Mostly a recent value, so that some live long and most do not.
      const int64_t back = pick(3) == 0 ? pick(std::ssize(images_)) : 0;
      const Image x = images_[images_.size() - 1 - back];
      images_.push_back(data_decides && pick(6) == 0 ? filtered(x) : grown(x));
    }
    builder_.output(images_.back().id);
    for (int64_t count = pick(4); count > 0; --count) {
      builder_.output(images_[pick(std::ssize(images_))].id);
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

  ValueId another_like(const Image& x) {
    Image other = x;
    for (int tries = 0; tries < 4 && other.id == x.id; ++tries) {
      const Image& candidate = images_[pick(std::ssize(images_))];
      other = candidate.channels == x.channels ? candidate : x;
    }
    return other.id;
  }

  ValueId convolved(const Image& x, int64_t filters) {
    const int64_t pad = pick(2);
    return node("Conv", {x.id, builder_.weight({filters, x.channels, 1 + 2 * pad, 1 + 2 * pad})},
                {{"pads", Integers(4, pad)}});
  }

  Image grown(const Image& x) {
    switch (pick(10)) {
      case 0:
        return {node("Tanh", {x.id}), x.channels};
      case 1:
        return {node("Sub", {x.id, another_like(x)}), x.channels};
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
      default:
        return {node("Mul", {x.id, node("Cast", {node("Size", {x.id})}, {{"to", 1}})}), x.channels};
    }
  }

  /// Adds the sum of the positive elements, whose number decides a size.
  Image filtered(const Image& x) {
    const ValueId places = node("NonZero", {node("Greater", {x.id, builder_.scalar(0)})});
    const ValueId chosen = node("Tanh", {node("GatherND", {x.id, node("Transpose", {places})})});
    return {node("Add", {x.id, node("Tanh", {node("ReduceSum", {chosen})})}), x.channels};
  }

  ModelBuilder builder_;
  std::mt19937 random_;
  int64_t batch_;
  int64_t side_;
  std::vector<Image> images_;
};

}  // namespace

ModelBuilder random_graph(unsigned seed, bool data_decides) {
  return Generator(seed).build(data_decides);
}

}  // namespace tare::internal
