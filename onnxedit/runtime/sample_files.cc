// Reads a sample's files, and fits them to a model's inputs.
#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "miniz/miniz.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/runtime/proto_files.h"
#include "onnxedit/runtime/sample_sizes.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/samples.h"
#include "onnxedit/select.h"
#include "onnxedit/tensor/npy.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

bool HasExtension(const Sample::File& file, std::string_view extension) {
  return absl::EndsWithIgnoreCase(file.path.native(), extension);
}

absl::StatusOr<NamedTensors> ReadArchive(const Blob& file) {
  constexpr uint64_t kBestDeflateRatio = 1040;
  ABSL_ASSIGN_OR_RETURN(const Blob bytes, file.Load());
  mz_zip_archive zip{};
  const absl::Cleanup close = [&] { mz_zip_reader_end(&zip); };
  const auto damaged = [&] {
    return Invalid("it is not a sound .npz archive (",
                   mz_zip_get_error_string(mz_zip_get_last_error(&zip)), ")");
  };
  if (mz_zip_reader_init_mem(&zip, bytes.view().data(), bytes.size(), 0) == 0) return damaged();
  NamedTensors arrays;
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    mz_zip_archive_file_stat entry;
    if (mz_zip_reader_file_stat(&zip, i, &entry) == 0 ||
        entry.m_uncomp_size / kBestDeflateRatio > bytes.size())
      return damaged();
    std::string_view name = entry.m_filename;
    if (!absl::ConsumeSuffix(&name, ".npy") || name.starts_with("__MACOSX/")) continue;
    std::string member(entry.m_uncomp_size, '\0');
    if (mz_zip_reader_extract_to_mem(&zip, i, member.data(), member.size(), 0) == 0)
      return damaged();
    absl::StatusOr<Tensor> tensor = ReadNpy(Blob(std::move(member)));
    if (!tensor.ok()) return WithContext("array " + Quote(name), tensor.status());
    arrays.emplace_back(name, *std::move(tensor));
  }
  if (arrays.empty()) return Invalid("it holds no arrays");
  return arrays;
}

// Raw bytes have no dims of their own. One open dim follows from their size.
absl::StatusOr<Tensor> ReadRaw(const Sample::File& file, ElementType type,
                               std::optional<Shape> shape) {
  const std::string path = Quote(file.path.native());
  ABSL_ASSIGN_OR_RETURN(const Blob bytes, OpenBlob(file.path));
  if (!shape || BitsOf(type) == 0)
    return Invalid(path, " is raw bytes, and the shape of ", Quote(file.value),
                   " is open; give it with --dims");
  const std::string declared = ValueShape{type, shape}.ToString();
  Dims dims;
  std::vector<size_t> open;
  for (const Dim& dim : *shape) {
    if (!dim.is_constant()) open.push_back(dims.size());
    dims.push_back(dim.constant().value_or(1));
  }
  if (open.size() > 1 && open[0] == 0) open.erase(open.begin());  // One sample to a file.
  if (open.size() > 1)
    return Invalid(path, " is raw bytes, and ", declared,
                   " leaves several dims open; give them with --dims");
  const uint64_t unit = RawSize(type, dims).value_or(0);
  if (!open.empty() && unit > 0) {
    // In a folder of batches, a file of another size than the rest is more likely a mistake.
    const bool follows_others =
        open[0] == 0 && dims.size() > 1 && file.usual_size > 0 && file.usual_size % unit == 0;
    const uint64_t size = follows_others ? file.usual_size : bytes.size();
    if (size > 0 && size % unit == 0) dims[open[0]] = static_cast<int64_t>(size / unit);
  }
  if (RawSize(type, dims) == bytes.size()) return Tensor::FromBlob(type, dims, bytes);
  return Invalid(path, " has ", bytes.size(), " bytes, but ", Quote(file.value), " as ",
                 FormatTensorType(type, dims), " takes ", RawSize(type, dims).value_or(0),
                 " bytes");
}

