#include "onnxedit/edit/convert/node_converter.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnx/shape_inference/implementation.h"
#include "onnx/version_converter/convert.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

constexpr size_t kGraphsAtATime = 100;

const onnx::AttributeProto* Find(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

// At opset 13 these went from "all axes from this one on" to "this axis". The converter misses that
// for Hardmax, and on the way down for all three.
absl::Status PrepareSoftmax(onnx::GraphProto& graph, int64_t from, int64_t to) {
  onnx::NodeProto& node = *graph.mutable_node(0);
  const std::string& op = node.op_type();
  if ((from < 13) == (to < 13) || (op != "Softmax" && op != "LogSoftmax" && op != "Hardmax"))
    return absl::OkStatus();
  const int64_t axis = Find(node, "axis") ? Find(node, "axis")->i() : from < 13 ? 1 : -1;
  const Shape dims = graph.input_size() > 0
                         ? ValueShape::FromProto(graph.input(0).type()).dims.value_or(Shape())
                         : Shape();
  const int64_t next = (axis < 0 ? axis + std::ssize(dims) : axis) + 1;
  const bool is_last = axis == -1 || (next > 0 && next <= std::ssize(dims) &&
                                      Product(std::span(dims).subspan(next)) == 1);
  if (!Find(node, "axis")) *node.add_attribute() = IntAttribute("axis", axis);
  if (dims.empty() && to < 11) return Refused("the rank of its input is unknown");
  if (is_last || (from < 13 && op != "Hardmax")) return absl::OkStatus();
  return Refused("on axis ", axis, " it means something else in the other opset");
}

// Changes of meaning that the converter passes over.
absl::Status CheckMeaning(const onnx::GraphProto& graph, int64_t from, int64_t to) {
  const onnx::NodeProto& node = graph.node(0);
  if (node.op_type() == "GroupNormalization" && (from < 21) != (to < 21))
    return Refused(
        "its scale and bias are for each group before opset 21, and for each channel since");
  const onnx::AttributeProto* ceil_mode = Find(node, "ceil_mode");
  if (from < 22 || to >= 22 || !ceil_mode || ceil_mode->i() == 0) return absl::OkStatus();
  onnx::ModelProto lowered;
  lowered.add_opset_import()->set_version(21);
  *lowered.mutable_graph() = graph;
  try {
    onnx::shape_inference::InferShapes(lowered, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(false, 1));
  } catch (const std::exception&) {
    return Refused("before opset 22, its last window would not be dropped");
  }
  return absl::OkStatus();
}

// Before opset 11 there was one way to resize, which is not the default since. The converter does
// not say so.
absl::Status MendResize(const onnx::GraphProto& original, onnx::GraphProto& converted, int64_t from,
                        int64_t to) {
  const onnx::NodeProto& old = original.node(0);
  if (from >= 11 || to < 11 || (old.op_type() != "Resize" && old.op_type() != "Upsample"))
    return absl::OkStatus();
  TensorStats scales;
  if (original.initializer_size() > 0)
    scales.Add(Tensor::FromProto(*original.initializer().rbegin()).value_or(Tensor()));
  const bool nearest = !Find(old, "mode") || Find(old, "mode")->s() == "nearest";
  if (nearest && old.op_type() == "Resize" && original.initializer_size() == 0)
    return Refused("the way it rounds depends on its scales, which are not constant");
  if (nearest && scales.min < 1 && scales.max > 1)
    return Refused("it rounds one way on some axes and another way on others");
  for (onnx::NodeProto& node : *converted.mutable_node()) {
    if (node.op_type() != "Resize") continue;
    *node.add_attribute() = StringAttribute("coordinate_transformation_mode", "asymmetric");
    if (nearest)
      *node.add_attribute() = StringAttribute("nearest_mode", scales.min < 1 ? "ceil" : "floor");
  }
  return absl::OkStatus();
}

void RenameAll(onnx::GraphProto& graph,
               absl::FunctionRef<std::string(const std::string&)> renamed) {
  const auto rename = [&](std::string& name) { name = name.empty() ? name : renamed(name); };
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    std::ranges::for_each(*node.mutable_input(), rename);
    std::ranges::for_each(*node.mutable_output(), rename);
  }
  for (auto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
  for (auto& input : *graph.mutable_input()) rename(*input.mutable_name());
  for (auto& output : *graph.mutable_output()) rename(*output.mutable_name());
}

// Throws what the converter throws.
std::vector<onnx::GraphProto> ConvertTogether(std::span<const onnx::GraphProto> graphs,
                                              int64_t from, int64_t to) {
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  model.add_opset_import()->set_version(from);
  for (size_t i = 0; i < graphs.size(); ++i) {
    onnx::GraphProto part = graphs[i];
    RenameAll(part, [&](const std::string& name) { return absl::StrCat(i, ":", name); });
    model.mutable_graph()->MergeFrom(part);
  }
  const onnx::ModelProto converted =
      onnx::version_conversion::ConvertVersion(model, static_cast<int>(to));
  absl::flat_hash_map<std::string_view, int> producers;
  absl::flat_hash_map<std::string_view, const onnx::TensorProto*> initializers;
  for (int i = 0; i < converted.graph().node_size(); ++i) {
    for (const std::string& name : converted.graph().node(i).output()) producers[name] = i;
  }
  for (const onnx::TensorProto& tensor : converted.graph().initializer())
    initializers[tensor.name()] = &tensor;

  std::vector<onnx::GraphProto> results(graphs.size());
  int next_output = 0;
  for (size_t i = 0; i < graphs.size(); ++i) {
    const std::string prefix = absl::StrCat(i, ":");
    // Some adapters give a result a new name, so outputs go by their position.
    absl::flat_hash_map<std::string, std::string> outputs;
    std::vector<std::string> pending;
    for (const onnx::ValueInfoProto& output : graphs[i].output()) {
      outputs[pending.emplace_back(converted.graph().output(next_output++).name())] = output.name();
    }
    std::set<int> nodes;
    for (size_t next = 0; next < pending.size(); ++next) {
      const std::string name = pending[next];
      if (!name.empty() && producers.contains(name) && nodes.insert(producers[name]).second) {
        std::ranges::copy(converted.graph().node(producers[name]).input(),
                          std::back_inserter(pending));
      }
      if (const auto added = initializers.extract(name); added && !name.starts_with(prefix + "i"))
        *results[i].add_initializer() = *added.mapped();
    }
    for (const int node : nodes) *results[i].add_node() = converted.graph().node(node);
    RenameAll(results[i], [&](const std::string& name) {
      if (outputs.contains(name)) return outputs[name];
      return name.starts_with(prefix + "i") ? name.substr(prefix.size()) : "t" + name;
    });
  }
  return results;
}

absl::Status Reason(const std::exception& error) {
  // "file.h:12: function: Assertion `x` failed: REASON"
  std::string_view text = error.what();
  if (const size_t at = text.find("failed: "); at != text.npos) text.remove_prefix(at + 8);
  return Refused("ONNX's version converter says: ", OneLine(text));
}

}  // namespace

