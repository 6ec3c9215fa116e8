#include "ops/cuda/copy.h"

#include "ops/cuda/lanes.h"

namespace tare::internal::cuda {
namespace {

/// Any elements, as many as a thread can move at once.
struct alignas(widest_bytes) Widest {
  std::array<uint64_t, 2> bits;
};

template <typename T>
__global__ void copy_elements(const __grid_constant__ Indexer<2> indexer, const T* source,
                              T* destination) {
  for (const int64_t index : grid_range(indexer.count)) {
    const auto at = indexer(index);
    destination[at[0]] = source[at[1]];
  }
}

constexpr int side = 64;
/// One more than a side, so that a column of the tile lies in different banks.
constexpr int pitch = side + 1;

/// Through shared memory, so that both the reads and the writes are coalesced.
__global__ void copy_transposed(const __grid_constant__ Transposition job, const uint32_t* source,
                                uint32_t* destination) {
  auto* tile = shared_memory<uint32_t>();
  for (int64_t rest : block_items(job.batch.count * job.down * job.across)) {
    const int64_t left = peel(rest, job.across) * side;
    const int64_t top = peel(rest, job.down) * side;
    const auto at = job.batch(rest);
    for (const int64_t index : block_range(int64_t{side} * side)) {
      const int64_t row = index / side;
      const int64_t column = index % side;
      if (top + row < job.rows.size && left + column < job.columns.size) {
        tile[row * pitch + column] =
            source[at[1] + (top + row) * job.rows.strides[1] + left + column];
      }
    }
    __syncthreads();
    for (const int64_t index : block_range(int64_t{side} * side)) {
      const int64_t row = index % side;
      const int64_t column = index / side;
      if (top + row < job.rows.size && left + column < job.columns.size) {
        destination[at[0] + (left + column) * job.columns.strides[0] + top + row] =
            tile[row * pitch + column];
      }
    }
    __syncthreads();
  }
}

/// For four-byte elements. Empty unless the walk is a transposition that is worth its tiles.
std::optional<Transposition> transposition_of(BlockMove::Walk walk) {
  constexpr int64_t least_side = 16;
  if (walk.axis(0).strides[0] != 1 || walk.axis(0).strides[1] <= 1 ||
      walk.axis(0).size < least_side) {
    return std::nullopt;
  }
  for (int axis = 1; axis < walk.rank(); ++axis) {
    if (walk.axis(axis).strides[1] == 1 && walk.axis(axis).size >= least_side) {
      const auto columns = walk.take_axis(axis);
      const auto rows = walk.take_axis(0);
      return Transposition{Indexer<2>(walk), rows, columns, ceil_divide(rows.size, side),
                           ceil_divide(columns.size, side)};
    }
  }
  return std::nullopt;
}

/// Some parts of a Concat, each a matrix with as many rows as the output.
struct Joining {
  static constexpr size_t most_parts = 8;

