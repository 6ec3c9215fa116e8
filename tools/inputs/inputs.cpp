#include "tools/inputs/inputs.h"

#include <algorithm>
#include <random>
#include <set>

#include "core/base/join.h"
#include "core/graph/containers.h"
#include "core/graph/ports.h"
#include "core/import/foreign_file.h"
#include "core/import/onnx/onnx_values.h"
#include "core/tensor/floats.h"
#include "core/tensor/views.h"
#include "tools/formats/markup.h"
#include "tools/formats/npy.h"
#include "tools/formats/npz.h"
#include "tools/formats/picture.h"
#include "tools/formats/shape_text.h"
#include "tools/inputs/array_input.h"
#include "tools/inputs/picture_input.h"

namespace tare::internal {
namespace {

class InputReader {
 public:
  InputReader(const Model& model, const PictureArguments& picture, const TensorFactory& memory)
      : model_(model), picture_(picture), memory_(memory) {}

  /// Named files go first, so that the others fill the inputs that are left, in order.
  CommandInputs read(const std::vector<std::string>& files) && {
    for (const bool named : {true, false}) {
      for (const std::string& argument : files) {
        std::error_code ignored;
        const size_t equals = argument.find('=');
        if (named != (equals != std::string::npos && !std::filesystem::exists(argument, ignored))) {
          continue;
        }
        read_file(named ? argument.substr(equals + 1) : argument,
                  named ? &input_named(model_, argument.substr(0, equals)) : nullptr);
      }
    }
    if (is_present(info_) && !inputs_.tensors.contains("im_info")) {
      give(input_named(model_, "im_info"), info_);
    }
    return std::move(inputs_);
  }

 private:
  void read_file(const std::string& path, const Port* port) {
    const auto file = std::make_shared<const File>(path);
    try {
      const std::string head = file->head(8);
      if (head.starts_with(zip_signature)) {
        give_members(*file, port);
        return;
      }
      const Port& target = port != nullptr ? *port : next_free_port();
      if (head.starts_with(npy_signature)) {
        give_array(target, read_npy(*file, memory_), path);
      } else if (head.starts_with(png_signature)) {
        give_picture(target, read_png(*file, memory_));
      } else if (head.starts_with(jpeg_signature)) {
        give_picture(target, read_jpeg(*file, memory_));
      } else {
        give_protobuf(target, file);
      }
    } catch (...) {
      rethrow_within(path);
    }
  }

  void give_protobuf(const Port& port, const std::shared_ptr<const File>& file) {
    refuse_foreign_file(*file, Wanted::input);
    std::vector<NamedTensor> tensors;
    try {
      tensors = read_onnx_value(file, port, memory_);
    } catch (...) {
      rethrow_within("expected .npy, .npz, PNG, JPEG or an ONNX tensor; read as the last");
    }
    if (port.is_optional && is_nothing(tensors[0].tensor)) {
      left_out_.insert(port.name);
    } else {
      give_array(port, tensors[0].tensor, file->path());
    }
    if (tensors.size() > 1) {
      give(shapes_port(port), tensors[1].tensor);
    }
  }

  /// numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
  void give_members(const File& file, const Port* port) {
    using Member = NpzArchive::Member;
    NpzArchive archive(file);
    const std::vector<Member>& members = archive.members();
    if (port != nullptr) {
      const auto own = members.size() == 1 ? members.begin()
                                           : std::ranges::find(members, port->name, &Member::name);
      TARE_CHECK(own != members.end(), "expected an array named '{}', but it holds: {}", port->name,
                 join(members, &Member::name));
      give_array(*port, archive.read(*own, memory_), file.path());
      return;
    }
    for (const Member& member : members) {
      const bool unnamed = member.name.starts_with("arr_") &&
                           std::ranges::count(model_.inputs, member.name, &Port::name) == 0;
      const Port& target = unnamed ? next_free_port() : input_named(model_, member.name);
      give_array(target, archive.read(member, memory_), file.path());
    }
  }

  void give_array(const Port& port, const Tensor& array, const std::string& path) {
    check_array_shape(model_, port, array);
    if (array.type() == port.type) {
      give(port, array);
      return;
    }
    give(port, convert_array(port, array, memory_));
    inputs_.notes.push_back(fmt::format("{}: converted {} to {} for the input '{}'", path,
                                        name_of(array.type()), name_of(port.type), port.name));
  }

