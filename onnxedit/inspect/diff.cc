#include "onnxedit/diff.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/constants.h"
#include "onnxedit/info.h"
#include "onnxedit/inspect/match.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/select.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Facts = std::map<std::pair<std::string, std::string>, std::string>;  // By kind and name.

Facts HeaderOf(const Model& model) {
  const onnx::ModelProto& proto = model.structure();
  Facts facts = {{{"model", "ir_version"}, absl::StrCat(proto.ir_version())},
                 {{"model", "producer"},
                  Quote(absl::StrCat(proto.producer_name(), " ", proto.producer_version()))},
                 {{"model", "domain"}, Quote(proto.domain())},
                 {{"model", "model_version"}, absl::StrCat(proto.model_version())},
                 {{"model", "doc_string"}, Quote(proto.doc_string())}};
  for (const auto& import : proto.opset_import()) {
    facts[{"opset", DomainName(import.domain())}] = absl::StrCat(import.version());
  }
  for (const auto& entry : proto.metadata_props())
    facts[{"metadata", entry.key()}] = Quote(entry.value());
  for (const Graph* function : model.functions()) {
    std::string& text = facts[{"function", function->path()}] =
        absl::StrCat(function->inputs().size(), " in, ", function->outputs().size(), " out");
    for (const auto& attribute : function->function()->attribute_proto()) {
      absl::StrAppend(&text, " ", Escape(attribute.name()), "=", FormatAttribute(model, attribute));
    }
  }
  for (const auto& [role, kind] :
       {std::pair(Port::Role::kInput, "input"), std::pair(Port::Role::kOutput, "output")}) {
    for (const Port* port : model.graph().ports(role)) {
      if (role == Port::Role::kInput && model.IsFixed(port->listed())) continue;
      facts[{kind, port->listed().name()}] = FormatType(port->proto().type());
    }
  }
  return facts;
}

class Differ {
 public:
  Differ(const Model& a, const Model& b, const Progress& progress)
      : a_(a),
        b_(b),
        progress_(progress),
        matching_(Match(a, b)),
        total_bytes_(Summarize(a).weight_bytes) {}

  absl::StatusOr<ModelDiff> Run() {
    CompareFacts(HeaderOf(a_), HeaderOf(b_));
    CompareOrder("inputs", NamesOf(a_.required_inputs()), NamesOf(b_.required_inputs()));
    CompareOrder("outputs", NamesOf(a_.graph().outputs()), NamesOf(b_.graph().outputs()));
    for (const auto& [ours, theirs] : matching_.nodes) {
      if (ours && theirs) {
        ABSL_RETURN_IF_ERROR(CompareNodes(*ours, *theirs));
      } else {
        const Node& node = ours ? *ours : *theirs;
        Add("node", node.name(), ours ? QualifiedOp(node) : "", ours ? "" : QualifiedOp(node));
      }
    }
    for (const auto& [ours, theirs] : matching_.scopes)
      ABSL_RETURN_IF_ERROR(CompareOutputs(*ours, *theirs));
    ABSL_RETURN_IF_ERROR(CompareLeftovers());
    return std::move(diff_);
  }

 private:
  void Add(std::string kind, std::string name, std::string before, std::string after) {
    diff_.entries.push_back(
        {std::move(kind), std::move(name), std::move(before), std::move(after)});
  }

  void CompareFacts(Facts before, Facts after) {
    for (const auto& entry : after) before.try_emplace(entry.first);
    for (const auto& [key, old] : before) {
      if (old != after[key]) Add(key.first, key.second, old, after[key]);
    }
  }

  void CompareOrder(std::string_view what, const std::vector<std::string>& before,
                    const std::vector<std::string>& after) {
    const auto sorted = [](std::vector<std::string> names) {
      std::ranges::sort(names);
      return names;
    };
    if (before != after && sorted(before) == sorted(after))
      Add("model", absl::StrCat("order of ", what), QuoteList(before), QuoteList(after));
  }

  bool SameAttribute(const onnx::AttributeProto& ours, const onnx::AttributeProto& theirs) const {
    if (ours.has_g() && theirs.has_g()) return true;  // Compared as scopes.
    if (ours.has_t() && theirs.has_t()) {
      const absl::StatusOr<Tensor> tensor = a_.Read(ours.t());
      return tensor.ok() && tensor == b_.Read(theirs.t());
    }
    return ours.SerializeAsString() == theirs.SerializeAsString();
  }

