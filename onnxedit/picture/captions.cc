#include "onnxedit/picture/captions.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/info.h"
#include "utf8_validity.h"

namespace onnxedit {
namespace {

using Attribute = onnx::AttributeProto;

std::string TypeAndSizes(ElementType type, const std::vector<std::string>& sizes) {
  std::string name = ElementTypeName(type);
  if (sizes.empty()) return name;
  const std::string product = absl::StrJoin(sizes, "×");
  return type == onnx::TensorProto::FLOAT || type == 0 ? product
                                                       : absl::StrCat(name, "[", product, "]");
}

// "= [batch, 768]" for a shape that the graph computes; else empty.
std::string ContentsCaption(const ValueShape& shape) {
  if (!shape.contents || shape.element_type != onnx::TensorProto::INT64 || shape.dims->size() > 1)
    return "";
  std::vector<std::string> sizes;
  for (const Element& element : *shape.contents) {
    if (element.value.origin() != Dim::Origin::kNamed) return "";
    sizes.push_back(element.value.ToString());
  }
  const std::string list = absl::StrJoin(sizes, ", ");
  if (list.size() > 32) return "";
  return shape.dims->empty() ? "= " + list : "= [" + list + "]";
}

std::string ConstantCaption(const Model& model, const Value& constant) {
  constexpr int64_t kMostShown = 6;
  const auto [type, dims] = model.HeaderOf(constant);
  if (dims.size() <= 1 && ElementCount(dims).value_or(kMostShown + 1) <= kMostShown) {
    const absl::StatusOr<Tensor> tensor = model.Read(constant);
    if (tensor.ok() && dims.empty() && IsFloat(type))
      return absl::StrFormat("%.6g", static_cast<double>(tensor->At(0)));
    if (tensor.ok() && (!IsFloat(type) || tensor->ToString().size() < 24))
      return tensor->ToString();
  }
  std::vector<std::string> sizes;
  for (const int64_t dim : dims) sizes.push_back(absl::StrCat(dim));
  return absl::StrCat("‹", TypeAndSizes(type, sizes), "›");
}

bool IsUsual(const Node& node, const onnx::OpSchema* schema, const Attribute& attribute) {
  const std::string& name = attribute.name();
  if (attribute.has_g() || attribute.graphs_size() > 0 || name == "epsilon" || name == "momentum")
    return true;
  if (name == "kernel_shape") return node.inputs().size() > 1;
  if (name == "strides" || name == "dilations" || name == "pads")
    return std::ranges::count(attribute.ints(), name == "pads" ? 0 : 1) == attribute.ints_size();
  if (schema == nullptr || !schema->attributes().contains(name) || name == "axis") return false;
  const Attribute& usual = schema->attributes().at(name).default_value;
  return (usual.has_i() || usual.has_f() || usual.has_s()) && usual.i() == attribute.i() &&
         usual.f() == attribute.f() && usual.s() == attribute.s();
}

}  // namespace

std::string ShapeCaption(const ValueShape& shape) {
  if (!shape.has_type()) return "";
  if (!shape.dims) return shape.ToString();
  if (std::string contents = ContentsCaption(shape); !contents.empty()) return contents;
  std::vector<std::string> sizes;
  for (const Dim& dim : *shape.dims) {
    const std::string text = dim.origin() == Dim::Origin::kNamed ? dim.ToString() : "?";
    sizes.push_back(
        text.find_first_of("+-") == text.npos || shape.dims->size() == 1 ? text : "(" + text + ")");
  }
  // Long formulas give way, so that the numbers after them show.
  constexpr size_t kRoom = 44;
  const size_t most = std::max<size_t>(kRoom / std::max<size_t>(sizes.size(), 1), 12);
  for (size_t length = absl::StrJoin(sizes, "x").size(); std::string& size : sizes) {
    if (length <= kRoom || size.size() <= most + 1) continue;
    const bool is_formula = size.find('(') != size.npos;
    size.replace(is_formula ? 0 : utf8_range::SpanStructurallyValid(size.substr(0, most)),
                 size.npos, is_formula ? "(…)" : "…");
  }
  return TypeAndSizes(shape.element_type, sizes);
}

std::string InputName(const Model& model, const Node& node, size_t slot) {
  const onnx::OpSchema* schema = SchemaOf(model, node.graph(), node.proto());
  if (schema == nullptr || slot >= schema->inputs().size() ||
      schema->inputs()[slot].GetOption() == onnx::OpSchema::Variadic)
    return absl::StrCat(slot);
  return schema->inputs()[slot].GetName();
}

std::vector<std::pair<std::string, std::string>> NodeRows(const Model& model, const Node& node) {
  constexpr size_t kMostRows = 6;
  std::vector<std::pair<std::string, std::string>> rows;
  for (size_t slot = 0; slot < node.inputs().size() && rows.size() <= kMostRows; ++slot) {
    const Value* input = node.input(slot);
    if (input && input->has_data())
      rows.emplace_back(InputName(model, node, slot), ConstantCaption(model, *input));
    if (input && !input->is_defined()) rows.emplace_back("undefined", input->name());
  }
  const onnx::OpSchema* schema = SchemaOf(model, node.graph(), node.proto());
  for (const Attribute& attribute : node.proto().attribute()) {
    if (IsUsual(node, schema, attribute) || rows.size() > kMostRows) continue;
    const bool is_type = attribute.name() == "to" && attribute.has_i();
    rows.emplace_back(attribute.name(),
                      is_type ? ElementTypeName(static_cast<ElementType>(attribute.i()))
                              : FormatAttribute(model, attribute));
  }
  if (rows.size() > kMostRows) {
    rows.resize(kMostRows);
    rows.back() = {"…", ""};
  }
  return rows;
}

std::vector<std::pair<const Node*, int64_t>> CountOps(const Outline& outline, const Part& group) {
  std::vector<std::pair<const Node*, int64_t>> counts;
  absl::flat_hash_map<std::string_view, size_t> places;
  for (int i = group.first; i <= group.last; ++i) {
    const Node* node = outline.parts()[i]->node;
    if (node == nullptr) continue;
    const auto [place, is_new] = places.try_emplace(node->op_type(), counts.size());
    if (is_new) counts.emplace_back(node, 0);
    ++counts[place->second].second;
  }
  std::ranges::stable_sort(counts, std::greater(), &std::pair<const Node*, int64_t>::second);
  return counts;
}

}  // namespace onnxedit
