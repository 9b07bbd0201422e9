#include "onnxedit/io/layout.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/same_bytes.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io/external_data.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;
using Weights = SaveOptions::Weights;

// A page each would multiply the size of a file of many tiny tensors.
constexpr uint64_t kTinyAlignment = 64;

class Planner {
 public:
  Planner(const Model& model, const LayoutOptions& options)
      : model_(model), weights_(model.state().weights), options_(options) {
    for (const DataFile& file : model.data_files()) {
      // Only a model that is itself a link into the cache may follow these.
      if (file.link == DataFile::Link::kCacheLink) cached_.insert(file.location);
    }
  }

  absl::StatusOr<Layout> Run() {
    ABSL_ASSIGN_OR_RETURN(layout_.model,
                          Serialize(model_.structure(), [&](Proto& tensor, bool movable) {
                            return Place(tensor, movable);
                          }));
    return std::move(layout_);
  }

 private:
  absl::StatusOr<std::optional<Embedded>> Place(Proto& tensor, bool movable) {
    const Payload* payload = weights_.Find(tensor);
    if (payload) {
      ABSL_RETURN_IF_ERROR(payload->fault);
      if (const auto& file = payload->blob.source_file()) layout_.sources.insert(file);
    }
    if (GoesOutside(tensor, payload, movable)) {
      if (!payload || !Share(tensor, *payload)) ABSL_RETURN_IF_ERROR(Move(tensor, payload));
      return std::nullopt;
    }
    if (payload == nullptr) return std::nullopt;
    RestoreHeader(*payload, tensor);
    return Embedded{payload->field, payload->blob};
  }

  bool GoesOutside(const Proto& tensor, const Payload* payload, bool movable) const {
    if (options_.weights == Weights::kEmbedded) return false;
    if (payload && !payload->external.empty()) return true;
    const bool follows_others = payload && payload->is_new && !model_.data_files().empty();
    // Runtimes read small tensors, such as shapes, before they open data files.
    return (options_.weights == Weights::kExternal || follows_others) && movable &&
           RawSize(tensor) >= kLargePayload && weights_.CheckSize(tensor).ok();
  }

  bool Share(Proto& tensor, const Payload& payload) {
    if (options_.share_from.empty() || payload.external.empty()) return false;
    const auto [entry, is_new] =
        shareable_.try_emplace({std::string(LocationOf(payload)), payload.blob.range().file.get()});
    if (is_new) {
      const std::filesystem::path path = options_.share_from / entry->first.first;
      const FileId id = payload.blob.range().file->id();
      entry->second = FileId::Of(path) == id && !cached_.contains(entry->first.first);
      if (entry->second) layout_.shared[path] = id;
    }
    if (!entry->second) return false;
    tensor.mutable_external_data()->Assign(payload.external.begin(), payload.external.end());
    return true;
  }

  absl::Status Move(Proto& tensor, const Payload* payload) {
    Layout::Piece piece;
    uint64_t size = RawSize(tensor).value_or(0);
    if (payload && !HasRawLayout(payload->field)) {
      piece.encoded = tensor;
    } else {
      ABSL_ASSIGN_OR_RETURN(piece.blob, weights_.RawBytes(tensor));
      size = piece.blob.size();
    }
    const bool tiny = size < kLargePayload && options_.weights != Weights::kExternal;
    piece.offset = RoundUp(layout_.data_size, tiny ? kTinyAlignment : kPageSize);
    // Tied weights that share their bytes go on sharing them.
    bool is_new = true;
    if (const FileRange& range = piece.blob.range(); range.file) {
      const auto placed =
          offsets_.try_emplace({range.file.get(), range.offset, size}, piece.offset);
      piece.offset = placed.first->second;
      is_new = placed.second;
    }
    SetExternal(tensor, options_.data_name, piece.offset, size);
    if (is_new) {
      layout_.data_size = piece.offset + size;
      layout_.data.push_back(std::move(piece));
    }
    return absl::OkStatus();
  }

  const Model& model_;
  const WeightStore& weights_;
  const LayoutOptions& options_;
  Layout layout_;
  std::set<std::string> cached_;
  absl::flat_hash_map<std::pair<std::string, const InputFile*>, bool> shareable_;
  absl::flat_hash_map<std::tuple<const InputFile*, uint64_t, uint64_t>, uint64_t> offsets_;
};

absl::StatusOr<Blob> BytesOf(const Model& model, const Layout::Piece& piece) {
  return piece.encoded.has_data_type() ? model.state().weights.RawBytes(piece.encoded) : piece.blob;
}

}  // namespace

absl::Status Layout::WriteData(const Model& from, OutputFile& file) const {
  for (const Piece& piece : data) {
    ABSL_RETURN_IF_ERROR(file.PadTo(piece.offset));
    ABSL_ASSIGN_OR_RETURN(const Blob blob, BytesOf(from, piece));
    ABSL_RETURN_IF_ERROR(blob.WriteTo(file));
  }
  return file.Flush();
}

bool Layout::DataEquals(const Model& from, const Blob& file) const {
  if (file.size() != data_size) return false;
  // A first look at the start of each tensor finds most differences at once.
  for (const uint64_t most : {kPageSize, data_size}) {
    uint64_t end = 0;
    for (const Piece& piece : data) {
      const absl::StatusOr<Blob> bytes = BytesOf(from, piece);
      if (!bytes.ok()) return false;
      const Blob padding(std::string(piece.offset - end, '\0'));
      const uint64_t size = std::min(most, bytes->size());
      if (!SameBytes(padding, file.Slice(end, padding.size())) ||
          !SameBytes(bytes->Slice(0, size), file.Slice(piece.offset, size)))
        return false;
      end = piece.offset + bytes->size();
    }
  }
  return true;
}

absl::Status Layout::CheckSources() const {
  for (const auto& file : sources) ABSL_RETURN_IF_ERROR(file->CheckUnchanged());
  for (const auto& [path, id] : shared) {
    if (FileId::Of(path) != id) {
      return absl::AbortedError(Quote(path.native()) + " was replaced during the save; try again");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Layout> LayOut(const Model& model, const LayoutOptions& options) {
  return Planner(model, options).Run();
}

}  // namespace onnxedit
