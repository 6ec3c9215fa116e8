// Goes through steps as a run would, with shapes in the place of tensors, and notes what memory
// each would take and for how long. Only shape arithmetic is really computed.
#pragma once

#include <functional>
#include <limits>
#include <unordered_map>
#include <vector>

#include "core/plan/executable.h"
#include "core/plan/stage_builder.h"

namespace tare::internal {

/// A computed tensor up to this size may be part of a shape's computation.
inline constexpr int64_t most_followed_elements = 64;

/// What a rehearsal knows of a value.
struct Sketch {
  /// A placeholder with the value's device; absent if even the shape is unknown.
  Tensor tensor;
  /// On the host; absent unless they are known.
  Tensor elements;
  /// None unless its bytes come out of the session's budget during the run.
  BufferId buffer = no_buffer;
  /// For a value on the host that has been uploaded.
  BufferId mirror = no_buffer;

  /// Leaves out the elements.
  static Sketch of(const Tensor& tensor) {
    return {{tensor.type(), tensor.shape(), nullptr, {}, tensor.device(), tensor.layout()}};
  }
};

struct RehearsedBuffer {
  static constexpr int64_t never = std::numeric_limits<int64_t>::max();

  /// Its end is `never` for as long as it has users.
  Lifetime life;
  const Node* node = nullptr;
  /// The first value to lie in it; none for scratch.
  ValueId value = no_value;
  int users = 0;
  /// False for one that comes from the pool however briefly it lives.
  bool suits_arena = false;
  /// Something that the rehearsal cannot see shares its bytes.
  bool is_shared = false;
  /// Set when its stage is closed, if it died within it.
  std::optional<uint64_t> offset;
};

class Rehearsal final : private KernelHost {
 public:
  /// Tells about a value that was made before the rehearsal began, when it is first needed.
  using Source = std::function<Sketch(ValueId)>;

  /// `host_memory` is for the shape arithmetic.
  Rehearsal(const Executable& executable, ThreadPool& threads, TensorFactory host_memory,
            Source source = {});

  /// Takes a step, unless data decides its shapes; then it changes nothing. Only the steps of the
  /// outermost graph `suit_arena`.
  bool follow(const Step& step, bool suits_arena);
  /// Takes a step whose shapes data decides at their largest, if its schema knows them.
  bool follow_at_most(const Step& step);
  /// Gives a step that could not be followed its outputs, which it takes over, and moves on.
  void finish(const Step& step, std::vector<Sketch> outputs);

  /// For the last step that was followed: the buffer of each output, and then of its scratch.
  std::span<const BufferId> last_buffers() const { return last_buffers_; }

  /// Gives offsets to the buffers that have been made and freed since the last call. Returns the
  /// size of their arena, which is 0 for a small stage after the first: data gives those new shapes
  /// in every run, and planning them would cost more than it saves.
  uint64_t close_stage(bool is_first);

  const Sketch& operator[](ValueId id) { return sketch(id); }
  /// A copy that counts as a user of the value's buffer, for `set` or `finish` to take over.
  Sketch share(ValueId id);
  void set(ValueId id, Sketch sketch) { sketches_[id] = std::move(sketch); }
  void release(ValueId id);
  void drop(const Sketch& sketch);
  /// A buffer from the pool with one user, alive from the step `first`; none for 0 bytes.
  BufferId add_buffer(uint64_t bytes, const Node* node, ValueId value, int64_t first);

  const std::vector<RehearsedBuffer>& buffers() const { return buffers_; }
  /// The number of steps taken, nested ones included.
  int64_t now() const { return now_; }

 private:
  ThreadPool& threads() override { return threads_; }
  const TensorFactory& memory() override { return host_memory_; }
  std::vector<Tensor> run_body(size_t body, std::vector<Tensor> inputs) override;

  Sketch& sketch(ValueId id);
  bool gather_inputs(const Step& step);
  void take(const Step& step, bool suits_arena);
  void upload_inputs(const Node& node, const Schema& schema);
  BufferId reusable_buffer(const Step& step);
  void compute(const Step& step, const Operation& operation, std::vector<Sketch>& results);
  std::vector<Sketch> follow_tail(const Schedule& tail, Sketch result);
  void free(BufferId buffer);

  const Executable& executable_;
  ThreadPool& threads_;
  TensorFactory host_memory_;
  Source source_;
  std::unordered_map<ValueId, Sketch> sketches_;
  std::vector<RehearsedBuffer> buffers_;
  size_t first_of_stage_ = 0;
  int64_t now_ = 0;

  std::vector<const Tensor*> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<BufferId> last_buffers_;
};

}  // namespace tare::internal