  absl::Status CompareNodes(const Node& ours, const Node& theirs) {
    diff_.renamed += ours.name() != theirs.name() ||
                             !std::ranges::equal(ours.proto().output(), theirs.proto().output())
                         ? 1
                         : 0;
    for (const onnx::AttributeProto& attribute : ours.proto().attribute()) {
      const onnx::AttributeProto* other = theirs.attribute(attribute.name());
      if (other && SameAttribute(attribute, *other)) continue;
      Add("attribute", absl::StrCat(ours.name(), " ", attribute.name()),
          FormatAttribute(a_, attribute), other ? FormatAttribute(b_, *other) : "");
    }
    for (const onnx::AttributeProto& attribute : theirs.proto().attribute()) {
      if (!ours.attribute(attribute.name()))
        Add("attribute", absl::StrCat(ours.name(), " ", attribute.name()), "",
            FormatAttribute(b_, attribute));
    }
    if (ours.outputs().size() != theirs.outputs().size()) {
      Add("node", ours.name(), Count(std::ssize(ours.outputs()), "output"),
          Count(std::ssize(theirs.outputs()), "output"));
    }
    for (size_t slot = 0; slot < std::max(ours.inputs().size(), theirs.inputs().size()); ++slot) {
      ABSL_RETURN_IF_ERROR(CompareSources(absl::StrCat(ours.name(), " input ", slot),
                                          ours.input(slot), theirs.input(slot)));
    }
    return absl::OkStatus();
  }

  absl::Status CompareOutputs(const Graph& ours, const Graph& theirs) {
    const std::vector<const Value*> left = ours.outputs();
    const std::vector<const Value*> right = theirs.outputs();
    for (size_t i = 0; i < std::max(left.size(), right.size()); ++i) {
      const Value* before = i < left.size() ? left[i] : nullptr;
      const Value* after = i < right.size() ? right[i] : nullptr;
      if (ours.is_main()) {
        after = before ? theirs.Find(before->name()) : nullptr;
        if (after == nullptr || !after->is_output()) continue;
      }
      const std::string place =
          ours.is_main() ? "output " + before->name() : absl::StrCat(ours.path(), " output ", i);
      ABSL_RETURN_IF_ERROR(CompareSources(place, before, after));
    }
    return absl::OkStatus();
  }

  absl::Status CompareSources(const std::string& place, const Value* ours, const Value* theirs) {
    if (ours && theirs && ours->has_data() && theirs->has_data())
      return CompareWeights(*ours, *theirs);
    if (ours && theirs && !ours->is_defined() && !theirs->is_defined()) return absl::OkStatus();
    if (ours ? theirs && matching_.Of(*ours) == theirs : !theirs) return absl::OkStatus();
    const auto describe = [](const Value* value) {
      if (value == nullptr) return std::string();
      return value->producer()
                 ? absl::StrCat(Quote(value->name()), " of ", Escape(value->producer()->op_type()))
                 : Quote(value->name());
    };
    Add("connection", place, describe(ours), describe(theirs));
    return absl::OkStatus();
  }

  absl::Status CompareLeftovers() {
    const auto described = [](const Model& model, const Value& constant) {
      const TensorHeader header = model.HeaderOf(constant);
      return FormatTensorType(header.type, header.dims);
    };
    for (const Value* ours :
         ListConstants(a_, [&](const Value& value) { return !compared_.contains(&value); })) {
      const Value* theirs = ours->graph().is_main() ? b_.graph().Find(ours->name()) : nullptr;
      if (theirs && theirs->has_data() && !compared_.contains(theirs)) {
        ABSL_RETURN_IF_ERROR(CompareWeights(*ours, *theirs));
      } else if (ours->graph().is_main() && (!ours->producer() || !ours->is_unused())) {
        Add("weight", ours->name(), described(a_, *ours), "");
      }
    }
    for (const Value* theirs :
         ListConstants(b_, [&](const Value& value) { return !compared_.contains(&value); })) {
      if (theirs->graph().is_main() && (!theirs->producer() || !theirs->is_unused()))
        Add("weight", theirs->name(), "", described(b_, *theirs));
    }
    return absl::OkStatus();
  }

