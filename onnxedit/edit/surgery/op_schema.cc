#include "onnxedit/edit/surgery/op_schema.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shapes.h"

namespace onnxedit {
namespace {

using Attribute = onnx::AttributeProto;
using Proto = onnx::TensorProto;

Attribute::AttributeType TypeByLooks(std::string_view text) {
  const bool is_list = text.starts_with('[');
  if (text.find_first_of("\"'") == text.npos) {
    const bool spelled_as_float = text.find_first_of(".eEnN") != text.npos &&
                                  !absl::StrContainsIgnoreCase(text, "true") &&
                                  !absl::StrContainsIgnoreCase(text, "false");
    if (!spelled_as_float && Tensor::Parse(text, Proto::INT64).ok())
      return is_list ? Attribute::INTS : Attribute::INT;
    if (Tensor::Parse(text, Proto::FLOAT).ok())
      return is_list ? Attribute::FLOATS : Attribute::FLOAT;
  }
  return is_list ? Attribute::STRINGS : Attribute::STRING;
}

Attribute::AttributeType TypeByShape(const Tensor& tensor) {
  if (!tensor.dims().empty()) return Attribute::TENSOR;
  if (tensor.type() == Proto::STRING) return Attribute::STRING;
  return IsFloat(tensor.type()) ? Attribute::FLOAT : Attribute::INT;
}

absl::Status Fill(Attribute& attribute, std::string_view text, const Attribute* old) {
  const Attribute::AttributeType type = attribute.type();
  if (type == Attribute::TENSOR) {
    const auto element_type = old ? std::optional(old->t().data_type()) : std::nullopt;
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, ResolveTensor(std::string(text), element_type));
    // As ConstantOfShape wants its value.
    if (tensor.dims().empty() && (!old || old->t().dims_size() == 1)) tensor = *tensor.Reshape({1});
    *attribute.mutable_t() = tensor.ToProto();
    return absl::OkStatus();
  }
  if (type == Attribute::INT &&
      (attribute.name() == "to" || absl::EndsWith(attribute.name(), "type"))) {
    const std::string_view name = absl::StripSuffix(absl::StripPrefix(text, "\""), "\"");
    if (const absl::StatusOr<ElementType> named = ParseElementType(name); named.ok()) {
      attribute.set_i(*named);
      return absl::OkStatus();
    }
  }
  const bool is_list =
      type == Attribute::INTS || type == Attribute::FLOATS || type == Attribute::STRINGS;
  const bool is_text = type == Attribute::STRING || type == Attribute::STRINGS;
  const bool is_whole = type == Attribute::INT || type == Attribute::INTS;
  if (!is_list && !is_text && !is_whole && type != Attribute::FLOAT)
    return Invalid("it cannot be given as text");
  if (type == Attribute::STRING && text.starts_with('[')) {
    attribute.set_s(std::string(text));
    return absl::OkStatus();
  }
  const std::string literal =
      is_list && !text.starts_with('[') ? absl::StrCat("[", text, "]") : std::string(text);
  ABSL_ASSIGN_OR_RETURN(const Tensor values, Tensor::Parse(literal, is_text    ? Proto::STRING
                                                                    : is_whole ? Proto::INT64
                                                                               : Proto::FLOAT));
  if (values.dims().size() != (is_list ? 1 : 0))
    return Invalid("it takes ", is_list ? "a flat list" : "one value");
  for (int64_t i = 0; i < values.size(); ++i) {
    if (is_text) {
      is_list ? attribute.add_strings(values.strings()[i]) : attribute.set_s(values.strings()[i]);
    } else if (is_whole) {
      is_list ? attribute.add_ints(static_cast<int64_t>(values.At(i)))
              : attribute.set_i(static_cast<int64_t>(values.At(i)));
    } else {
      is_list ? attribute.add_floats(static_cast<float>(values.At(i)))
              : attribute.set_f(static_cast<float>(values.At(i)));
    }
  }
  return absl::OkStatus();
}

void AddImport(Transaction& edit, const Graph& scope, const std::string& domain, int64_t version) {
  const auto add = [&](auto& imports) {
    onnx::OperatorSetIdProto& import = *imports.Add();
    import.set_domain(domain);
    import.set_version(version);
  };
  const Model& model = edit.model();
  if (!model.opset(model.graph(), domain))
    edit.EditHeader([&](onnx::ModelProto& header) { add(*header.mutable_opset_import()); });
  if (model.opset(scope, domain)) return;
  auto& imports = *Mutable(*scope.root().function()).mutable_opset_import();
  add(imports);
  model.state().journal.Record([&imports] { imports.RemoveLast(); });
}

}  // namespace

