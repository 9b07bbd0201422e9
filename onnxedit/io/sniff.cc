#include "onnxedit/io/sniff.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view meaning;
};

constexpr std::string_view kPickle =
    "it is a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export";
constexpr std::string_view kUtf16 =
    "it is UTF-16 text; save ONNX text as UTF-8, in a .onnxtxt file";

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs",
     "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {0, "PK\x03\x04",
     "it is a zip archive, such as a PyTorch checkpoint; export the model with torch.onnx.export, "
     "or unpack the archive"},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x03", kPickle},
    {0, "\x80\x04", kPickle},
    {0, "\x80\x05", kPickle},
    {0, "\x1F\x8B", "it is compressed with gzip; unpack it"},
    {0, "\x89HDF", "it is an HDF5 file, such as a Keras model; convert it to ONNX"},
    {0, "\x93NUMPY", "it is a NumPy array"},
    {0, "GGUF", "it is a GGUF model; export the original to ONNX"},
    {0, "\xFF\xFE", kUtf16},
    {0, "\xFE\xFF", kUtf16},
    {4, "TFL3", "it is a TensorFlow Lite model; convert it to ONNX"},
    {4, "ORTM", "it is in ONNX Runtime's .ort format; use the .onnx that it was made from"},
    {8, "{\"",
     "it is a safetensors file, which has weights but no graph; export the model to ONNX"},
});

}  // namespace

std::string Sniff(const Blob& file) {
  if (file.size() == 0) return "it is empty";
  const auto start = file.Slice(0, std::min<uint64_t>(file.size(), 1024)).Load();
  if (!start.ok()) return "";
  const std::string_view bytes = start->view();
  for (const Signature& signature : kSignatures) {
    if (bytes.substr(std::min(signature.offset, bytes.size())).starts_with(signature.bytes)) {
      return std::string(signature.meaning);
    }
  }
  const std::string_view text = absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(bytes));
  if (text.starts_with('<') && (absl::StrContainsIgnoreCase(text, "<html") ||
                                absl::StartsWithIgnoreCase(text, "<!doctype"))) {
    return "it is an HTML page; download the file itself, not the page that shows it";
  }
  return "";
}

}  // namespace onnxedit
