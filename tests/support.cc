#include "tests/support.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

namespace onnxedit {
namespace {

std::string Describe(const Value* value) {
  if (value == nullptr) return "-";
  std::multiset<std::string> facts;
  for (const Use use : value->uses()) {
    EXPECT_EQ(use.node->input(use.slot), value);
    facts.insert(absl::StrCat(use.node->Describe(), use.slot));
  }
  for (const Port* port : value->ports())
    facts.insert(absl::StrCat(port->graph().path(), static_cast<int>(port->role())));
  return absl::StrCat(value->name(), " of ", value->graph().path(), " from ",
                      value->producer() ? value->producer()->Describe() : "",
                      value->is_input() ? " input" : "", value->has_data() ? " data " : " ",
                      absl::StrJoin(facts, ","));
}

std::vector<std::string> Dump(const Model& model) {
  std::vector<std::string> lines;
  for (const Graph* scope : model.scopes()) {
    for (const Value* value : ValuesOf(*scope)) {
      EXPECT_EQ(scope->Find(value->name()), value);
      lines.push_back(Describe(value));
    }
    for (const Value* output : scope->outputs()) lines.push_back(Describe(output));
    for (const Node* node : scope->nodes()) {
      lines.push_back(node->proto().SerializeAsString());
      for (const Value* input : node->inputs()) lines.push_back(Describe(input));
    }
  }
  return lines;
}

}  // namespace

std::string Ops(const Model& model) {
  std::vector<std::string> ops;
  for (const Node* node : model.nodes()) ops.push_back(node->op_type());
  return absl::StrJoin(ops, " ");
}

std::string TypeOf(const Model& model, std::string_view name) {
  return InferShapes(model)[Named(model, name)].ToString();
}

std::vector<float> Evaluate(const Model& model, const std::vector<float>& x) {
  const NamedTensors outputs =
      Session::Create(model).value().Run({{"x", Tensor::Vector(x)}}).value();
  return outputs.front().second.ToVector<float>();
}

Folder::Folder() {
  std::string name = testing::TempDir() + "onnxedit-XXXXXX";
  path_ = mkdtemp(name.data());
}

Folder::~Folder() { std::filesystem::remove_all(path_); }

void ExpectIndexIsTrue(const Model& model) { EXPECT_EQ(Dump(model), Dump(model.Clone())); }

onnx::ModelProto AddWeights(int64_t size) {
  onnx::ModelProto proto = ToProto(FromText(absl::StrCat("g (float[", size, "] x) => (float[", size,
                                                         "] y) <float w = {0}> { y = Add(x, w) }")))
                               .value();
  std::vector<float> values(size);
  std::iota(values.begin(), values.end(), 0.0F);
  *proto.mutable_graph()->mutable_initializer(0) = Tensor::Vector(values).ToProto("w");
  return proto;
}

}  // namespace onnxedit
