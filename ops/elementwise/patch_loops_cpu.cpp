#include "ops/elementwise/patch_loops_cpu.h"

#include <bit>
#include <cstring>

#include "ops/elementwise/chain_program.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/elementwise/patch_loops_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/elementwise/vector_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

/// One row of a patch. A repeated value is read from a vector of its copies, so no loop branches.
class Row {
 public:
  /// `copies` lies apart, so that the members can stay in registers.
  HWY_INLINE Row(const Patch& patch, int64_t row, float* copies)
      : next_(patch.data + row * patch.row_stride), step_(patch.repeats ? 0 : lanes) {
    if (patch.repeats) {
      store(splat(*next_), copies);
      next_ = copies;
    }
  }

  HWY_INLINE Vector take() { return load(std::exchange(next_, next_ + step_)); }
  /// Lanes past `count` get the first's value, which is as fast to compute with as the others.
  HWY_INLINE Vector take_last(int64_t count) const {
    return first_lanes(load(next_, count), count, splat(*next_));
  }

 private:
  const float* next_;
  int64_t step_;
};

/// `compute` takes three vectors, of which the first `arity` mean something.
template <int arity>
HWY_INLINE void for_each_vector(const PatchJob& job, const auto& compute) {
  const Patch a = job.first;
  const Patch b = arity > 1 ? job.second : a;
  const Patch c = arity > 2 ? job.third : a;
  const auto is_one_run = [&](const Patch& patch) {
    return patch.row_stride == (patch.repeats ? 0 : job.columns);
  };
  const bool merges = is_one_run(a) && is_one_run(b) && is_one_run(c);
  const int64_t rows = merges ? 1 : job.rows;
  const int64_t columns = merges ? job.rows * job.columns : job.columns;
  float* output = job.output;
  for (int64_t row = 0; row < rows; ++row, output += columns) {
    alignas(Vector) std::array<float, 3 * lanes> copies;
    Row first(a, row, copies.data());
    Row second = arity > 1 ? Row(b, row, copies.data() + lanes) : first;
    Row third = arity > 2 ? Row(c, row, copies.data() + 2 * lanes) : first;
    int64_t at = 0;
#pragma GCC unroll 2
    for (; at + lanes <= columns; at += lanes) {
      store(compute(first.take(), second.take(), third.take()), output + at);
    }
    if (const int64_t left = columns - at; left > 0) {
      store(compute(first.take_last(left), second.take_last(left), third.take_last(left)),
            output + at, left);
    }
  }
}

template <typename Operator>
HWY_INLINE Vector apply(const Operator& expression, Vector a, Vector b) {
  if constexpr (requires { form(expression, a); }) {
    return form(expression, a);
  } else if constexpr (requires { form(expression, a, b); }) {
    return form(expression, a, b);
  } else {
    return lane_by_lane(expression, a, b);
  }
}

template <typename Operator>
HWY_FLATTEN void apply_to_patch(const PatchJob& job) {
  std::array<std::byte, sizeof(Operator)> bytes;
  std::memcpy(bytes.data(), job.expression, sizeof bytes);
  const auto expression = std::bit_cast<Operator>(bytes);
  for_each_vector<is_unary<Operator> ? 1 : 2>(
      job, [&](Vector a, Vector b, Vector /*c*/) HWY_ATTR { return apply(expression, a, b); });
}

/// Null for an operator that takes only integers.
template <typename Operator>
constexpr PatchLoop loop_of() {
  if constexpr (is_for_chains<Operator>) {
    return apply_to_patch<Operator>;
  } else {
    return nullptr;
  }
}

template <typename... Operators>
constexpr std::array<PatchLoop, sizeof...(Operators)> loops_of(OperatorList<Operators...> /*all*/) {
  return {loop_of<Operators>()...};
}

constexpr auto loops = loops_of(ChainOperators());

void choose(const PatchJob& job) {
  for_each_vector<3>(job, [](Vector condition, Vector chosen, Vector other) HWY_ATTR {
    return hn::IfThenElse(hn::Eq(condition, splat(0)), other, chosen);
  });
}

void copy(const PatchJob& job) {
  for_each_vector<1>(job, [](Vector a, Vector /*b*/, Vector /*c*/) HWY_ATTR { return a; });
}

void bools_to_floats(const uint8_t* bools, int64_t count, float* floats) {
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Tag>(), bools + at);
    store(hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<Tag>(), bytes)), floats + at);
  }
  std::copy(bools + at, bools + count, floats + at);
}

void floats_to_bools(const float* floats, int64_t count, uint8_t* bools) {
  const hn::Rebind<uint8_t, Tag> bytes;
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) {
    const Vector truths = hn::IfThenZeroElse(hn::Eq(load(floats + at), splat(0)), splat(1));
    hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(truths)), bytes, bools + at);
  }
  std::transform(floats + at, floats + count, bools + at, [](float value) { return value != 0; });
}

PatchLoop patch_loop(uint8_t operator_index) { return loops[operator_index]; }
PatchLoop choosing_patch_loop() { return choose; }
PatchLoop copying_patch_loop() { return copy; }

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(patch_loop);
HWY_EXPORT(choosing_patch_loop);
HWY_EXPORT(copying_patch_loop);
HWY_EXPORT(bools_to_floats);
HWY_EXPORT(floats_to_bools);

PatchLoop patch_loop(uint8_t operator_index) {
  return HWY_DYNAMIC_DISPATCH(patch_loop)(operator_index);
}

PatchLoop choosing_patch_loop() { return HWY_DYNAMIC_DISPATCH(choosing_patch_loop)(); }
PatchLoop copying_patch_loop() { return HWY_DYNAMIC_DISPATCH(copying_patch_loop)(); }

void bools_to_floats(const uint8_t* bools, int64_t count, float* floats) {
  HWY_DYNAMIC_DISPATCH(bools_to_floats)(bools, count, floats);
}

void floats_to_bools(const float* floats, int64_t count, uint8_t* bools) {
  HWY_DYNAMIC_DISPATCH(floats_to_bools)(floats, count, bools);
}

}  // namespace tare::internal
#endif