const onnx::OpSchema* SchemaOf(const Model& model, const Graph& scope,
                               const onnx::NodeProto& node) {
  return onnx::OpSchemaRegistry::Schema(
      node.op_type(), static_cast<int>(model.opset(scope, node.domain()).value_or(0)),
      std::string(CanonicalDomain(node.domain())));
}

absl::Status AdmitOp(Transaction& edit, const Graph& scope, onnx::NodeProto& node,
                     const std::optional<std::string>& domain) {
  const Model& model = edit.model();
  int64_t version = 1;
  if (domain && node.domain().empty()) {
    const size_t colon = domain->rfind(':');
    const bool has_version =
        colon != domain->npos && absl::SimpleAtoi(domain->substr(colon + 1), &version);
    const std::string name = has_version ? domain->substr(0, colon) : *domain;
    if (!CanonicalDomain(name).empty()) node.set_domain(name);
    if (!has_version) version = 1;
  }
  if (!node.domain().empty())
    AddImport(edit, scope, node.domain(),
              model.opset(model.graph(), node.domain()).value_or(version));
  if (domain || !node.domain().empty() || SchemaOf(model, scope, node)) return absl::OkStatus();
  if (onnx::OpSchemaRegistry::Schema(node.op_type())) {
    return Refused("opset ", model.opset(scope).value_or(0), " has no ", Escape(node.op_type()),
                   "; raise it with `convert --opset`");
  }
  std::vector<std::string> ops;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
    ops.push_back(schema.Name());
  std::ranges::sort(ops);
  return NotFound("ONNX has no op ", Quote(node.op_type()), ".", Suggest(node.op_type(), ops),
                  " For a vendor's op, pass --domain.");
}

onnx::NodeProto WithTypedAttributes(onnx::NodeProto call, const Graph& function) {
  call.mutable_attribute()->MergeFrom(function.function()->attribute_proto());
  std::vector<const Graph*> scopes = {&function};
  for (size_t i = 0; i < scopes.size(); ++i) {
    for (const Node* node : scopes[i]->nodes()) {
      std::ranges::copy(node->subgraphs(), std::back_inserter(scopes));
      for (const Attribute& use : node->proto().attribute()) {
        if (use.has_ref_attr_name())
          *call.add_attribute() = TypedAttribute(use.ref_attr_name(), use.type());
      }
    }
  }
  return call;
}

absl::StatusOr<Attribute> ParseAttribute(const onnx::OpSchema* schema, const onnx::NodeProto& node,
                                         const std::string& name, const TensorValue& value) {
  const Tensor* tensor = std::get_if<Tensor>(&value);
  const auto found = std::ranges::find(node.attribute(), name, &Attribute::name);
  const Attribute* old = found == node.attribute().end() ? nullptr : &*found;
  Attribute::AttributeType type = old      ? old->type()
                                  : tensor ? TypeByShape(*tensor)
                                           : TypeByLooks(std::get<std::string>(value));
  if (schema && schema->attributes().contains(name)) {
    type = schema->attributes().at(name).type;
  } else if (schema) {
    std::vector<std::string> names;
    for (const auto& entry : schema->attributes()) names.push_back(entry.first);
    std::ranges::sort(names);
    return NotFound(Escape(node.op_type()), " has no attribute ", Quote(name),
                    " in this opset; it has ", names.empty() ? "none" : QuoteList(names, 20));
  }
  if (name.empty()) return Invalid("an attribute needs a name");
  Attribute attribute = TypedAttribute(name, type);
  if (tensor && type == Attribute::TENSOR) {
    *attribute.mutable_t() = tensor->ToProto();
    return attribute;
  }
  const std::string text = tensor ? tensor->ToString(tensor->size()) : std::get<std::string>(value);
  ABSL_RETURN_IF_ERROR(WithContext("attribute " + Quote(name), Fill(attribute, text, old)));
  return attribute;
}

std::optional<ElementType> TypeForInput(const Model& model, const onnx::OpSchema* schema,
                                        const Value& first, size_t slot) {
  if (schema == nullptr || schema->inputs().empty()) return std::nullopt;
  const auto& formal = schema->inputs()[std::min(slot, schema->inputs().size() - 1)];
  if (formal.GetTypeStr() == schema->inputs()[0].GetTypeStr()) {
    const ElementType type = InferShapes(model)[first].element_type;
    return type == 0 ? std::nullopt : std::optional(type);
  }
  const auto takes = [&](std::string_view name) {
    return std::ranges::any_of(formal.GetTypes(),
                               [&](const std::string* type) { return *type == name; });
  };
  if (takes("tensor(float)") != takes("tensor(int64)"))
    return takes("tensor(float)") ? Proto::FLOAT : Proto::INT64;
  return formal.GetTypes().size() == 1 && takes("tensor(bool)") ? std::optional(Proto::BOOL)
                                                                : std::nullopt;
}

}  // namespace onnxedit
