// DFT and STFT, for both devices. They compute in float64, a batch of lines at a time. A length
// with a large prime factor becomes a convolution with a chirp, at a length that has none
// (Bluestein).
#pragma once

#include <limits>

#include "core/op/kernel.h"
#include "ops/signal/fft.h"

namespace tare::internal {

/// Where the lines of a tensor lie, counted in numbers, which may be real or complex.
struct LinePlaces {
  /// Lines come in groups: the frames of a signal, or the positions on the axes after a DFT's.
  int64_t group_size;
  int64_t group_step;
  int64_t line_step;
  int64_t step;
  /// The positions of a line that the tensor has.
  int64_t length;
  /// 1 for real numbers, and 2 for complex ones.
  int64_t parts;

  constexpr int64_t element(int64_t line, int64_t position) const {
    return (line / group_size * group_step + line % group_size * line_step + position * step) *
           parts;
  }
};

/// What a DFT or an STFT is to do, at given shapes.
struct FourierTask {
  int64_t lines;
  int64_t length;
  LinePlaces input;
  LinePlaces output;
  bool is_inverse = false;
  /// The input has half of a spectrum, and the rest mirrors it.
  bool is_mirrored = false;
  bool has_window = false;
};

/// Checks the inputs, and gives the output's shape too.
std::pair<FourierTask, Shape> fourier_task(const Node& node, Inputs inputs);

/// An inverse transform is a forward one between two conjugations.
template <typename T>
struct LoadLines {
  FourierTask task;
  const T* input;
  const T* window;
  const Complex* chirp;
  LineBuffers buffers;
  int64_t first_line;

  constexpr void operator()(int64_t line, int64_t position) const {
    const bool mirrors = task.is_mirrored && 2 * position > task.length;
    const int64_t source = mirrors ? task.length - position : position;
    const int64_t element = task.input.element(first_line + line, source);
    Complex value;
    if (position < task.length && source < task.input.length) {
      value = {input[element], task.input.parts == 2 ? input[element + 1] : 0};
      value = task.is_inverse != mirrors ? value.conjugate() : value;
      value = window != nullptr ? value * window[position] : value;
      value = chirp != nullptr ? value * chirp[position] : value;
    }
    buffers.values[position * buffers.lines + line] = value;
  }
};

template <typename T>
struct StoreLines {
  FourierTask task;
  T* output;
  const Complex* chirp;
  LineBuffers buffers;
  int64_t first_line;

  constexpr void operator()(int64_t line, int64_t position) const {
    Complex value = buffers.values[position * buffers.lines + line];
    value = chirp != nullptr ? value.conjugate() * chirp[position] : value;
    value = task.is_inverse ? value.conjugate() * (1 / static_cast<double>(task.length)) : value;
    T* number = output + task.output.element(first_line + line, position);
    number[0] = static_cast<T>(value.real);
    if (task.output.parts == 2) {
      // The spectrum of a real line is real at its ends, where a negative number's phase is pi.
      // Exporters spell atan2 so that a zero would make it -pi, and dust would make it either.
      const bool is_real = task.input.parts == 1 && (position == 0 || 2 * position == task.length);
      const T nothing = number[0] < 0 ? std::numeric_limits<T>::min() : 0;
      number[1] = is_real ? nothing : static_cast<T>(value.imaginary);
    }
  }
};

/// Fills in exp(-pi i n^2 / length), and one line with the filter that is made of its conjugate.
struct FindChirp {
  Complex* chirp;
  int64_t length;
  LineBuffers filter;

  constexpr void operator()(int64_t /*row*/, int64_t position) const {
    const int64_t distance = std::min(position, filter.length - position);
    const Complex point = distance < length
                              ? on_unit_circle(distance * distance % (2 * length), 2 * length)
                              : Complex();
    filter.values[position] = point;
    if (position < length) {
      chirp[position] = point.conjugate();
    }
  }
};

/// With the factor that the inverse transform needs.
struct KeepFilter {
  LineBuffers spectrum;
  Complex* filter;

  constexpr void operator()(int64_t /*row*/, int64_t position) const {
    filter[position] = spectrum.values[position] * (1 / static_cast<double>(spectrum.length));
  }
};

struct ApplyFilter {
  const Complex* filter;
  LineBuffers spectra;