onnx::GraphProto Isolate(const Model& model, const Shapes& shapes, const Node& node) {
  onnx::GraphProto graph;
  graph.set_name("node");
  onnx::NodeProto& copy = *graph.add_node();
  copy.set_op_type(node.op_type());
  for (const onnx::AttributeProto& attribute : node.proto().attribute()) {
    if (!attribute.has_ref_attr_name()) *copy.add_attribute() = attribute;
  }
  const auto declare = [&](onnx::ValueInfoProto& info, const std::string& name,
                           const Value& value) {
    info.set_name(name);
    *info.mutable_type() = shapes[value].ToProto();
  };
  for (const Value* input : node.inputs()) {
    copy.add_input(input ? absl::StrCat("i", copy.input_size()) : "");
    if (input == nullptr) continue;
    const std::string& name = *copy.input().rbegin();
    // Axes and the like, which a lower opset takes as attributes.
    const bool is_setting = copy.input_size() > 1 && (model.IsFixed(*input) || input->producer());
    if (const std::optional<Tensor> tensor =
            is_setting ? shapes[*input].static_contents() : std::nullopt) {
      *graph.add_initializer() = tensor->ToProto(name);
    }
    declare(*graph.add_input(), name, *input);
  }
  for (const Value* output : node.outputs()) {
    copy.add_output(output ? absl::StrCat("o", copy.output_size()) : "");
    if (output) declare(*graph.add_output(), *copy.output().rbegin(), *output);
  }
  return graph;
}

std::vector<absl::StatusOr<onnx::GraphProto>> ConvertIsolated(
    std::span<const onnx::GraphProto> graphs, int64_t from, int64_t to) {
  std::vector<absl::StatusOr<onnx::GraphProto>> results;
  for (size_t first = 0; first < graphs.size(); first += kGraphsAtATime) {
    const auto some = graphs.subspan(first, std::min(kGraphsAtATime, graphs.size() - first));
    std::vector<onnx::GraphProto> prepared(some.begin(), some.end());
    absl::Status status;
    for (onnx::GraphProto& graph : prepared) {
      status.Update(CheckMeaning(graph, from, to));
      status.Update(PrepareSoftmax(graph, from, to));
    }
    try {
      if (status.ok()) prepared = ConvertTogether(prepared, from, to);
    } catch (const std::exception& error) {
      status = Reason(error);
    }
    for (size_t i = 0; i < some.size(); ++i) {
      if (status.ok()) {
        const absl::Status mended = MendResize(some[i], prepared[i], from, to);
        mended.ok() ? results.emplace_back(std::move(prepared[i])) : results.emplace_back(mended);
      } else {
        // One at a time, to find out which it was.
        results.push_back(some.size() == 1 ? status
                                           : ConvertIsolated(some.subspan(i, 1), from, to)[0]);
      }
      if (!results.back().ok()) return results;
    }
  }
  return results;
}

}  // namespace onnxedit