// `raw` reads a file of raw bytes.
absl::StatusOr<NamedTensors> ReadFiles(
    const Sample& sample, absl::FunctionRef<absl::StatusOr<Tensor>(const Sample::File&)> raw) {
  NamedTensors values = sample.tensors;
  for (const Sample::File& file : sample.files) {
    if (HasExtension(file, ".pb")) {
      ABSL_RETURN_IF_ERROR(ReadProtoFile(file, values));
      continue;
    }
    if (!HasExtension(file, ".npz")) {
      ABSL_ASSIGN_OR_RETURN(Tensor tensor, HasExtension(file, ".bin") || HasExtension(file, ".raw")
                                               ? raw(file)
                                               : ReadTensorFile(file.path));
      values.emplace_back(file.value, std::move(tensor));
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(NamedTensors arrays, ReadNpz(file.path));
    if (file.value.empty()) {
      std::ranges::move(arrays, std::back_inserter(values));
    } else if (const Tensor* chosen =
                   arrays.size() == 1 ? &arrays[0].second : arrays.Find(file.value)) {
      values.emplace_back(file.value, *chosen);
    } else {
      return NotFound(Quote(file.path.native()), " has several arrays, and none is named ",
                      Quote(file.value));
    }
  }
  return values;
}

absl::StatusOr<Tensor> Fit(Tensor tensor, const ValueShape& wanted) {
  const std::string found = FormatTensorType(tensor.type(), tensor.dims());
  const auto fits = [&](const Dims& dims) { return Fits(dims, wanted); };
  Dims batched = tensor.dims();
  batched.insert(batched.begin(), 1);
  if (!fits(tensor.dims()) && fits(batched)) tensor = *tensor.Reshape(batched);
  if (!fits(tensor.dims())) {
    const std::optional<uint64_t> bytes =
        RawSize(wanted.element_type, wanted.static_dims().value_or(Dims{-1}));
    return Invalid("it is ", found, " (", tensor.bytes().size(), " bytes), but the model takes ",
                   wanted.ToString(), bytes ? absl::StrCat(" (", *bytes, " bytes)") : "");
  }
  if (IsInteger(tensor.type()) && BitsOf(tensor.type()) == 8 && IsFloat(wanted.element_type)) {
    return Invalid("it is ", found, ", but the model takes ", wanted.ToString(),
                   "; pixels need converting and scaling first");
  }
  return tensor.Cast(wanted.element_type == 0 ? tensor.type() : wanted.element_type);
}

}  // namespace

absl::StatusOr<NamedTensors> ReadNpz(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const Blob file, OpenBlob(path));
  absl::StatusOr<NamedTensors> arrays = ReadArchive(file);
  if (arrays.ok()) return arrays;
  return WithContext("cannot read " + Quote(path.native()), arrays.status());
}

absl::StatusOr<std::vector<std::string>> NamesIn(const Sample& sample) {
  std::vector<std::string> names;
  for (const auto& array : sample.tensors) names.push_back(array.first);
  for (const Sample::File& file : sample.files) {
    if (!file.value.empty()) {
      names.push_back(file.value);
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const NamedTensors arrays, ReadNpz(file.path));
    for (const auto& array : arrays) names.push_back(array.first);
  }
  return names;
}

absl::StatusOr<NamedTensors> ReadSample(const Sample& sample, const NamedTensors& like) {
  return ReadFiles(sample, [&](const Sample::File& file) -> absl::StatusOr<Tensor> {
    const Tensor* model = like.Find(file.value);
    if (model == nullptr)
      return Invalid(Quote(file.path.native()), " is raw bytes of no known type");
    return ReadRaw(file, model->type(), Shape(model->dims().begin(), model->dims().end()));
  });
}

absl::StatusOr<NamedTensors> ReadInputs(const Model& model, const Sample& sample,
                                        const InputOptions& options) {
  const auto wanted = [&](const std::string& name) -> absl::StatusOr<ValueShape> {
    const Value* input = OwnerOf(name, model);
    if (input == nullptr || !input->is_input()) {
      const std::vector<std::string> names = NamesOf(model.required_inputs());
      return NotFound("sample ", Quote(sample.name), " has an array ", Quote(name),
                      ", but the model's inputs are ", QuoteList(names));
    }
    ValueShape shape{input->declared_type() ? TensorTypeIn(*input->declared_type()).elem_type()
                                            : 0};
    if (!EmptinessOf(name).empty() && name != input->name()) return ValueShape();
    ABSL_ASSIGN_OR_RETURN(shape.dims, WantedShape(model, *input, options.dims));
    return shape;
  };
  ABSL_ASSIGN_OR_RETURN(NamedTensors inputs,
                        ReadFiles(sample, [&](const Sample::File& file) -> absl::StatusOr<Tensor> {
                          ABSL_ASSIGN_OR_RETURN(const ValueShape shape, wanted(file.value));
                          return ReadRaw(file, shape.element_type, shape.dims);
                        }));
  // An archive that has all inputs may hold more, such as the expected outputs.
  absl::flat_hash_set<const Value*> known;
  for (const auto& [name, tensor] : inputs) known.insert(OwnerOf(name, model));
  if (std::ranges::all_of(model.required_inputs(),
                          [&](const Value* input) { return known.contains(input); })) {
    std::erase_if(
        inputs, [&](const auto& entry) { return absl::IsNotFound(wanted(entry.first).status()); });
  }
  for (auto& [name, tensor] : inputs) {
    ABSL_ASSIGN_OR_RETURN(const ValueShape shape, wanted(name));
    absl::StatusOr<Tensor> fitted = Fit(tensor, shape);
    if (!fitted.ok()) {
      const auto file = std::ranges::find(sample.files, name, &Sample::File::value);
      const std::string source =
          sample.tensors.Find(name)
              ? "the array"
              : Quote((file == sample.files.end() ? sample.files[0] : *file).path.native());
      return WithContext(absl::StrCat(source, " does not fit input ", Quote(name)),
                         fitted.status());
    }
    tensor = *std::move(fitted);
  }
  return MakeInputs(model, options, std::move(inputs));
}

}  // namespace onnxedit
