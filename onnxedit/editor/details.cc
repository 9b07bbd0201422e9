#include "onnxedit/editor/details.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/check.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/editor/addresses.h"
#include "onnxedit/info.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/picture/captions.h"
#include "onnxedit/picture/style.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

constexpr int64_t kMostListed = 200;
constexpr int64_t kMostTyped = 256;

// {"items": the first ones, "total": N}.
template <typename List, typename ToJson>
Json Listing(const List& list, ToJson to_json) {
  Json items = Json::array();
  for (const auto& entry : list | std::views::take(kMostListed)) items.push_back(to_json(entry));
  return {{"items", std::move(items)}, {"total", std::size(list)}};
}

// As set-attr reads it; null if it cannot be typed.
Json Literal(const Model& model, const onnx::AttributeProto& attribute) {
  using Attribute = onnx::AttributeProto;
  const auto list = [](const auto& field) {
    return Tensor::Of({field.size()}, std::vector(field.begin(), field.end()));
  };
  absl::StatusOr<Tensor> values;
  switch (attribute.has_ref_attr_name() ? Attribute::UNDEFINED : attribute.type()) {
    case Attribute::INT:
      if (attribute.name() == "to") return ElementTypeName(static_cast<ElementType>(attribute.i()));
      values = Tensor::Scalar(attribute.i());
      break;
    case Attribute::FLOAT:
      values = Tensor::Scalar(attribute.f());
      break;
    case Attribute::STRING:
      values = Tensor::FromStrings({}, {attribute.s()});
      break;
    case Attribute::INTS:
      values = list(attribute.ints());
      break;
    case Attribute::FLOATS:
      values = list(attribute.floats());
      break;
    case Attribute::STRINGS:
      values = list(attribute.strings());
      break;
    case Attribute::TENSOR:
      if (ElementCount(DimsOf(attribute.t())) <= kMostTyped) values = model.Read(attribute.t());
      break;
    default:
      break;
  }
  return values.ok() && values->size() <= kMostTyped ? Json(values->ToString(kMostTyped)) : Json();
}

// Those that the op takes and the node does not spell out, with their defaults.
Json OtherAttributes(const Model& model, const Node& node, const onnx::OpSchema& schema) {
  std::map<std::string, Json> others;
  for (const auto& [name, attribute] : schema.attributes()) {
    if (!node.attribute(name)) others[name] = Literal(model, attribute.default_value);
  }
  Json list = Json::array();
  for (auto& [name, usual] : others) list.push_back({{"name", name}, {"usual", std::move(usual)}});
  return list;
}

}  // namespace

Json Details::Link(const Node& node) const {
  const Part* part = outline_.Showing(node);
  return {{"id", part && part->node != &node ? outline_.IdOf(*node.output())
                                             : absl::StrCat("n", node.id())},
          {"name", node.name()},
          {"op", QualifiedOp(node)},
          {"family", FamilyOf(node)}};
}

Json Details::Link(const Value& value) const {
  Json link = {{"id", outline_.IdOf(value)},
               {"name", value.name()},
               {"type", shapes_[value].ToString()},
               {"scope", value.graph().is_main() ? Json() : Json(value.graph().path())},
               {"isConstant", value.has_data()},
               {"literal", nullptr}};
  if (value.has_data() &&
      ElementCount(model_.HeaderOf(value).dims).value_or(kMostTyped + 1) <= kMostTyped) {
    if (const absl::StatusOr<Tensor> tensor = model_.Read(value); tensor.ok())
      link["literal"] = tensor->ToString(kMostTyped);
  }
  return link;
}

Json Details::OfModel() const {
  const onnx::ModelProto& proto = model_.structure();
  const ModelInfo info = Summarize(model_);
  const auto port = [&](const Port* listed) { return Link(listed->listed()); };
  std::vector<Fault> faults = Check(model_);
  // Declared shapes and the order of nodes are brought up to date on saving.
  if (model_.state().journal.size() > 0)
    std::erase_if(faults, [](const Fault& fault) {
      return fault.kind == Fault::Kind::kOrder || fault.kind == Fault::Kind::kDeclared ||
             fault.kind == Fault::Kind::kUntyped;
    });
  return {
      {"kind", "model"},
      {"irVersion", proto.ir_version()},
      {"opset", model_.opset()},
      {"opsets", Listing(proto.opset_import(),
                         [](const auto& import) {
                           return absl::StrCat(DomainName(import.domain()), " ", import.version());
                         })},
      {"producer", absl::StrCat(proto.producer_name(), " ", proto.producer_version())},
      {"doc", proto.doc_string()},
      {"nodes", info.nodes},
      {"parameters", info.parameters},
      {"weights", FormatBytes(info.weight_bytes)},
      {"inputs", Listing(model_.interface(Port::Role::kInput), port)},
      {"outputs", Listing(model_.interface(Port::Role::kOutput), port)},
      {"metadata",
       Listing(proto.metadata_props(),
               [](const auto& entry) { return Json::array({entry.key(), entry.value()}); })},
      {"ops", Listing(info.ops, [](const auto& op) { return Json(op); })},
      {"faults", Listing(faults, [&](const Fault& fault) {
         return Json{{"message", fault.message}, {"node", fault.node ? Link(*fault.node) : Json()}};
       })}};
}