  void give_picture(const Port& port, Tensor picture) {
    if (!picture_.resize.empty()) {
      const Shape size = parse_shape(picture_.resize);
      TARE_CHECK((size.rank() == 1 || size.rank() == 2) && size.element_count() > 0,
                 "expected --resize HEIGHTxWIDTH, but got '{}'", picture_.resize);
      check_picture_size(size[0], size[size.rank() - 1]);
      picture = resize_picture(picture, size[0], size[size.rank() - 1], memory_);
    }
    if (port.name == "data" && std::ranges::count(model_.inputs, "im_info", &Port::name) > 0) {
      give(port, picture_to_detectron_data(picture, size_divisibility(), picture_, memory_));
      info_ = memory_.make(DataType::float32, {1, 3});
      std::ranges::copy(std::array<int64_t, 3>{picture.shape()[0], picture.shape()[1], 1},
                        elements<float>(info_));
    } else {
      give(port, picture_to_input(picture, port, picture_, memory_));
    }
    if (!is_present(inputs_.picture)) {
      inputs_.picture = picture;
    }
  }

  /// An ONNX twin does not say, and 32 suits every stock backbone.
  int64_t size_divisibility() const {
    const auto& properties = model_.metadata.properties;
    const auto said = properties.find("size_divisibility");
    const Shape sizes = parse_shape(said != properties.end() ? said->second : "32");
    TARE_CHECK_MODEL(sizes.rank() == 1 && sizes[0] <= 4096, "its size_divisibility is '{}'",
                     said->second);
    return std::max<int64_t>(sizes[0], 1);
  }

  void give(const Port& port, const Tensor& tensor) {
    check_input(port, tensor.type(), tensor.shape());
    TARE_CHECK(inputs_.tensors.emplace(port.name, tensor).second, "the input '{}' is given twice",
               port.name);
  }

  /// Those with defaults come last, but an optional one keeps its place.
  const Port& next_free_port() const {
    for (const bool has_default : {false, true}) {
      for (const Port& port : model_.inputs) {
        if ((port.has_default && !port.is_optional) == has_default &&
            !inputs_.tensors.contains(port.name) && !left_out_.contains(port.name)) {
          return port;
        }
      }
    }
    fail(ErrorCode::invalid_argument,
         "there are more files than inputs; the model takes: {}; use --each for several requests",
         join(model_.inputs, &Port::name));
  }

  const Model& model_;
  const PictureArguments& picture_;
  const TensorFactory& memory_;
  CommandInputs inputs_;
  /// The optional inputs whose files hold nothing.
  std::set<std::string> left_out_;
  /// What goes with a picture for "data", unless a file gives another.
  Tensor info_;
};

Tensor seeded_tensor(DataType type, const Shape& shape, std::mt19937& random,
                     const TensorFactory& memory) {
  Tensor tensor = memory.make(type, shape);
  for (int64_t index = 0; index < tensor.element_count(); ++index) {
    const float unit = static_cast<float>(random() >> 8U) * 0x1p-24F;
    set_element(tensor, index, is_float(type) || is_small(type) ? unit : std::round(unit));
  }
  return tensor;
}

/// Those of the tensors, those that --shape gives, and those that the model declares.
ShapeMap input_shapes(const Model& model, const Arguments& arguments, const TensorMap& tensors) {
  ShapeMap shapes = shapes_of(tensors);
  for (const std::string& argument : arguments.shapes) {
    const size_t equals = argument.rfind('=');
    TARE_CHECK(equals != std::string::npos, "expected --shape NAME=1x3x224x224, but got '{}'",
               argument);
    const Port& port = input_named(model, argument.substr(0, equals));
    TARE_CHECK(!tensors.contains(port.name), "the input '{}' has both a file and a --shape",
               port.name);
    shapes[port.name] = parse_shape(std::string_view(argument).substr(equals + 1));
  }
  return all_input_shapes(model, shapes);
}

}  // namespace

std::vector<CommandInputs> read_requests(const Model& model, const Arguments& arguments,
                                         const TensorFactory& memory) {
  std::vector<CommandInputs> requests;
  const auto add_request = [&](const std::vector<std::string>& files) {
    requests.push_back(InputReader(model, arguments.picture, memory).read(files));
    for (const std::string& note : requests.back().notes) {
      fmt::print(stderr, "tare: {}\n", printable(note));
    }
  };
  if (!arguments.each || arguments.inputs.empty()) {
    add_request(arguments.inputs);
    return requests;
  }
  for (const std::string& file : arguments.inputs) {
    add_request({file});
  }
  return requests;
}

ShapeMap read_input_shapes(const Model& model, const Arguments& arguments,
                           const TensorFactory& memory) {
  return input_shapes(model, arguments,
                      InputReader(model, arguments.picture, memory).read(arguments.inputs).tensors);
}

void add_seeded_inputs(const Model& model, const Arguments& arguments, const TensorFactory& memory,
                       TensorMap& tensors) {
  const ShapeMap shapes = input_shapes(model, arguments, tensors);
  std::mt19937 random(0);  // NOLINT(cert-*): the same in every run.
  for (const Port& port : model.inputs) {
    if (shapes.contains(port.name) && !tensors.contains(port.name)) {
      tensors[port.name] = seeded_tensor(port.type, shapes.at(port.name), random, memory);
    }
  }
}

}  // namespace tare::internal
