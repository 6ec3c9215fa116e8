// The registry of kernels. An operator may have several engines on a device; priority picks one.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/op/kernel.h"
#include "core/op/schema.h"
#include "core/tensor/floats.h"
#include "tare/registration.h"

namespace tare::internal {

/// The layouts that an engine reads. Except with `any_everywhere`, this is about a fused residual
/// and its repeated input, or else its first; the others are row-major.
enum class Reads : uint8_t { row_major, channels_last, any, any_everywhere };
/// With `like_input`, the outputs are channels-last if an input is.
enum class Writes : uint8_t { row_major, like_input };

/// The parts of an Epilogue.
namespace fused {
enum Part : uint8_t { bias = 1, residual = 2, activation = 4, chain = 8 };
}  // namespace fused

/// The name of the engine that is the oracle for the others.
inline constexpr const char* plain_engine = "plain";

/// For an engine that takes the place of an expansion, which any of a user's kernels outranks.
inline constexpr int lowest_priority = std::numeric_limits<int>::min();

struct EngineRequest {
  const Model& model;
  const Node& node;
  /// The first input's shape in the runs that the session expects, if that is known.
  std::optional<Shape> expected_shape;
  /// The engine was asked for by name, so it should refuse only what it cannot do.
  bool named = false;

  const Constant* constant(size_t input) const { return model.constant(node.input(input)).get(); }
};

struct ChainEngine;

struct Engine {
  std::string op;
  DeviceKind device = DeviceKind::cpu;
  std::string name = plain_engine;
  int priority = 0;
  /// If not empty, it does not compete, but takes the nodes that the engine of this name has won.
  /// So adding it cannot change whether a user's kernel runs.
  std::string refines;
  std::function<std::unique_ptr<Kernel>(const Node&)> create;

  /// The types that the node's T may have; empty for all. A node that computes with 16-bit floats
  /// is widened to float32 unless the engine that would win it lists them.
  std::vector<DataType> types;
  /// Says why the engine cannot, or should not, take a node. Whether a node is expanded or widened
  /// is settled first, with no expected shape and before constants are folded.
  std::function<std::optional<std::string>(const EngineRequest&)> refusal;
  Reads reads = Reads::row_major;
  Writes writes = Writes::row_major;
  /// The `fused` parts that the kernel applies.
  unsigned accepts = 0;
  /// The first output may be given the memory of one of this many leading inputs.
  size_t in_place_inputs = 0;
  /// The inputs that its kernel packs, when they are constant.
  std::vector<size_t> packed_inputs;
  /// Though `types` has only float32, its results may be given a 16-bit type, and so may its inputs
  /// but for parameters such as RoiAlign's boxes (see core/passes/precision/policy.h). A product's
  /// factors share one type, and its bias and residual have its result's.
  bool mixes_floats = false;
  /// With a precision of 16 bits its nodes are expanded, so that they round as they do on a GPU.
  bool only_unrounded = false;
  /// What can run its nodes in one launch with their neighbours. May be null.
  const ChainEngine* chains = nullptr;
  /// It serves sessions on any device, and takes its inputs wherever they lie.
  bool works_anywhere = false;
  /// A user has registered it.
  bool is_external = false;
  /// On a device, `run` only queues work, and the same work whenever the addresses are the same.
  bool is_capturable = true;
};

class EngineBuilder {
 public:
  EngineBuilder(std::string op, DeviceKind device, decltype(Engine::create) create);
  explicit EngineBuilder(Engine engine) : engine_(std::move(engine)) {}

  EngineBuilder& named(std::string name, int priority);
  EngineBuilder& refines(std::string rival, std::string name);
  EngineBuilder& types(std::span<const DataType> types);
  EngineBuilder& unless(decltype(Engine::refusal) refusal);
  EngineBuilder& layouts(Reads reads, Writes writes);
  EngineBuilder& accepts(unsigned parts);
  EngineBuilder& in_place(size_t leading_inputs = 1);
  EngineBuilder& packs(size_t input);
  EngineBuilder& chains(const ChainEngine& chain_engine);
  EngineBuilder& mixes_floats();
  EngineBuilder& only_unrounded();
  EngineBuilder& anywhere();

  const Engine& engine() const { return engine_; }

 private:
  Engine engine_;
};

/// Keeps an engine in the registry for as long as it lives.
class EngineRegistration {
 public:
  EngineRegistration(const EngineBuilder& builder);  // NOLINT(*-explicit-*)

 private:
  Registration registration_;
};

[[nodiscard]] Registration register_engine(Engine engine);

template <typename KernelType>
std::unique_ptr<Kernel> create_kernel(const Node& node) {
  if constexpr (std::is_constructible_v<KernelType, const Node&>) {
    return std::make_unique<KernelType>(node);
  } else {
    return std::make_unique<KernelType>();
  }
}

/// Highest priority first.
std::vector<std::shared_ptr<const Engine>> engines_for(std::string_view op, DeviceKind device);
/// Those of every device.
std::vector<std::shared_ptr<const Engine>> engines_for(std::string_view op);

/// On any device.
bool has_external_engine(std::string_view op);

/// The first of `preferred` that can take the node, or else the winner by priority. Null if all of
/// the device's engines refuse.
std::shared_ptr<const Engine> find_engine(const EngineRequest& request, DeviceKind device,
                                          std::span<const std::string> preferred = {});
/// The same, or else an engine that can take the node though it should not, or else one of the
/// CPU's. It is an error, which gives their reasons, if there is none.
std::shared_ptr<const Engine> select_engine(const EngineRequest& request, DeviceKind device,
                                            std::span<const std::string> preferred = {});

/// An engine of the CPU that works row-major, so that it needs no pass. There may be none for a
/// node that an engine has taken in the place of its expansion or widening.
std::shared_ptr<const Engine> find_plain_engine(const Model& model, const Node& node);
/// The same, and it is an error if there is none.
std::shared_ptr<const Engine> select_plain_engine(const Model& model, const Node& node);

/// Whether the value is of float16 or bfloat16. It may be `no_value`.
bool is_half(const Model& model, ValueId id);

/// The node's T: the type of its first input that has no type flag, or else of its first output.
DataType main_type(const Model& model, const Node& node);

}  // namespace tare::internal

/// Registers the EngineBuilder that follows, for kernels that share a description.
#define TARE_ENGINE \
  const ::tare::internal::EngineRegistration TARE_UNIQUE_NAME(engine_, __COUNTER__)
#define TARE_KERNEL(op, device, ...)                                             \
  TARE_ENGINE = ::tare::internal::EngineBuilder(#op, ::tare::DeviceKind::device, \
                                                ::tare::internal::create_kernel<__VA_ARGS__>)
