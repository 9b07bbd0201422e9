#include "onnxedit/io/external_data.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io/sniff.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;

const std::string* Entry(const Payload& payload, std::string_view key) {
  const std::string* value = nullptr;
  for (const onnx::StringStringEntryProto& entry : payload.external) {
    if (entry.key() == key) value = &entry.value();
  }
  return value;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

absl::StatusOr<std::shared_ptr<const InputFile>> OpenDataFile(const Source& source,
                                                              DataFile& data) {
  const std::string name = "data file " + Quote(data.location);
  if (data.location.empty()) return Invalid("an external tensor names no data file");
  if (source.folder.empty()) {
    return Invalid("there is no folder to find ", name, " in; set LoadOptions::data_folder");
  }
  const auto outside = [&](std::string_view how) {
    return absl::PermissionDeniedError(
        absl::StrCat(name, " lies outside the model's folder (", how,
                     "), which is not allowed; keep the data beside the model"));
  };
  const fs::path location = fs::path(data.location).lexically_normal();
  if (location.is_absolute() || *location.begin() == ".." ||
      data.location.find('\0') != name.npos) {
    return outside("by its path");
  }
  const fs::path path = source.folder / data.location;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) {
    return NotFound(name, " is missing from ", Quote(source.folder.native()), " (", error.message(),
                    "); put it beside the model");
  }
  if (fs::is_symlink(path, error) || fs::hard_link_count(real, error) > 1) {
    data.link = DataFile::Link::kLink;
  }
  if (!IsInside(real, fs::canonical(source.folder, error))) {
    const bool cached = fs::is_symlink(source.path, error) &&
                        real.parent_path().filename() == "blobs" &&
                        fs::canonical(source.path, error).parent_path() == real.parent_path();
    if (!cached) return outside("through a link");
    data.link = DataFile::Link::kCacheLink;
  }
  return InputFile::Open(real);
}

absl::StatusOr<Blob> Locate(const onnx::TensorProto& tensor, const Payload& payload,
                            const std::shared_ptr<const InputFile>& file) {
  const auto number = [&](std::string_view key, uint64_t otherwise) -> absl::StatusOr<uint64_t> {
    const std::string* text = Entry(payload, key);
    if (text == nullptr || absl::SimpleAtoi(*text, &otherwise)) return otherwise;
    return Invalid("tensor ", Quote(tensor.name()), " has the external ", key, " ", Quote(*text),
                   ", which is not a size");
  };
  ABSL_ASSIGN_OR_RETURN(const uint64_t offset, number("offset", 0));
  const uint64_t rest = file->size() - std::min(offset, file->size());
  // Without a length, or with 0, ONNX Runtime takes what the dims need.
  ABSL_ASSIGN_OR_RETURN(uint64_t length, number("length", 0));
  if (length == 0) length = RawSize(tensor).value_or(rest);
  if (length <= rest) return Blob(FileRange{file, std::min(offset, file->size()), length});
  const std::string instead = Sniff(Blob(FileRange{file, 0, file->size()}));
  return absl::DataLossError(
      absl::StrCat("data file ", Quote(LocationOf(payload)), " is too short: it has ", file->size(),
                   " bytes, and tensor ", Quote(tensor.name()), " needs ", length, " from offset ",
                   offset, "; ", instead.empty() ? "copy or download it again" : instead));
}

}  // namespace

std::string_view LocationOf(const Payload& payload) {
  const std::string* location = Entry(payload, "location");
  return location ? *location : std::string_view();
}

void OpenExternalData(onnx::ModelProto& model, WeightStore& weights, Source& source) {
  struct Opened {
    size_t position;
    absl::StatusOr<std::shared_ptr<const InputFile>> file;
  };
  absl::flat_hash_map<std::string, Opened> opened;
  ForEachTensor(model, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL || weights.Find(tensor)) return;
    Payload payload;
    payload.external.assign(tensor.external_data().begin(), tensor.external_data().end());
    const auto [entry, is_new] = opened.try_emplace(LocationOf(payload));
    auto& [position, file] = entry->second;
    if (is_new) {
      position = source.data_files.size();
      DataFile& data = source.data_files.emplace_back();
      data.location = entry->first;
      file = OpenDataFile(source, data);
      if (file.ok()) {
        data.bytes = (*file)->size();
        source.data_file_ids.push_back((*file)->id());
      }
    }
    absl::StatusOr<Blob> blob = file.ok() ? Locate(tensor, payload, *file) : file.status();
    payload.fault = blob.status();
    if (blob.ok()) payload.blob = *std::move(blob);
    ++source.data_files[position].tensors;
    source.data_files[position].fault.Update(payload.fault);
    tensor.clear_external_data();
    tensor.MergeFrom(weights.Add(std::move(payload)));
  });
}

void SetExternal(onnx::TensorProto& tensor, std::string_view location, uint64_t offset,
                 uint64_t length) {
  ClearPayload(tensor);
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const char* key, const auto& value) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(absl::StrCat(value));
  };
  add("location", location);
  add("offset", offset);
  add("length", length);
}

}  // namespace onnxedit
