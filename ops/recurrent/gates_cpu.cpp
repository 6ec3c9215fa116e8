#include "ops/recurrent/gates_cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/recurrent/gates_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tare::internal::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector apply(const GateFunction& function, Vector x) {
  using Kind = GateFunction::Kind;
  if (function.kind == Kind::sigmoid || function.kind == Kind::tanh) {
    return function.kind == Kind::tanh ? tanh(x) : sigmoid(x);
  }
  return function.kind == Kind::relu
             ? larger(x, splat(0))
             : clamp(hn::Add(hn::Mul(splat(function.alpha), x), splat(function.beta)), splat(0),
                     splat(1));
}

/// One vector of units, of which `count` are real. It follows RecurrenceJob, which is its oracle.
struct Units {
  const GateRow& row;
  int64_t first;
  int64_t count;

  HWY_INLINE Vector of(const float* values, int64_t gate = 0) const {
    return values != nullptr ? load(values + gate * row.size + first, count) : hn::Zero(tag);
  }
  HWY_INLINE Vector sum(int64_t gate) const {
    return hn::Add(of(row.projected, gate),
                   load(row.product + first * row.attributes.first_gates() + gate * lanes));
  }
  HWY_INLINE Vector activate(int function, Vector x) const {
    const float clip = row.attributes.clip;
    return apply(row.attributes.functions[function], clamp(x, splat(-clip), splat(clip)));
  }

  HWY_INLINE Vector next_of_gru() const {
    const Vector kept = activate(0, sum(0));
    const Vector recalled = hn::Add(of(row.candidate_product), of(row.candidate_bias));
    const Vector reset = row.attributes.resets_product ? activate(0, sum(1)) : splat(1);
    const Vector candidate = activate(1, hn::MulAdd(reset, recalled, of(row.projected, 2)));
    return hn::MulAdd(hn::Sub(splat(1), kept), candidate, hn::Mul(kept, of(row.hidden)));
  }

  HWY_INLINE Vector gate_of_lstm(int64_t which, Vector memory) const {
    return activate(0, row.peepholes != nullptr
                           ? hn::MulAdd(of(row.peepholes, which), memory, sum(which))
                           : sum(which));
  }

  HWY_INLINE Vector next_of_lstm() const {
    const Vector before = of(row.cell);
    const Vector taken = gate_of_lstm(0, before);
    const Vector kept =
        row.attributes.couples_gates ? hn::Sub(splat(1), taken) : gate_of_lstm(2, before);
    const Vector memory = hn::MulAdd(kept, before, hn::Mul(taken, activate(1, sum(3))));
    store(memory, row.cell + first, count);
    return hn::Mul(gate_of_lstm(1, memory), apply(row.attributes.functions[2], memory));
  }
};

void reset_units(const GateRow& row, int64_t begin, int64_t end, float* output) {
  for (int64_t first = begin; first < end; first += lanes) {
    const Units units{row, first, end - first};
    store(hn::Mul(units.of(row.hidden), units.activate(0, units.sum(1))), output + first,
          end - first);
  }
}

void update_units(const GateRow& row, int64_t begin, int64_t end, float* output) {
  const Cell cell = row.attributes.cell;
  for (int64_t first = begin; first < end; first += lanes) {
    const Units units{row, first, end - first};
    if (cell == Cell::rnn) {
      store(units.activate(0, units.sum(0)), output + first, end - first);
    } else {
      store(cell == Cell::gru ? units.next_of_gru() : units.next_of_lstm(), output + first,
            end - first);
    }
  }
}

}  // namespace
}  // namespace tare::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tare::internal {

HWY_EXPORT(reset_units);
HWY_EXPORT(update_units);

void reset_units(const GateRow& row, int64_t begin, int64_t end, float* output) {
  HWY_DYNAMIC_DISPATCH(reset_units)(row, begin, end, output);
}

void update_units(const GateRow& row, int64_t begin, int64_t end, float* output) {
  HWY_DYNAMIC_DISPATCH(update_units)(row, begin, end, output);
}

}  // namespace tare::internal
#endif