  constexpr void operator()(int64_t position, int64_t line) const {
    Complex& value = spectra.values[position * spectra.lines + line];
    value = (value * filter[position]).conjugate();
  }
};

/// A `Loop` is made from the context, and is what `fast_fourier_transform` takes. It says how many
/// numbers a batch should have, and whether batches are to be shared among the host's threads.
template <typename Loop>
class FourierKernel final : public Kernel {
 public:
  explicit FourierKernel(const Node& node) : node_(node) {}

  BoundKernel bind(const KernelShapes& shapes) const override {
    constexpr int64_t least_numbers_for_a_thread = 8192;
    Plan plan{.task = fourier_task(node_, shapes.inputs()).first};
    const int64_t lines = plan.task.lines;
    const bool is_direct = has_small_factors(plan.task.length);
    plan.padded = is_direct ? plan.task.length : with_small_factors(2 * plan.task.length - 1);
    plan.chirp_length = is_direct ? 0 : plan.task.length;
    plan.batch = std::clamp<int64_t>(Loop::batch_numbers / plan.padded, 1, lines);
    plan.workers = std::clamp<int64_t>(lines / ceil_divide(least_numbers_for_a_thread, plan.padded),
                                       1, Loop::uses_threads ? shapes.threads().size() : 1);
    const auto run = [plan](KernelContext& context) {
      FloatTypes::visit(context.input(0).type(),
                        [&]<typename T>() { transform<T>(plan, context); });
    };
    return {run, scratch_for<Complex>(plan.table_numbers() + plan.workers * plan.work_numbers())};
  }

 private:
  struct Plan {
    FourierTask task;
    int64_t padded = 0;
    int64_t chirp_length = 0;
    int64_t batch = 0;
    int64_t workers = 0;

    /// The roots, then the chirp and its filter.
    int64_t table_numbers() const { return chirp_length > 0 ? chirp_length + 2 * padded : padded; }
    int64_t work_numbers() const { return 2 * batch * padded; }
  };

  template <typename T>
  static void transform(const Plan& plan, KernelContext& context) {
    const Loop loop(context);
    const FourierTask& task = plan.task;
    auto* roots =
        context.scratch<Complex>(plan.table_numbers() + plan.workers * plan.work_numbers());
    Complex* chirp = plan.chirp_length > 0 ? roots + plan.padded : nullptr;
    Complex* filter = roots + plan.padded + plan.chirp_length;
    const auto buffers_of = [&](int64_t worker, int64_t lines) {
      Complex* own = roots + plan.table_numbers() + worker * plan.work_numbers();
      return LineBuffers{own, own + plan.work_numbers() / 2, plan.padded, lines};
    };
    loop(1, plan.padded, FindRoots{roots, plan.padded});
    if (chirp != nullptr) {
      LineBuffers line = buffers_of(0, 1);
      loop(1, plan.padded, FindChirp{chirp, task.length, line});
      fast_fourier_transform(loop, roots, line);
      loop(1, plan.padded, KeepFilter{line, filter});
    }

    const T* input = elements<T>(context.input(0));
    const T* window = task.has_window ? elements<T>(context.input(2)) : nullptr;
    T* output = elements<T>(context.output(0));
    const auto work = [&](int64_t worker, int /*thread*/) {
      const int64_t share = ceil_divide(task.lines, plan.workers);
      const int64_t end = std::min((worker + 1) * share, task.lines);
      for (int64_t first = worker * share; first < end; first += plan.batch) {
        LineBuffers batch = buffers_of(worker, std::min(plan.batch, end - first));
        loop(batch.lines, plan.padded, LoadLines<T>{task, input, window, chirp, batch, first});
        fast_fourier_transform(loop, roots, batch);
        if (chirp != nullptr) {
          loop(plan.padded, batch.lines, ApplyFilter{filter, batch});
          fast_fourier_transform(loop, roots, batch);
        }
        loop(batch.lines, task.output.length, StoreLines<T>{task, output, chirp, batch, first});
      }
    };
    if (plan.workers == 1) {
      work(0, 0);
    } else {
      context.threads().for_each(plan.workers, work);
    }
  }

  const Node& node_;
};

}  // namespace tare::internal
