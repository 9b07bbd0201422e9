#include "onnxedit/constants.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/select.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

constexpr int64_t kShownElements = 8;
constexpr int64_t kLargeFill = 1 << 20;

// "Clip input 2".
std::string RoleOf(const Value& value) {
  std::set<std::string> roles;
  for (const Use use : value.uses())
    roles.insert(absl::StrCat(Escape(use.node->op_type()), " input ", use.slot));
  return roles.empty() ? "nothing" : absl::StrJoin(roles, " and ");
}

std::string ListOf(std::span<const Value* const> values) {
  constexpr size_t kMostShown = 12;
  std::string list;
  for (const Value* value : values.first(std::min(values.size(), kMostShown))) {
    absl::StrAppend(&list, "\n  ", Quote(value->name()), " in ", Escape(value->graph().path()),
                    " feeds ", RoleOf(*value));
  }
  if (values.size() > kMostShown)
    absl::StrAppend(&list, "\n  and ", values.size() - kMostShown, " more");
  return list;
}

absl::Status CheckAlike(std::string_view pattern, std::span<const Value* const> matches) {
  if (matches.size() < 2) return absl::OkStatus();
  if (matches[0]->name() == pattern) {
    return Refused(matches.size(), " tensors are named ", Quote(pattern),
                   "; pick one with --scope, or pass --all:", ListOf(matches));
  }
  // One of each role first, so that the list shows the difference.
  absl::flat_hash_set<std::string> roles;
  std::vector<const Value*> sorted(matches.begin(), matches.end());
  std::ranges::stable_partition(
      sorted, [&](const Value* value) { return roles.insert(RoleOf(*value)).second; });
  if (roles.size() == 1) return absl::OkStatus();
  return Refused(Quote(pattern),
                 " matches tensors that feed different ops or slots; narrow it, or pass --all:",
                 ListOf(sorted));
}

ElementType TypeOfLiteral(std::string_view literal) {
  if (literal.find_first_of("\"'") != literal.npos) return Proto::STRING;
  if (absl::StrContainsIgnoreCase(literal, "true") || absl::StrContainsIgnoreCase(literal, "false"))
    return Proto::BOOL;
  return literal.find_first_of(".eEnN") == literal.npos ? Proto::INT64 : Proto::FLOAT;
}

std::string Summary(const Tensor& tensor) {
  const std::string type = FormatTensorType(tensor.type(), tensor.dims());
  return tensor.size() > kShownElements ? type + " (new values)"
                                        : absl::StrCat(type, " ", tensor.ToString());
}

std::string Summary(const Model& model, const Value& constant) {
  const TensorHeader header = model.HeaderOf(constant);
  if (ElementCount(header.dims) <= kShownElements) {
    if (const absl::StatusOr<Tensor> tensor = model.Read(constant); tensor.ok())
      return Summary(*tensor);
  }
  return FormatTensorType(header.type, header.dims);
}

// The bytes are made as they are saved, so that their number costs no memory.
absl::Status FillLazily(Transaction& edit, const Value& constant, const Tensor& element,
                        const Dims& dims) {
  ABSL_ASSIGN_OR_RETURN(const Tensor run, element.Fill({4096}));
  const Blob bytes(RawSize(element.type(), dims).value_or(0), Blob(),
                   [run](uint64_t /*offset*/, uint64_t size, char* out) {
                     for (uint64_t done = 0; done < size;)
                       done += run.bytes().copy(out + done, size - done);
                     return absl::OkStatus();
                   });
  Proto stored;
  ABSL_RETURN_IF_ERROR(edit.model().state().weights.Put(element.type(), dims, bytes, stored));
  edit.Report({"tensor", constant.name(), Summary(edit.model(), constant),
               FormatTensorType(element.type(), dims) + " (new values)"});
  return edit.SetStored(constant, stored);
}

absl::Status Assign(Transaction& edit, const Value& constant, const TensorValue& value, bool fill) {
  const TensorHeader header = edit.model().HeaderOf(constant);
  const KeepInFiles streamed;
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, ResolveTensor(value, header.type, header.dims));
  if (tensor.dims().empty()) {
    const int64_t count = ElementCount(header.dims).value_or(0);
    if (count != 1 && !fill) {
      return Refused("it is ", FormatTensorType(header.type, header.dims),
                     "; give a list, or pass --fill to set its ", WithCommas(count),
                     " elements to one number");
    }
    if (count > kLargeFill && BitsOf(header.type) >= 8)
      return FillLazily(edit, constant, tensor, header.dims);
    ABSL_ASSIGN_OR_RETURN(tensor, tensor.Fill(header.dims));
  }
  edit.Report({"tensor", constant.name(), Summary(edit.model(), constant), Summary(tensor)});
  return edit.SetConstant(constant, tensor);
}

}  // namespace

std::vector<const Value*> ListConstants(const Model& model) {
  return ListConstants(model, [](const Value&) { return true; });
}

