#include "onnxedit/runtime/probes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shapes.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

constexpr const char* kDomain = "onnxedit.probes";
constexpr const char* kOp = "Probe";
constexpr const char* kIndexAttribute = "index";

// The largest relative error that jitter adds: 4 to 8 units in the last place for the types in
// which long sums are taken, and half a unit to one for the 16-bit ones, whose sums are taken in
// float32.
double JitterOf(ElementType type) {
  switch (type) {
    case Proto::DOUBLE:
      return 0x1p-50;
    case Proto::FLOAT:
      return 0x1p-21;
    case Proto::FLOAT16:
      return 0x1p-10;
    case Proto::BFLOAT16:
      return 0x1p-7;
    default:
      return 0;
  }
}

bool HasFewDigits(double value) {
  constexpr uint64_t kAllButTwelveBits = (uint64_t{1} << 40) - 1;
  return (std::bit_cast<uint64_t>(value) & kAllButTwelveBits) == 0;
}

// `offset` is added to each magnitude, for a result that was computed as a sum with that number.
void Jitter(ElementType type, char* data, int64_t count, double least_error, double offset,
            uint64_t seed) {
  const double error = std::max(JitterOf(type), least_error);
  const bool is_short = BitsOf(type) < 32;
  uint64_t state = (seed + 1) * 0x9E3779B97F4A7C15;
  const auto moved = [&](double value) {
    // Knuth's linear congruential generator; the high bits make a number from -1 to 1.
    state = (state * 6364136223846793005) + 1442695040888963407;
    const double share = static_cast<double>(static_cast<int64_t>(state)) * 0x1p-63;
    const bool is_whole = std::abs(value) < 0x1p16 && value == static_cast<int32_t>(value);
    if (!std::isfinite(value) || (offset == 0 && (is_whole || (!is_short && HasFewDigits(value)))))
      return value;
    const double step = share * ((error * std::abs(value)) + (JitterOf(Proto::FLOAT) * offset));
    return std::copysign(value + step, value);
  };
  if (type == Proto::FLOAT) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    for (float& value : std::span(reinterpret_cast<float*>(data), count))
      value = static_cast<float>(std::abs(value) < kLargest / 2 ? moved(value) : value);
    return;
  }
  // A value that would overflow stays as it is.
  for (int64_t i = 0; i < count; ++i)
    StoreNumber(type, moved(static_cast<double>(LoadNumber(type, data, i))), data, i).IgnoreError();
}

// An op that picks among its inputs, as Max does, must stay exact: x == ReduceMax(x) is common.
bool Rounds(const Node& node) {
  const OpFacts& op = FactsOf(node);
  return op.is_pure() && !op.inputs.empty() && HoldsValues(op.role(0)) &&
         op.range != ValueRange::kKeeps && !op.Has(kSteps) && !op.Has(kIdempotent) &&
         !op.Has(kInvolution);
}

const Node* NodeFor(const onnx::NodeProto& proto, const Graph& scope) {
  for (const std::string& name : proto.output()) {
    if (const Value* value = name.empty() ? nullptr : scope.Find(name)) return value->producer();
  }
  return nullptr;
}

}  // namespace

Tensor Jittered(const Tensor& tensor, double least_error, uint64_t seed) {
  if (JitterOf(tensor.type()) == 0) return tensor;
  std::string bytes(tensor.bytes());
  Jitter(tensor.type(), bytes.data(), tensor.size(), least_error, 0, seed);
  return *Tensor::FromBytes(tensor.type(), tensor.dims(), std::move(bytes));
}

