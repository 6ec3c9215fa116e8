// TfIdfVectorizer on integers, as a search for each length of n-gram and a scatter that counts.
#include "core/op/expander.h"
#include "ops/cpu/on_cpu.h"
#include "ops/text/find_ngrams.h"

namespace tare::internal {
namespace {

/// Each n-gram's items, and then its column.
using NgramTable = std::vector<Integers>;

/// For the lengths from 1 up, sorted.
std::vector<NgramTable> ngram_tables(const Node& node) {
  const auto pool = node.integers("pool_int64s");
  const auto starts = node.integers("ngram_counts");
  auto columns = node.integers("ngram_indexes");
  TARE_CHECK_MODEL(!starts.empty() && starts[0] == 0 && std::ranges::is_sorted(starts) &&
                       starts.back() <= std::ssize(pool),
                   "ngram_counts does not cut the pool into parts");
  std::vector<NgramTable> tables;
  for (size_t items = 1; items <= starts.size(); ++items) {
    auto part = pool.first(items < starts.size() ? starts[items] : pool.size());
    part = part.subspan(starts[items - 1]);
    TARE_CHECK_MODEL(part.size() % items == 0 && part.size() / items <= columns.size(),
                     "the pool's {}-grams are not whole, or lack ngram_indexes", items);
    NgramTable& table = tables.emplace_back();
    for (; !part.empty(); part = part.subspan(items), columns = columns.subspan(1)) {
      const auto ngram = part.first(items);
      table.emplace_back(ngram.begin(), ngram.end()).push_back(columns.front());
    }
    std::ranges::sort(table);
    const auto is_same = [](const Integers& a, const Integers& b) {
      return std::equal(a.begin(), a.end() - 1, b.begin());
    };
    TARE_CHECK_MODEL(std::ranges::adjacent_find(table, is_same) == table.end(),
                     "the pool has a {}-gram twice", items);
  }
  return tables;
}

int64_t ngram_column_count(const Node& node) {
  const auto columns = node.integers("ngram_indexes");
  TARE_CHECK_MODEL(!columns.empty() && std::ranges::min(columns) >= 0,
                   "expected some ngram_indexes, none of them negative");
  return checked_add(std::ranges::max(columns), 1);
}

/// With one more column, for all that the pool lacks.
ValueId count_ngrams(Expander& e, int64_t width) {
  const Node& node = e.node();
  const int64_t shortest = node.required("min_gram_length");
  const int64_t longest = node.required("max_gram_length");
  const std::vector<NgramTable> tables = ngram_tables(node);
  TARE_CHECK_MODEL(shortest >= 1 && shortest <= longest && longest <= std::ssize(tables) &&
                       node.required("max_skip_count") >= 0,
                   "expected lengths from 1 to {}, in order, and no negative skip", tables.size());
  const ValueId tokens = e.cast(e.input(0), DataType::int64);
  const ValueId rows = e.add("Shape", {tokens}, {{"end", -1}});
  const ValueId shape = e.add("Concat", {rows, e.integers({checked_add(width, 1)})}, {{"axis", 0}});
  ValueId counts = e.add("Expand", {e.scalar(0, DataType::float32), shape});
  for (int64_t items = shortest; items <= longest; ++items) {
    Integers entries;
    for (const Integers& entry : tables[items - 1]) {
      entries.insert(entries.end(), entry.begin(), entry.end());
    }
    const ValueId table = e.add("Reshape", {e.integers(entries), e.integers({-1, items + 1})});
    const ValueId found =
        e.add("tare.FindNgrams", {tokens, table},
              {{"max_skip_count", node.required("max_skip_count")}, {"no_column", width}});
    const ValueId ones = e.add("Expand", {e.scalar(1, DataType::float32), e.add("Shape", {found})});
    counts = e.add("ScatterElements", {counts, found, ones}, {{"axis", -1}, {"reduction", "add"}});
  }
  return counts;
}

/// The weights go by column, as in ONNX's reference and ONNX Runtime.
void expand_tf_idf(Expander& e) {
  enum class Mode : uint8_t { tf, idf, tf_idf };
  const Node& node = e.node();
  const auto mode = node.choice<Mode>("mode", {"TF", "IDF", "TFIDF"});
  const int64_t width = ngram_column_count(node);
  ValueId result = e.add(
      "Slice", {count_ngrams(e, width), e.integers({0}), e.integers({width}), e.integers({-1})});
  if (mode == Mode::idf) {
    result = e.add("Min", {result, e.scalar(1, DataType::float32)});
  }
  if (Floats weights = node.attribute("weights", Floats()); mode != Mode::tf && !weights.empty()) {
    TARE_CHECK_MODEL(std::ssize(weights) >= width, "expected a weight for each of {} columns",
                     width);
    weights.resize(width);
    result = e.add("Mul", {result, e.floats(weights)});
  }
  e.give(0, result);
}

/// Each row has a column for each start, at each distance that can fit in it.
Shape found_ngrams_shape(const Node& node, Inputs inputs) {
  Shape shape = inputs[0].shape();
  TARE_CHECK(shape.rank() == 1 || shape.rank() == 2,
             "expected one row of tokens or several, not {}", shape.to_string());
  int64_t& length = shape[shape.rank() - 1];
  const int64_t gaps = inputs[1].shape()[1] - 2;
  const int64_t skips = gaps == 0 ? 0 : std::min(node.required("max_skip_count"), length / gaps);
  length = checked_multiply(length, skips + 1);
  return shape;
}

TARE_OP(TfIdfVectorizer)
    .since(9)
    .input("X", is::index)
    .outputs({DataType::float32})
    .attributes<int64_t>({"max_gram_length", "max_skip_count", "min_gram_length"})
    .attributes<Integers>({"ngram_counts", "ngram_indexes", "pool_int64s"})
    .attributes<Floats>({"weights"})
    .attributes<std::string>({"mode"})
    .expands(expand_tf_idf);
TARE_OP(tare.FindNgrams)
    .input("tokens")
    .input("table")
    .attributes<int64_t>({"max_skip_count", "no_column"})
    .shape(found_ngrams_shape);

TARE_KERNEL(tare.FindNgrams, cpu, FindNgramsKernel<OnCpu>);

}  // namespace
}  // namespace tare::internal