  absl::Status CompareWeights(const Value& ours, const Value& theirs) {
    if (!pairs_.emplace(&ours, &theirs).second) return absl::OkStatus();
    compared_.insert({&ours, &theirs});
    const TensorHeader left = a_.HeaderOf(ours);
    const TensorHeader right = b_.HeaderOf(theirs);
    const std::string scope = ours.graph().is_main() ? "" : " in " + ours.graph().path();
    ModelDiff::Entry entry{"weight", ours.name() + scope, FormatTensorType(left.type, left.dims),
                           FormatTensorType(right.type, right.dims)};
    const int64_t count = ElementCount(left.dims).value_or(0);
    if (left.dims == right.dims) {
      ABSL_ASSIGN_OR_RETURN(entry.values, MeasureWeights(ours, left, theirs, right));
      if (entry.values->unequal == 0 && left.type == right.type) return absl::OkStatus();
    }
    if (count <= 8 && ElementCount(right.dims) <= 8) {
      absl::StrAppend(&entry.before, " ", a_.Read(ours).value_or(Tensor()).ToString());
      absl::StrAppend(&entry.after, " ", b_.Read(theirs).value_or(Tensor()).ToString());
    }
    diff_.entries.push_back(std::move(entry));
    return absl::OkStatus();
  }

  absl::StatusOr<Difference> MeasureWeights(const Value& ours, const TensorHeader& left,
                                            const Value& theirs, const TensorHeader& right) {
    constexpr int64_t kPiece = 1 << 15;
    constexpr Tolerance kExact{0.0, 0.0};
    if (BitsOf(left.type) == 0 || BitsOf(right.type) == 0) {
      ABSL_ASSIGN_OR_RETURN(const Tensor before, a_.Read(ours));
      ABSL_ASSIGN_OR_RETURN(const Tensor after, b_.Read(theirs));
      return Measure(after, before, kExact);
    }
    ABSL_ASSIGN_OR_RETURN(const Blob before, BytesOf(a_, ours));
    ABSL_ASSIGN_OR_RETURN(const Blob after, BytesOf(b_, theirs));
    const int64_t count = ElementCount(left.dims).value_or(0);
    Difference total;
    for (int64_t first = 0; first < count; first += kPiece) {
      const int64_t size = std::min(kPiece, count - first);
      const auto read = [&](const Blob& blob, ElementType type,
                            std::string& buffer) -> absl::StatusOr<Tensor> {
        buffer.resize(((size * BitsOf(type)) + 7) / 8);
        ABSL_RETURN_IF_ERROR(
            blob.Slice(first * BitsOf(type) / 8, buffer.size()).CopyTo(buffer.data()));
        return Tensor::Borrow(type, {size}, buffer, nullptr);
      };
      ABSL_ASSIGN_OR_RETURN(const Tensor x, read(before, left.type, buffers_[0]));
      ABSL_ASSIGN_OR_RETURN(const Tensor y, read(after, right.type, buffers_[1]));
      done_bytes_ += x.bytes().size();
      ABSL_RETURN_IF_ERROR(GoOn(progress_, done_bytes_, total_bytes_));
      if (x == y) continue;
      Difference piece = Measure(y, x, kExact);
      // Zeros of either sign, and NaNs, are equal as numbers though their bits differ.
      if (piece.unequal == 0 && x.type() == y.type()) piece.unequal = 1;
      if (piece.mismatch.empty() || piece.unequal > 0) {
        piece.mismatch.clear();
        piece.max_absolute_at = PositionOf(first + piece.max_absolute_at[0], left.dims);
        piece.max_relative_at = PositionOf(first + piece.max_relative_at[0], left.dims);
        total.Merge(piece);
      }
    }
    total.elements = count;
    return total;
  }

  const Model& a_;
  const Model& b_;
  const Progress& progress_;
  const Matching matching_;
  ModelDiff diff_;
  absl::flat_hash_set<std::pair<const Value*, const Value*>> pairs_;
  absl::flat_hash_set<const Value*> compared_;
  std::array<std::string, 2> buffers_;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_;
};

}  // namespace

absl::StatusOr<ModelDiff> Diff(const Model& a, const Model& b, const Progress& progress) {
  return Differ(a, b, progress).Run();
}

}  // namespace onnxedit