Probes::Probes(const Model& model, onnx::ModelProto& proto, std::optional<double> jitter)
    : OrtCustomOp{}, jitter_(jitter) {
  const auto import = [](auto& importer) {
    onnx::OperatorSetIdProto& opset = *importer.add_opset_import();
    opset.set_domain(kDomain);
    opset.set_version(1);
  };
  Insert(model, model.graph(), *proto.mutable_graph()->mutable_node());
  const std::vector<const Graph*> functions = model.functions();
  const std::vector<const Graph*> called = model.CalledFunctions();
  for (int i = 0; std::ssize(functions) == proto.functions_size() && i < proto.functions_size();
       ++i) {
    if (std::ranges::count(called, functions[i]) == 0) continue;
    const size_t before = probes_.size();
    Insert(model, *functions[i], *proto.mutable_functions(i)->mutable_node());
    if (probes_.size() > before) import(*proto.mutable_functions(i));
  }
  if (!empty()) import(proto);
}

void Probes::Insert(const Model& model, const Graph& scope, Nodes& nodes) {
  Nodes old;
  old.Swap(&nodes);
  if (scope.owner() && (scope.owner()->Is("If") || scope.owner()->Is("Loop"))) {
    const std::string input = FreshName();
    nodes.Add(ConstantNode(input, Tensor::Scalar(0.0F).ToProto()));
    nodes.Add(NewProbe(Probe::Kind::kVisit, scope, input, FreshName()));
  }
  for (onnx::NodeProto& proto : old) {
    const Node* node = NodeFor(proto, scope);
    if (node && (node->Is("Div") || node->Is("Mod")) && node->input(1) &&
        !model.IsFixed(*node->input(1))) {
      const Shapes shapes = InferShapes(model);
      const ValueShape& divisor = shapes[*node->input(1)];
      if (IsInteger(divisor.element_type) && !divisor.static_contents()) {
        const std::string checked = FreshName();
        nodes.Add(NewProbe(Probe::Kind::kDivisor, scope, proto.input(1), checked));
        proto.set_input(1, checked);
      }
    }
    onnx::NodeProto& added = *nodes.Add();
    added.Swap(&proto);
    if (node == nullptr) continue;
    for (onnx::AttributeProto& attribute : *added.mutable_attribute()) {
      const auto inner =
          std::ranges::find(node->subgraphs(), attribute.name(), &Graph::attribute_name);
      if (attribute.has_g() && inner != node->subgraphs().end())
        Insert(model, **inner, *attribute.mutable_g()->mutable_node());
    }
    if (!jitter_ || !Rounds(*node)) continue;
    const Shapes shapes = InferShapes(model);
    for (int slot = 0; slot < added.output_size(); ++slot) {
      const Value* output = node->output(slot);
      // Arithmetic on sizes is left exact.
      if (!output || JitterOf(shapes[*output].element_type) == 0 || shapes[*output].contents)
        continue;
      added.set_output(slot, FreshName());
      // The runtime computes Sigmoid as 0.5 plus a ratio, so near 0 its error is absolute.
      nodes.Add(
          NewProbe(node->Is("Sigmoid") ? Probe::Kind::kJitterAroundHalf : Probe::Kind::kJitter,
                   scope, added.output(slot), output->name()));
    }
  }
}

std::string Probes::FreshName() { return absl::StrCat(kDomain, "/", names_++); }

onnx::NodeProto Probes::NewProbe(Probe::Kind kind, const Graph& scope, const std::string& input,
                                 const std::string& output) {
  onnx::NodeProto node;
  node.set_domain(kDomain);
  node.set_op_type(kOp);
  node.add_input(input);
  node.add_output(output);
  *node.add_attribute() = IntAttribute(kIndexAttribute, std::ssize(probes_));
  probes_.push_back({this, kind, &scope});
  return node;
}

