#include "core/import/foreign_file.h"

#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/check.h"

namespace tare::internal {
namespace {

using namespace std::string_view_literals;

/// Files that have the same mend.
enum class Family : uint8_t { pointer, page, packed, saved_by_framework, array, picture };

struct Kind {
  std::string_view name;
  Family family;
  std::string_view signature;
  size_t offset = 0;
};

constexpr std::string_view pickle = "a Python pickle, such as an older PyTorch checkpoint";

constexpr std::array kinds{
    Kind{"a Git LFS pointer", Family::pointer, "version https://git-lfs"},
    Kind{"JSON text, such as a server's error", Family::page, "{\""},
    Kind{"a gzip archive", Family::packed, "\x1F\x8B\x08"},
    Kind{"a tar archive", Family::packed, "ustar\00000"sv, 257},
    Kind{"a tar archive", Family::packed, "ustar  \0"sv, 257},
    Kind{"a zip archive or a PyTorch checkpoint", Family::saved_by_framework, "PK\3\4"},
    Kind{pickle, Family::saved_by_framework, "\x80\2"},
    Kind{pickle, Family::saved_by_framework, "\x80\3"},
    Kind{pickle, Family::saved_by_framework, "\x80\4"},
    Kind{pickle, Family::saved_by_framework, "\x80\5"},
    Kind{"a safetensors checkpoint", Family::saved_by_framework, "\0\0\0\0{\""sv, 4},
    Kind{"an HDF5 file, as Keras saves", Family::saved_by_framework, "\x89HDF"},
    Kind{"a TensorFlow Lite model", Family::saved_by_framework, "\0\0TFL3"sv, 2},
    Kind{"a GGUF model", Family::saved_by_framework, "GGUF"},
    Kind{"a NumPy array", Family::array, "\x93NUMPY"},
    Kind{"a PNG picture", Family::picture, "\x89PNG"},
    Kind{"a JPEG picture", Family::picture, "\xFF\xD8\xFF"},
    Kind{"a GIF picture", Family::picture, "GIF8"},
    Kind{"a TIFF picture", Family::picture, "II*\0"sv},
    Kind{"a TIFF picture", Family::picture, "MM\0*"sv},
    Kind{"a WebP picture", Family::picture, "WEBPVP8", 8},
    Kind{"a HEIC picture", Family::picture, "ftypheic", 4},
    Kind{"an AVIF picture", Family::picture, "ftypavif", 4},
};

bool is_markup(std::string_view head) {
  if (head.starts_with("\n<")) {
    // So does a NetDef whose name has 60 letters.
    return head.substr(2, 60).find('>') != std::string_view::npos || head.starts_with("\n<!");
  }
  const size_t first = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && head[first] == '<';
}

bool has_html(const std::string& head) {
  return strcasestr(head.c_str(), "<!doctype html") != nullptr ||
         strcasestr(head.c_str(), "<html") != nullptr;
}

std::optional<Kind> kind_of(std::string_view head) {
  for (const Kind& kind : kinds) {
    if (kind.offset < head.size() && head.substr(kind.offset).starts_with(kind.signature)) {
      return kind;
    }
  }
  return is_markup(head) ? std::optional(Kind{"an HTML web page", Family::page}) : std::nullopt;
}

std::string_view mend_for(Family family, Wanted wanted) {
  switch (family) {
    case Family::pointer:
      return "run `git lfs pull`";
    case Family::page:
      return "download the raw file, and check that the site needs no login";
    case Family::packed:
      return "unpack it";
    case Family::saved_by_framework:
      return wanted == Wanted::input ? "load it in Python, and save the array with numpy.save"
                                     : "export the model to ONNX, as torch.onnx.export does";
    case Family::array:
    case Family::picture:
      break;
  }
  return wanted == Wanted::input ? "convert it to PNG or JPEG" : "name the model before its inputs";
}

}  // namespace

void refuse_foreign_file(const File& file, Wanted wanted) {
  const ErrorCode code =
      wanted == Wanted::input ? ErrorCode::invalid_argument : ErrorCode::invalid_model;
  const std::string head = file.head(512);
  if (head.empty() && wanted != Wanted::weights) {
    fail(code, "the file is empty; download or save it again");
  }
  const std::optional<Kind> kind = kind_of(head);
  // Raw weights can start with a short signature by chance.
  if (!kind || (wanted == Wanted::weights && kind->family != Family::pointer && !has_html(head))) {
    return;
  }
  constexpr std::array nouns{"an ONNX model", "the weights", "an input that tare reads"};
  fail(code, "this is {}, not {}; {}", kind->name, nouns[static_cast<size_t>(wanted)],
       mend_for(kind->family, wanted));
}

}  // namespace tare::internal