Json Details::OfNode(const Node& node) const {
  const onnx::OpSchema* schema = SchemaOf(model_, node.graph(), node.proto());
  const bool is_variadic = schema && !schema->inputs().empty() &&
                           schema->inputs().back().GetOption() == onnx::OpSchema::Variadic;
  // Omitted inputs are listed too, so that they can be connected.
  const size_t slots =
      std::max(node.inputs().size() + (is_variadic ? 1 : 0), schema ? schema->inputs().size() : 0);
  const auto link = [&](const Value* value) { return value ? Link(*value) : Json(); };
  Json json = Link(node);
  json.update({{"kind", "node"},
               {"targets", Targets(model_, std::array{&node})},
               {"doc", node.proto().doc_string()},
               {"scope", node.graph().is_main() ? Json() : Json(node.graph().path())},
               {"attributes", Listing(node.proto().attribute(),
                                      [&](const auto& attribute) {
                                        return Json{{"name", attribute.name()},
                                                    {"literal", Literal(model_, attribute)},
                                                    {"text", FormatAttribute(model_, attribute)}};
                                      })},
               {"otherAttributes", schema ? OtherAttributes(model_, node, *schema) : Json()},
               {"inputs", Listing(std::views::iota(size_t{0}, slots),
                                  [&](size_t slot) {
                                    return Json{{"role", InputName(model_, node, slot)},
                                                {"value", link(node.input(slot))}};
                                  })},
               {"outputs", Listing(node.outputs(), link)}});
  if (node.Is("Clip")) json["isClip"] = true;
  return json;
}

Json Details::OfValue(const Value& value) const {
  Json json = Link(value);
  json.update(
      {{"kind", "value"},
       {"isInput", value.is_input() && !model_.IsFixed(value)},
       {"isOutput", value.is_output()},
       {"isNameable", SplitsWhole(model_, value.name())},
       {"tensor", TypeToJson(shapes_[value].ToProto())},
       {"producer", value.producer() && !value.has_data() ? Link(*value.producer()) : Json()},
       {"readers", Listing(value.uses(), [&](const Use& use) { return Link(*use.node); })}});
  return json;
}

Json Details::OfParts(std::span<const Part* const> parts) const {
  std::set<int> positions;
  std::map<std::string, int64_t> counts;
  for (const Part* part : parts) {
    for (int i = part->first; i <= part->last; ++i) {
      const Node* node = outline_.parts()[i]->node;
      if (node && positions.insert(i).second) ++counts[QualifiedOp(*node)];
      // A node's bodies go with it.
      if (node) i = outline_.parts()[i]->last;
    }
  }
  std::vector<std::pair<std::string, int64_t>> ops(counts.begin(), counts.end());
  std::ranges::stable_sort(ops, std::greater(), &std::pair<std::string, int64_t>::second);
  Nodes nodes;
  for (const int position : positions) nodes.push_back(outline_.parts()[position]->node);
  return {{"kind", "nodes"},
          {"name", parts.size() == 1 ? Json(parts[0]->label) : Json()},
          {"count", nodes.size()},
          {"targets", Targets(model_, nodes)},
          {"isMain",
           std::ranges::all_of(nodes, [](const Node* node) { return node->graph().is_main(); })},
          {"ops", Listing(ops, [](const auto& op) { return Json(op); })}};
}

absl::StatusOr<Json> Details::Of(std::span<const std::string> ids) const {
  if (ids.empty()) return OfModel();
  if (const Value* value = ids.size() == 1 ? outline_.FindValue(ids[0]) : nullptr)
    return OfValue(*value);
  std::vector<const Part*> parts;
  for (const std::string& id : ids) {
    if (parts.emplace_back(outline_.Find(id)) == nullptr)
      return NotFound("that is no longer in the model");
  }
  if (parts.size() == 1 && parts[0]->node) return OfNode(*parts[0]->node);
  return parts.size() == 1 && parts[0]->port ? OfValue(parts[0]->port->listed()) : OfParts(parts);
}

Json Details::Search(std::string_view query) const {
  struct Match {
    int rank;
    const Node* node;
    const Value* value;
  };
  constexpr int kNone = 9;
  const std::string wanted = absl::AsciiStrToLower(query);
  const auto rank = [&](const std::string& text) {
    const std::string lower = absl::AsciiStrToLower(text);
    if (lower == wanted) return 0;
    return absl::StrContains(lower, wanted) || (IsGlob(wanted) && GlobMatches(wanted, lower))
               ? 2
               : kNone;
  };
  std::vector<Match> matches;
  for (const Part* part : outline_.parts()) {
    if (!part->node) continue;
    const int best = std::min(rank(part->node->name()), rank(part->node->op_type()) + 1);
    if (best < kNone) matches.push_back({best, part->node, nullptr});
  }
  for (const Graph* scope : model_.scopes()) {
    for (const Value* value : ValuesOf(*scope)) {
      const int own = rank(value->name());
      // Exporters name most values after their nodes, which are listed already.
      const bool is_echo = own > 0 && value->producer() && !value->has_data() &&
                           rank(value->producer()->name()) < kNone;
      if (own < kNone && !is_echo) matches.push_back({own * 2, nullptr, value});
    }
  }
  std::ranges::stable_sort(matches, {}, &Match::rank);
  return Listing(matches, [&](const Match& match) {
    return match.node ? Link(*match.node) : Link(*match.value);
  });
}

Json ListOps(const Model& model) {
  std::set<std::string> ops;
  for (const onnx::OpSchema& latest : onnx::OpSchemaRegistry::get_all_schemas()) {
    const onnx::OpSchema* schema =
        onnx::OpSchemaRegistry::Schema(latest.Name(), static_cast<int>(model.opset()));
    if (schema && !schema->Deprecated()) ops.insert(latest.Name());
  }
  return ops;
}

}  // namespace onnxedit
