// Models from files, bytes, text and protos, and back to protos.
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io.h"
#include "onnxedit/io/external_data.h"
#include "onnxedit/io/parse.h"
#include "onnxedit/io/sniff.h"
#include "onnxedit/io/splice.h"
#include "onnxedit/io/text_form.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;

fs::path Absolute(const fs::path& path) {
  std::error_code ignored;
  return path.empty() ? path : fs::absolute(path, ignored);
}

absl::StatusOr<Model> Assemble(onnx::ModelProto proto, WeightStore weights, Source source,
                               const LoadOptions& options) {
  if (!proto.has_graph()) return Invalid("it has no graph");
  if (!options.data_folder.empty()) source.folder = Absolute(options.data_folder);
  OpenExternalData(proto, weights, source);
  for (const DataFile& data : source.data_files) {
    if (!options.allow_missing_data) ABSL_RETURN_IF_ERROR(data.fault);
  }
  ForEachTensor(proto, [&](onnx::TensorProto& tensor) { weights.Adopt(tensor); });
  return Model(std::move(proto), std::move(weights), std::move(source));
}

absl::StatusOr<Model> LoadFile(const Blob& file, bool as_text, const LoadOptions& options) {
  WeightStore weights;
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto proto, ParseModel(file, as_text, weights));
  Source source;
  source.file = file.range().file;
  source.path = source.file->path();
  source.folder = source.path.parent_path();
  Origin& origin = *source.origins.emplace_back(std::make_shared<Origin>());
  origin.path = source.path;
  origin.known_versions = {source.file->version()};
  return Assemble(std::move(proto), std::move(weights), std::move(source), options);
}

absl::Status Explain(const absl::Status& error, const Blob& file, bool as_text) {
  if (const std::string instead = Sniff(file); !instead.empty()) return Invalid(instead);
  if (absl::IsOutOfRange(error) || absl::IsDataLoss(error)) {
    const auto start = file.Slice(0, std::min<uint64_t>(file.size(), 4096)).Load();
    const std::string_view bytes = start.ok() ? start->view() : "";
    // Writers start with ir_version, which is field 1.
    if (bytes.starts_with('\x08')) {
      return absl::DataLossError(
          absl::StrCat("it is ", absl::IsDataLoss(error) ? "damaged" : "truncated", " (",
                       error.message(), "); copy or download it again"));
    }
    if (!as_text && absl::StrContains(bytes, "ir_version")) {
      return Invalid("it is text, not binary ONNX; ONNX text needs a name that ends in .onnxtxt");
    }
    return Invalid("it is not an ONNX model");
  }
  return error;
}

absl::Status CheckSettled(const Model& model) {
  return model.state().transaction ? Refused("commit the open transaction first")
                                   : absl::OkStatus();
}

}  // namespace

absl::StatusOr<onnx::ModelProto> ParseModel(const Blob& file, bool as_text, WeightStore& weights) {
  const auto parse = [&]() -> absl::StatusOr<onnx::ModelProto> {
    if (!as_text) return ParseLazily(file, weights);
    if (file.size() > (1 << 30))
      return absl::ResourceExhaustedError("ONNX text may take 1 GiB at most");
    ABSL_ASSIGN_OR_RETURN(const Blob text, file.Load());
    return ParseModelText(text.view());
  };
  absl::StatusOr<onnx::ModelProto> proto = parse();
  if (proto.ok() && proto->has_graph()) return proto;
  return Explain(proto.ok() ? Invalid("it is not an ONNX model, or is truncated: it has no graph")
                            : proto.status(),
                 file, as_text);
}

absl::StatusOr<Model> Load(const fs::path& path, const LoadOptions& options) {
  // If a save replaces the model during the load, the data files may be those of the new one.
  constexpr int kMostTries = 8;
  const std::string context = "cannot load " + Quote(path.native());
  for (int tries = 0; tries < kMostTries; ++tries) {
    ABSL_ASSIGN_OR_RETURN(const Blob file, OpenBlob(path));
    absl::StatusOr<Model> model = LoadFile(file, IsTextPath(path), options);
    const InputFile& opened = *file.range().file;
    if (FileId::Of(opened.path()).value_or(opened.id()) != opened.id()) continue;
    if (model.ok()) return model;
    return WithContext(context, model.status());
  }
  return absl::AbortedError(context + ": other saves keep replacing it; try again");
}

absl::StatusOr<Model> LoadBytes(std::string bytes, const LoadOptions& options) {
  WeightStore weights;
  absl::StatusOr<onnx::ModelProto> proto = ParseModel(Blob(std::move(bytes)), false, weights);
  if (!proto.ok()) return WithContext("cannot load the model", proto.status());
  return Assemble(*std::move(proto), std::move(weights), {}, options);
}

absl::StatusOr<Model> LoadText(std::string_view text, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto proto, ParseModelText(text));
  return FromProto(std::move(proto), options);
}

absl::StatusOr<Model> FromProto(onnx::ModelProto proto, const LoadOptions& options) {
  return Assemble(std::move(proto), {}, {}, options);
}

absl::StatusOr<onnx::ModelProto> ToProto(const Model& model) {
  ABSL_RETURN_IF_ERROR(CheckSettled(model));
  onnx::ModelProto proto = model.structure();
  ABSL_RETURN_IF_ERROR(WeightStore(model.state().weights).Release(proto));
  return proto;
}

absl::StatusOr<onnx::ModelProto> ToProto(Model&& model) {
  ABSL_RETURN_IF_ERROR(CheckSettled(model));
  const Model spent = std::move(model);
  onnx::ModelProto proto = std::move(spent.state().index->proto());
  ABSL_RETURN_IF_ERROR(std::move(spent.state().weights).Release(proto));
  return proto;
}

}  // namespace onnxedit