  std::array<const void*, most_parts> parts{};
  /// The column at which each starts among these parts, and then where the last one ends.
  std::array<int64_t, most_parts + 1> starts{};
  Divisor columns{};
  int64_t count = 0;
  int64_t output_stride = 0;
};

template <typename T>
__global__ void join_parts(const __grid_constant__ Joining job, T* output) {
  for (int64_t row : grid_range(job.count)) {
    const int64_t column = peel(row, job.columns);
    size_t part = 0;
    while (column >= job.starts[part + 1]) {
      ++part;
    }
    const int64_t width = job.starts[part + 1] - job.starts[part];
    output[row * job.output_stride + column] =
        static_cast<const T*>(job.parts[part])[row * width + column - job.starts[part]];
  }
}

template <typename T>
void join_as(Inputs parts, int64_t rows, Tensor& output, CudaStream& stream) {
  const auto width_of = [&](const Tensor& tensor) {
    return static_cast<int64_t>(tensor.byte_count() / sizeof(T)) / rows;
  };
  T* start = elements<T>(output);
  for (size_t first = 0; first < parts.size(); first += Joining::most_parts) {
    Joining job{.output_stride = width_of(output)};
    const size_t count = std::min(parts.size() - first, Joining::most_parts);
    for (size_t part = 0; part < count; ++part) {
      job.parts[part] = parts[first + part].data();
      job.starts[part + 1] = job.starts[part] + width_of(parts[first + part]);
    }
    job.columns = Divisor::of(job.starts[count]);
    job.count = rows * job.starts[count];
    launch_over(job.count, stream, join_parts<T>, job, start);
    start += job.starts[count];
  }
}

template <typename T>
__global__ void remap_elements(const __grid_constant__ Remapping remapping, const int64_t* tables,
                               Filler filler, const T* input, T* output, int64_t count) {
  for (const int64_t index : grid_range(count)) {
    int64_t rest = index;
    int64_t source = peel(rest, remapping.block);
    const int64_t* table = tables + remapping.entries;
    for (int place = remapping.rank - 1; place >= 0 && source >= 0; --place) {
      table -= remapping.sizes[place];
      const int64_t offset = table[peel(rest, remapping.sizes[place])];
      source = offset < 0 ? -1 : source + offset;
    }
    const T* chosen = source >= 0 ? input + source : static_cast<const T*>(filler.element);
    output[index] = chosen != nullptr ? *chosen : static_cast<T>(filler.bits);
  }
}

}  // namespace

StridedCopy::StridedCopy(const BlockMove& move)
    : source_offset_(move.from.offset),
      destination_offset_(move.to.offset),
      elements_(move.walk()) {
  const auto element_bytes = static_cast<int64_t>(size_of(move.type));
  if (Indexer<2> groups = elements_; groups.try_grouping(widest_bytes / element_bytes)) {
    groups_ = groups;
  } else if (element_bytes == sizeof(uint32_t)) {
    transposition_ = transposition_of(move.walk());
  }
}

void StridedCopy::operator()(const Tensor& source, Tensor& destination, CudaStream& stream) const {
  if (elements_.count == 0 || source.data() == destination.data()) {
    return;
  }
  if (transposition_) {
    const Transposition& job = *transposition_;
    launch({job.batch.count * job.down * job.across, sizeof(uint32_t) * side * pitch}, stream,
           copy_transposed, job, elements<uint32_t>(source) + source_offset_,
           elements<uint32_t>(destination) + destination_offset_);
    return;
  }
  visit_by_size(source.type(), [&]<typename T>() {
    const T* in = elements<T>(source) + source_offset_;
    T* out = elements<T>(destination) + destination_offset_;
    if (groups_ && is_aligned(in) && is_aligned(out)) {
      launch_over(groups_->count, stream, copy_elements<Widest>, *groups_,
                  reinterpret_cast<const Widest*>(in), reinterpret_cast<Widest*>(out));
    } else {
      launch_over(elements_.count, stream, copy_elements<T>, elements_, in, out);
    }
  });
}

void join_rows(Inputs parts, int64_t rows, Tensor& output, CudaStream& stream) {
  bool is_wide = is_aligned(output.data());
  for (size_t index = 0; index < parts.size(); ++index) {
    is_wide = is_wide && is_aligned(parts[index].data()) &&
              parts[index].byte_count() / rows % widest_bytes == 0;
  }
  if (is_wide) {
    join_as<Widest>(parts, rows, output, stream);
  } else {
    visit_by_size(output.type(), [&]<typename T>() { join_as<T>(parts, rows, output, stream); });
  }
}

void remap(KernelContext& context, const Remapping& remapping, const int64_t* tables,
           const Filler& filler) {
  Tensor& output = context.output(0);
  visit_by_size(output.type(), [&]<typename T>() {
    launch_over(output.element_count(), stream_of(context), remap_elements<T>, remapping, tables,
                filler, elements<T>(context.input(0)), elements<T>(output), output.element_count());
  });
}

}  // namespace tare::internal::cuda