std::vector<const Value*> ListConstants(const Model& model,
                                        absl::FunctionRef<bool(const Value&)> keep) {
  std::vector<const Value*> constants;
  for (const Graph* scope : model.scopes()) {
    std::ranges::copy(scope->initializers(), std::back_inserter(constants));
    for (const Node* node : scope->nodes()) {
      if (node->output() && node->output()->has_data()) constants.push_back(node->output());
    }
  }
  std::erase_if(constants, [&](const Value* constant) { return !keep(*constant); });
  return constants;
}

absl::StatusOr<std::vector<const Value*>> FindConstants(const Model& model,
                                                        std::string_view pattern,
                                                        std::string_view scope) {
  const Value* exact = model.graph().Find(pattern);
  if (exact && exact->has_data() && scope.empty() &&
      !model.state().index->HasInnerNamesake(pattern)) {
    return std::vector{exact};
  }
  ABSL_ASSIGN_OR_RETURN(const auto candidates, KeepScope(model, ListConstants(model), scope));
  auto found = SelectAmong(candidates, std::array{std::string(pattern)}, "tensor");
  if (found.ok() || exact == nullptr || exact->has_data()) return found;
  return CheckStored(*exact);
}

absl::Status CheckStored(const Value& value) {
  if (value.has_data()) return absl::OkStatus();
  return NotFound(
      Quote(value.name()), " is not a stored tensor: ",
      value.producer() ? value.producer()->Describe() + " computes it" : "it is an input");
}

absl::StatusOr<const Value*> FindConstant(const Model& model, std::string_view pattern,
                                          std::string_view scope) {
  ABSL_ASSIGN_OR_RETURN(const auto matches, FindConstants(model, pattern, scope));
  if (matches.size() == 1) return matches[0];
  return Refused(Quote(pattern), " means ", matches.size(),
                 " tensors; pick one by its name and --scope:", ListOf(matches));
}

absl::StatusOr<const Value*> InitializerAt(const Model& model, int64_t index) {
  std::vector<const Value*> dense = model.graph().initializers();
  std::erase_if(dense, [](const Value* value) { return value->initializer() == nullptr; });
  if (index >= 0 && index < std::ssize(dense)) return dense[index];
  return absl::OutOfRangeError(absl::StrCat("there is no initializer ", index, ": the graph has ",
                                            dense.size(), ", counted from 0"));
}

absl::StatusOr<Tensor> ResolveTensor(const TensorValue& value, std::optional<ElementType> type,
                                     const std::optional<Dims>& dims) {
  Tensor tensor;
  if (const auto* text = std::get_if<std::string>(&value); text == nullptr) {
    tensor = std::get<Tensor>(value);
  } else if (text->starts_with('@')) {
    const std::filesystem::path path = text->substr(1);
    ABSL_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
    const int bits = std::max(BitsOf(type.value_or(0)), 1);
    ABSL_ASSIGN_OR_RETURN(
        tensor, ReadTensorFile(path, type.value_or(0),
                               dims.value_or(Dims{static_cast<int64_t>(file->size() * 8 / bits)})));
  } else {
    return Tensor::Parse(*text, type.value_or(TypeOfLiteral(*text)));
  }
  return tensor.Cast(type.value_or(tensor.type()));
}

absl::StatusOr<EditReport> SetTensors(
    Model& model, const std::vector<std::pair<std::string, TensorValue>>& values,
    const SetTensorOptions& options) {
  Transaction edit(model);
  absl::flat_hash_set<const Value*> assigned;
  for (const auto& [pattern, value] : values) {
    ABSL_ASSIGN_OR_RETURN(const auto matches, FindConstants(model, pattern, options.scope));
    if (!options.all) ABSL_RETURN_IF_ERROR(CheckAlike(pattern, matches));
    for (const Value* constant : matches) {
      const std::string context = "cannot set " + Quote(constant->name());
      if (!assigned.insert(constant).second) return Invalid(context, ": it is given two values");
      ABSL_RETURN_IF_ERROR(WithContext(context, Assign(edit, *constant, value, options.fill)));
    }
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> AddTensor(Model& model, std::string_view name, const TensorValue& value,
                                     std::optional<ElementType> type) {
  const KeepInFiles streamed;
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, ResolveTensor(value, type));
  Transaction edit(model);
  ABSL_ASSIGN_OR_RETURN(const Value* added, edit.AddConstant(model.graph(), name, tensor));
  edit.Report({"tensor", added->name(), "", Summary(model, *added)});
  return edit.Commit();
}

absl::StatusOr<EditReport> RemoveTensor(Model& model, std::string_view name,
                                        std::string_view scope) {
  ABSL_ASSIGN_OR_RETURN(const Value* constant, FindConstant(model, name, scope));
  Transaction edit(model);
  edit.Report({"tensor", constant->name(), Summary(model, *constant), ""});
  ABSL_RETURN_IF_ERROR(edit.RemoveValue(*constant));
  return edit.Commit();
}

}  // namespace onnxedit
