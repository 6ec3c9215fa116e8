#include "core/run/replicas.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/tensor/axes.h"

namespace tare::internal {
namespace {

/// Copies `count` positions along `axis` between tensors that differ only on that axis.
void copy_along(int axis, int64_t count, const Tensor& source, int64_t from, Tensor& destination,
                int64_t to) {
  const AxisSplit in(source.shape(), axis);
  const auto step = static_cast<int64_t>(in.inner * size_of(source.type()));
  for (int64_t outer = 0; outer < in.outer && count * step > 0; ++outer) {
    copy_bytes(elements<char>(source) + (outer * in.length + from) * step, count * step,
               elements<char>(destination) + (outer * destination.shape()[axis] + to) * step);
  }
}

Shape with_size(Shape shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

int64_t batch_size(const TensorMap& batch, int axis) {
  TARE_CHECK(!batch.empty(), "there is no input to split");
  const auto& [first_name, first] = *batch.begin();
  for (const auto& [name, tensor] : batch) {
    TARE_CHECK(axis >= 0 && axis < tensor.shape().rank() && is_on_host(tensor) &&
                   has_values(tensor) && tensor.layout() == Layout::row_major,
               "input '{}': expected host data with an axis {} to split, but got {}", name, axis,
               describe(tensor));
    TARE_CHECK(tensor.shape()[axis] == first.shape()[axis],
               "the inputs '{}' and '{}' differ on the batch axis: {} and {}", first_name, name,
               describe(first), describe(tensor));
  }
  return first.shape()[axis];
}

}  // namespace

Replicas::Replicas(Model model, std::span<const Device> devices, const ProgramOptions& options) {
  TARE_CHECK(!devices.empty(), "the strategy has no device");
  ProgramOptions own = options;
  for (const Device device : devices.first(devices.size() - 1)) {
    own.session.device = device;
    programs_.push_back(std::make_unique<Program>(model, own));
  }
  own.session.device = devices.back();
  programs_.push_back(std::make_unique<Program>(std::move(model), own));
}

std::vector<std::vector<Tensor>> Replicas::run_each(std::span<const TensorMap> requests,
                                                    const ShouldStop& should_stop) const {
  std::vector<std::vector<Tensor>> results(requests.size());
  const uint64_t first_number = request_count_.fetch_add(requests.size());
  // Each device starts on a request of its own, and then takes the next that is waiting.
  std::atomic<size_t> next = programs_.size();
  // Only this thread asks, and the others see the answer.
  std::atomic<bool> is_stopping = false;
  const auto ask = [&] { is_stopping = is_stopping || (should_stop && should_stop()); };
  // The first failure stops the other devices, whose cancellations are then of no interest.
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto serve = [&](size_t replica) {
    const RunOptions options{.should_stop = [&] {
      if (replica == 0) {
        ask();
      }
      return is_stopping || has_failed;
    }};
    for (size_t index = replica; index < requests.size(); index = next++) {
      try {
        results[index] =
            programs_[replica]->run(requests[index], options, {.run_number = first_number + index});
      } catch (...) {
        rethrow_within(fmt::format("request {} on {}", index, programs_[replica]->device().name()));
      }
    }
  };
  const auto noting_failure = [&](FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      next = requests.size();
      if (!has_failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
  };
  // A future from std::async waits when it is destroyed, so no thread outlives a failure.
  std::vector<std::future<void>> others;
  noting_failure([&] {
    for (size_t replica = 1; replica < std::min(programs_.size(), requests.size()); ++replica) {
      others.push_back(std::async(std::launch::async,
                                  [&, replica] { noting_failure([&] { serve(replica); }); }));
    }
    serve(0);
    for (const std::future<void>& other : others) {
      while (other.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
        ask();
      }
    }
  });
  others.clear();
  if (failure) {
    std::rethrow_exception(failure);
  }
  return results;
}

std::vector<Tensor> Replicas::run_split(const TensorMap& batch, int axis,
                                        const ShouldStop& should_stop) const {
  const TensorFactory memory = programs_.front()->memory().host(Purpose::output);
  const int64_t total = batch_size(batch, axis);
  const int64_t parts = std::clamp<int64_t>(total, 1, std::ssize(programs_));
  const auto start_of = [&](int64_t part) { return total * part / parts; };
  const auto size_of_part = [&](int64_t part) { return start_of(part + 1) - start_of(part); };

  std::vector<TensorMap> requests(parts);
  for (int64_t part = 0; part < parts; ++part) {
    for (const auto& [name, tensor] : batch) {
      requests[part][name] =
          memory.make(tensor.type(), with_size(tensor.shape(), axis, size_of_part(part)));
      copy_along(axis, size_of_part(part), tensor, start_of(part), requests[part][name], 0);
    }
  }
  const std::vector<std::vector<Tensor>> results = run_each(requests, should_stop);

  std::vector<Tensor> outputs;
  for (const Port& port : programs_.front()->model().outputs) {
    const Shape& first = results[0][outputs.size()].shape();
    Tensor whole =
        memory.make(port.type, axis < first.rank() ? with_size(first, axis, total) : first);
    for (int64_t part = 0; part < parts; ++part) {
      const Tensor& piece = results[part][outputs.size()];
      TARE_CHECK(axis < first.rank() && piece.shape() == with_size(first, axis, size_of_part(part)),
                 "output '{}' is {} for a batch of {}, so it cannot be joined along axis {}",
                 port.name, describe(piece), size_of_part(part), axis);
      copy_along(axis, size_of_part(part), piece, 0, whole, start_of(part));
    }
    outputs.push_back(whole);
  }
  return outputs;
}

TensorMap by_name(const Model& model, const std::vector<Tensor>& outputs) {
  TensorMap named;
  for (size_t index = 0; index < outputs.size(); ++index) {
    named.emplace(model.outputs[index].name, outputs[index]);
  }
  return named;
}

}  // namespace tare::internal