absl::Status Probes::Register(const Runtime& runtime, OrtSessionOptions* options) {
  runtime_ = &runtime;
  version = 16;  // The first in which a kernel can return an error.
  GetName = [](const OrtCustomOp*) { return kOp; };
  GetExecutionProviderType = [](const OrtCustomOp*) { return "CPUExecutionProvider"; };
  // One input of any type, and one output of that type.
  GetInputTypeCount = GetOutputTypeCount = [](const OrtCustomOp*) -> size_t { return 1; };
  GetInputType = GetOutputType = [](const OrtCustomOp*, size_t) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  };
  GetInputCharacteristic =
      GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  GetVariadicInputMinArity = GetVariadicOutputMinArity = GetVariadicInputHomogeneity =
      GetVariadicOutputHomogeneity = [](const OrtCustomOp*) { return 1; };
  CreateKernelV2 = [](const OrtCustomOp* op, const OrtApi* api, const OrtKernelInfo* info,
                      void** kernel) {
    auto& probes = const_cast<Probes*>(static_cast<const Probes*>(op))->probes_;
    int64_t index = 0;
    if (OrtStatus* error = api->KernelInfoGetAttribute_int64(info, kIndexAttribute, &index))
      return error;
    if (index < 0 || index >= std::ssize(probes))
      return api->CreateStatus(ORT_INVALID_GRAPH, "there is no such probe");
    *kernel = &probes[index];
    return static_cast<OrtStatus*>(nullptr);
  };
  KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
    Probe& probe = *static_cast<Probe*>(kernel);
    const absl::Status status = probe.owner->Compute(probe, context);
    return status.ok() ? nullptr
                       : probe.owner->runtime_->api->CreateStatus(
                             ORT_FAIL, std::string(status.message()).c_str());
  };
  KernelDestroy = [](void*) {};

  const OrtApi& api = *runtime.api;
  OrtCustomOpDomain* domain = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.CreateCustomOpDomain(kDomain, &domain)));
  domain_.reset(domain, api.ReleaseCustomOpDomain);
  ABSL_RETURN_IF_ERROR(runtime.Check(api.CustomOpDomain_Add(domain, this)));
  return runtime.Check(api.AddCustomOpDomain(options, domain));
}

absl::Status Probes::Compute(Probe& probe, OrtKernelContext* context) {
  const OrtApi& api = *runtime_->api;
  const OrtValue* input = nullptr;
  ABSL_RETURN_IF_ERROR(runtime_->Check(api.KernelContext_GetInput(context, 0, &input)));
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor,
                        runtime_->ToTensor({const_cast<OrtValue*>(input), [](OrtValue*) {}}));
  OrtValue* output = nullptr;
  ABSL_RETURN_IF_ERROR(runtime_->Check(api.KernelContext_GetOutput(context, 0, tensor.dims().data(),
                                                                   tensor.dims().size(), &output)));
  void* data = nullptr;
  ABSL_RETURN_IF_ERROR(runtime_->Check(api.GetTensorMutableData(output, &data)));
  tensor.bytes().copy(static_cast<char*>(data), tensor.bytes().size());
  if (probe.kind == Probe::Kind::kVisit) {
    return ++probe.visits > most_visits_ ? Refused("a loop does not end") : absl::OkStatus();
  }
  if (probe.kind == Probe::Kind::kDivisor) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (tensor.At(i) == 0) return Refused("an integer is divided by zero");
    }
    return absl::OkStatus();
  }
  // Times the jitter of float32, this is the last place of a number near 0.5.
  const double offset = probe.kind == Probe::Kind::kJitterAroundHalf ? 0.125 : 0;
  Jitter(tensor.type(), static_cast<char*>(data), tensor.size(), jitter_.value_or(0), offset,
         seed_++);
  return absl::OkStatus();
}

void Probes::StartRun(uint64_t seed, int64_t most_visits) {
  seed_ = seed;
  most_visits_ = most_visits;
  for (Probe& probe : probes_) probe.visits = 0;
}

std::vector<std::pair<const Graph*, int64_t>> Probes::Visits() const {
  std::vector<std::pair<const Graph*, int64_t>> visits;
  for (const Probe& probe : probes_) {
    if (probe.kind == Probe::Kind::kVisit) visits.emplace_back(probe.scope, probe.visits);
  }
  return visits;
}

}  // namespace onnxedit
