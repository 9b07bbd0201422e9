#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/dims.h"
#include "onnxedit/edit/batch_axis.h"
#include "onnxedit/edit/inline_if.h"
#include "onnxedit/edit/repair/steps.h"
#include "onnxedit/model/index.h"
#include "onnxedit/select.h"
#include "onnxedit/shape/decoder.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/known_opsets.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;
using Role = Port::Role;

constexpr int64_t kLargestDim = int64_t{1} << 40;

void Write(const DimSpec& spec, Dimension& dim) {
  spec.symbol.empty() ? dim.set_dim_value(spec.number) : dim.set_dim_param(spec.symbol);
}

std::string Spelled(const DimSpec& spec) {
  return spec.symbol.empty() ? absl::StrCat(spec.number) : Escape(spec.symbol);
}

absl::Status CheckRange(const DimSpec& spec) {
  if (spec.number >= -1 && spec.number <= kLargestDim) return absl::OkStatus();
  return Invalid(spec.number, " cannot be a dim; give a size from 0 to 2^40, a symbol, -1 or _");
}

onnx::TypeProto DeclaredType(const Value& value) {
  return value.declared_type() ? *value.declared_type() : onnx::TypeProto();
}

class DimsSetter {
 public:
  DimsSetter(Model& model, Transaction& edit, const SetDimsOptions& options)
      : edit_(edit), model_(model), options_(options), before_(CurrentInference(model_)) {
    for (const Graph* scope : model_.scopes()) {
      if (scope->root().function()) continue;  // Its symbols are its own.
      for (const Role role : {Role::kInput, Role::kOutput, Role::kRecord}) {
        for (const Port* port : scope->ports(role)) {
          ports_.push_back(port);
          onnx::TypeProto type = port->proto().type();
          ForEachDim(type, [&](const Dimension& dim) {
            if (IsSymbolName(dim.dim_param())) symbols_.insert(dim.dim_param());
          });
        }
      }
    }
  }

  absl::Status Run(const NamedDims& dims) {
    std::vector<onnx::TypeProto> outputs_before;
    for (const Value* output : model_.graph().outputs())
      outputs_before.push_back(DeclaredType(*output));
    ABSL_RETURN_IF_ERROR(FreeMask());
    ABSL_RETURN_IF_ERROR(TakeNamed(dims));
    ABSL_RETURN_IF_ERROR(TakeBatch());
    ABSL_RETURN_IF_ERROR(TakeSymbols());
    ABSL_ASSIGN_OR_RETURN(const InputTypes types, NewInputTypes());
    if (options_.keep_targets) {
      ABSL_RETURN_IF_ERROR(DeclareInputs(edit_, types));
      SubstituteInside();
    } else {
      ABSL_RETURN_IF_ERROR(
          ChangeInputs(model_, edit_, types, change_, [&] { SubstituteInside(); }));
    }
    ABSL_RETURN_IF_ERROR(RemoveDeadEnds());
    ABSL_RETURN_IF_ERROR(LetBranchesDiffer());
    edit_.RefreshShapes({.all = true});
    const std::shared_ptr<const InferenceResult> now = CurrentInference(model_);
    ABSL_RETURN_IF_ERROR(WriteOutputs(*now));
    NoteTrusted(outputs_before, *now);
    return absl::OkStatus();
  }

 private:
  DimSpec Fresh(const std::string& stem) {
    std::string name = stem;
    for (int n = 2; !symbols_.insert(name).second; ++n) name = absl::StrCat(stem, "_", n);
    return name;
  }

  absl::Status FreeMask() {
    const Value* mask = MisdeclaredMask(model_);
    if (mask == nullptr) return absl::OkStatus();
    onnx::TypeProto type = DeclaredType(*mask);
    Write(Fresh("total_sequence_length"),
          *type.mutable_tensor_type()->mutable_shape()->mutable_dim()->rbegin());
    edit_.Note(Quote(mask->name()) +
               " covers the cache too, so its length no longer shares the tokens' symbol");
    return edit_.Declare(*mask, type);
  }

  absl::Status Give(const Value& value, std::vector<DimSpec> dims) {
    const onnx::TypeProto type = DeclaredType(value);
    const std::string subject = absl::StrCat(Quote(value.name()), " is ", FormatType(type));
    if (!type.has_tensor_type() && type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      return Refused(subject, ", which is not a tensor and has no dims");
    }
    const onnx::TensorShapeProto& shape = type.tensor_type().shape();
    if (type.tensor_type().has_shape() && shape.dim_size() != std::ssize(dims)) {
      return Invalid(
          subject, ", so it takes ", Count(shape.dim_size(), "dim"), ", not ", dims.size(),
          dims.size() == 1 ? "; separate them with commas" : "; write _ for one to keep");
    }
    const Dims stored = model_.HeaderOf(value).dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      DimSpec& dim = dims[axis];
      ABSL_RETURN_IF_ERROR(CheckRange(dim));
      if (dim.number == -1) dim = Fresh(absl::StrCat(value.name(), "_", axis));
      if (value.has_data() && !dim.keeps() && (axis >= stored.size() || dim != stored[axis]) &&
          (dim.symbol.empty() || model_.IsFixed(value))) {
        return Refused(subject, " and has stored values of that shape; set-tensor replaces them");
      }
    }
    const auto [entry, is_new] = given_.try_emplace(&value, dims);
    if (is_new) order_.push_back(&value);
    if (entry->second != dims)
      return Invalid(Quote(value.name()), " is given two different shapes");
    return absl::OkStatus();
  }

  absl::Status TakeNamed(const NamedDims& named) {
    std::vector<const Value*> interface = model_.graph().inputs();
    std::ranges::copy(model_.graph().outputs(), std::back_inserter(interface));
    std::vector<const Value*> settable = interface;
    std::erase_if(settable, [](const Value* value) { return value->has_data(); });
    for (const auto& [pattern, dims] : named) {
      std::vector<const Value*> values = {model_.graph().Find(pattern)};
      if (!values[0]) {
        if (symbols_.contains(pattern)) {
          return NotFound(Quote(pattern), " is a symbol, not an input; give it as --symbol ",
                          Escape(pattern), "=SIZE");
        }
        // A glob that matches inputs means those alone.
        const auto inputs = SelectAmong(model_.required_inputs(), {&pattern, 1}, "input");
        ABSL_ASSIGN_OR_RETURN(
            values, inputs.ok() ? inputs : SelectAmong(settable, {&pattern, 1}, "input or output"));
      } else if (!values[0]->is_input() && !values[0]->is_output()) {
        return Refused(Quote(pattern),
                       " is not an input or output; its shape follows from those of ",
                       QuoteList(NamesOf(model_.required_inputs())));
      }
      for (const Value* value : values) ABSL_RETURN_IF_ERROR(Give(*value, dims));
    }
    return absl::OkStatus();
  }

  absl::Status TakeBatch() {
    const std::vector<BatchAxis> axes = FindBatchAxes(model_, Shapes(before_));
    const bool has_batch = options_.batch || IsSurelyBatch(axes, Shapes(before_));
    for (const BatchAxis& entry : axes) {
      if (entry.axis && has_batch) change_.batch_axes.emplace_back(entry.input, *entry.axis);
    }
    if (!options_.batch) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(CheckRange(*options_.batch));
    if (change_.batch_axes.empty())
      return Refused("no input carries a batch; give the dims by name");
    if (*options_.batch == 0)
      return Invalid("a batch of 0 holds nothing; -1 or a name makes it dynamic");
    const DimSpec batch = options_.batch->number == -1 ? Fresh("batch") : *options_.batch;
    for (const auto& [input, axis, why_not] : axes) {
      const std::string name = Quote(input->name());
      if (!axis) {
        if (!given_.contains(input))
          edit_.Note(absl::StrCat("input ", name, " gets no batch: ", why_not));
        continue;
      }
      if (*axis != 0) edit_.Note(absl::StrCat("input ", name, " has its batch on axis ", *axis));
      const Shape& old = *(*before_)[*input].dims;
      const auto [entry, is_new] = given_.try_emplace(input, old.size(), "_");
      if (is_new) order_.push_back(input);
      if (entry->second[*axis].keeps()) entry->second[*axis] = batch;
      // The batch is renamed everywhere, as it would be given a number everywhere.
      if (old[*axis].origin() == Dim::Origin::kNamed && old[*axis].symbol() && !batch.keeps()) {
        everywhere_.insert_or_assign(*old[*axis].symbol(), batch);
      }
    }
    return absl::OkStatus();
  }

  absl::Status TakeSymbols() {
    for (const Value* value : order_) {
      const onnx::TypeProto type = DeclaredType(*value);
      for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
        const std::string& old = type.tensor_type().shape().dim(axis).dim_param();
        const DimSpec& dim = given_.at(value)[axis];
        if (IsSymbolName(old) && dim.symbol.empty()) numbers_[old].insert(dim.number);
      }
    }
    for (const auto& [symbol, number] : options_.symbols) {
      if (number < 0) return Invalid("symbol ", Quote(symbol), " needs a size of 0 or more");
      ABSL_RETURN_IF_ERROR(CheckRange(number));
      if (!symbols_.contains(symbol)) {
        const std::vector<std::string> all(symbols_.begin(), symbols_.end());
        const std::string hint = Suggest(symbol, all);
        return NotFound("the model has no symbol ", Quote(symbol), ".",
                        hint.empty() && !all.empty() ? " It has " + QuoteList(all) + "." : hint);
      }
      if (everywhere_.try_emplace(symbol, number).first->second != number) {
        return Invalid("symbol ", Quote(symbol), " is given two different sizes");
      }
    }
    for (const auto& [symbol, numbers] : numbers_) {
      if (numbers.size() == 1) everywhere_.try_emplace(symbol, *numbers.begin());
    }
    return absl::OkStatus();
  }

  // Also works out names that spell a formula of other symbols, such as "past + sequence".
  void Substitute(Dimension& dim, const std::map<std::string, DimSpec>& values) const {
    if (!dim.has_dim_param()) return;
    if (const auto found = values.find(dim.dim_param()); found != values.end())
      return Write(found->second, dim);
    bool affected = false;
    const Dim result = ParseDimFormula(dim.dim_param(), [&](std::string_view word) {
      const std::string name(word);
      const auto found = values.find(name);
      if (found == values.end()) return symbols_.contains(name) ? Dim::Symbol(name) : Dim();
      affected = true;
      return found->second.symbol.empty() ? Dim(found->second.number)
                                          : Dim::Symbol(found->second.symbol);
    });
    const int64_t number = result.constant().value_or(0);
    if (!affected || !result.is_known() || number < 0) return;
    Write(result.is_constant() ? DimSpec(number) : DimSpec(result.ToString()), dim);
  }

  absl::StatusOr<InputTypes> NewInputTypes() {
    InputTypes types;
    for (const Port* port : model_.graph().ports(Role::kInput)) {
      const Value& input = port->listed();
      const auto given = given_.find(&input);
      onnx::TypeProto type = port->proto().type();
      if (given != given_.end()) {
        onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
        while (shape.dim_size() < std::ssize(given->second)) shape.add_dim();
      }
      size_t axis = 0;
      absl::Status status;
      ForEachDim(type, [&](Dimension& dim) {
        const Dimension old = dim;
        if (given != given_.end() && !given->second[axis].keeps()) {
          Write(given->second[axis], dim);
        } else if (numbers_.contains(dim.dim_param()) && !everywhere_.contains(dim.dim_param())) {
          status = Invalid("symbol ", Quote(dim.dim_param()),
                           " is given different sizes; say which ", Quote(input.name()), " takes");
        } else {
          Substitute(dim, everywhere_);
        }
        NoteChange(input, axis++, old, dim);
      });
      ABSL_RETURN_IF_ERROR(status);
      types.emplace_back(&input, std::move(type));
    }
    return types;
  }

  void NoteChange(const Value& input, size_t axis, const Dimension& old, const Dimension& now) {
    if (old.has_dim_value() && old.dim_value() >= 0) return;
    const bool named = IsSymbolName(old.dim_param());
    const Dim symbol = named ? Dim::Symbol(old.dim_param()) : UnnamedSymbol(input, axis);
    Dim value = IsSymbolName(now.dim_param()) ? Dim::Symbol(now.dim_param()) : symbol;
    if (now.has_dim_value() && now.dim_value() >= 0) value = now.dim_value();
    const auto [entry, is_new] = change_.symbols.try_emplace(symbol.ToString(), value);
    if (entry->second != value) entry->second = Dim();
    if (const auto given = given_.find(&input);
        value != symbol || (given != given_.end() && !given->second[axis].keeps())) {
      change_.mentioned.insert(symbol.ToString());
    }
  }

  // Inference rewrites what it can tell. This is for the rest, such as what follows an unknown op.
  void SubstituteInside() {
    std::map<std::string, DimSpec> values = everywhere_;
    for (const auto& [symbol, value] : change_.symbols) {
      if (value.symbol() && *value.symbol() != symbol)
        values.insert_or_assign(symbol, *value.symbol());
      if (!value.is_known()) values.erase(symbol);
    }
    for (const Port* port : ports_) {
      if (port->is_removed()) continue;
      if (port->listed().is_input() && port->listed().graph().is_main()) continue;
      onnx::TypeProto type = port->proto().type();
      bool changed = false;
      ForEachDim(type, [&](Dimension& dim) {
        const std::string old = dim.dim_param();
        const auto split = change_.symbols.find(old);
        if (split != change_.symbols.end() && !split->second.is_known()) dim.clear_value();
        Substitute(dim, values);
        changed |= dim.dim_param() != old;
      });
      if (changed) edit_.index().SetPortType(*port, std::move(type));
    }
  }

  // Runtimes and ONNX's checker infer both branches of an If, and refuse a model in which either
  // cannot take its shapes.
  absl::Status RemoveDeadEnds() {
    const std::shared_ptr<const InferenceResult> now = CurrentInference(model_);
    for (const Node* node : now->dead_ends) {
      const std::optional<Tensor> condition = (*now)[*node->input(0)].static_contents();
      if (node->is_removed() || !condition || std::ranges::count(before_->dead_ends, node) > 0)
        continue;
      const bool then = condition->At(0) != 0;
      edit_.Report({"node", node->name(), "If", then ? "its then_branch" : "its else_branch"});
      ABSL_RETURN_IF_ERROR(InlineIf(edit_, *node, then));
    }
    return absl::OkStatus();
  }

  // Before opset 11, ONNX Runtime refuses an If as soon as it finds that the branches' shapes
  // differ.
  absl::Status LetBranchesDiffer() {
    const std::shared_ptr<const InferenceResult> now = CurrentInference(model_);
    if (now->uneven_ifs.empty() || !before_->uneven_ifs.empty()) return absl::OkStatus();
    const std::string reason = absl::StrCat("the branches of ", now->uneven_ifs[0]->Describe(),
                                            " now differ in shape, which needs opset 11");
    edit_.Note(reason);
    return WithContext(reason,
                       ConvertOpset(model_, std::max<int64_t>(model_.opset(), 11)).status());
  }

  absl::Status WriteOutputs(const InferenceResult& now) {
    for (const Value* output : order_) {
      if (output->is_input()) continue;
      const std::vector<DimSpec>& dims = given_.at(output);
      const Facts& facts = now[*output];
      onnx::TypeProto type = DeclaredType(*output);
      onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
      while (shape.dim_size() < std::ssize(dims)) shape.add_dim();
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        const Dim real = facts.dims && axis < facts.dims->size() && !facts.believed
                             ? (*facts.dims)[axis]
                             : Dim();
        if (dims[axis].keeps()) continue;
        const bool contradicts = dims[axis].symbol.empty()
                                     ? real != dims[axis].number
                                     : real.is_constant() && InputHas(dims[axis], now);
        if ((contradicts && !real.is_opaque()) || shape.dim_size() != std::ssize(dims)) {
          return Refused("output ", Quote(output->name()), " is ", facts.ToString(),
                         " for these inputs, so axis ", axis, " cannot be ", Spelled(dims[axis]),
                         "; set the inputs, and the outputs follow");
        }
        Write(dims[axis], *shape.mutable_dim(static_cast<int>(axis)));
      }
      ABSL_RETURN_IF_ERROR(edit_.Declare(*output, type));
    }
    return absl::OkStatus();
  }

  // Sizes that depend on data, such as a number of detections, are declared as the user says.
  void NoteTrusted(std::span<const onnx::TypeProto> outputs_before,
                   const InferenceResult& inferred) {
    for (size_t i = 0; const Value* output : model_.graph().outputs()) {
      const Shape was = ValueShape::FromProto(outputs_before[i++]).dims.value_or(Shape());
      const Shape now = ValueShape::FromProto(DeclaredType(*output)).dims.value_or(Shape());
      const Shape real = inferred[*output].dims.value_or(Shape());
      for (size_t axis = 0; axis < std::min({was.size(), now.size(), real.size()}); ++axis) {
        if (!now[axis].is_constant() || now[axis] == was[axis] || !real[axis].is_opaque()) continue;
        edit_.Note(absl::StrCat("axis ", axis, " of output ", Quote(output->name()),
                                " cannot be inferred, so ", now[axis].ToString(),
                                " is taken on trust; --verify tests it"));
      }
    }
  }

  bool InputHas(const DimSpec& spec, const InferenceResult& now) const {
    return std::ranges::any_of(model_.required_inputs(), [&](const Value* input) {
      return std::ranges::count(now[*input].dims.value_or(Shape()), Dim::Symbol(spec.symbol)) > 0;
    });
  }

  Transaction& edit_;
  Model& model_;
  const SetDimsOptions& options_;
  const std::shared_ptr<const InferenceResult> before_;
  std::vector<const Port*> ports_;
  std::set<std::string> symbols_;
  absl::flat_hash_map<const Value*, std::vector<DimSpec>> given_;
  std::vector<const Value*> order_;
  std::map<std::string, std::set<int64_t>> numbers_;  // What each symbol was replaced by.
  std::map<std::string, DimSpec> everywhere_;
  DimsChange change_;
};

}  // namespace

absl::StatusOr<EditReport> SetDims(Model& model, const NamedDims& dims,
                                   const SetDimsOptions& options) {
  if (dims.empty() && options.symbols.empty() && !options.batch) {
    return Invalid("give the dims to set, such as input=1,3,224,224, or --batch or --symbol");
  }
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
  Transaction edit(model);
  edit.RefreshShapes();
  ABSL_RETURN_IF_ERROR(DimsSetter(model, edit, options).Run(dims));
  return edit.Commit();
}

absl::StatusOr<EditReport> RecordShapes(Model& model) {
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
  Transaction edit(model);
  edit.RefreshShapes({.all = true});
  const Shapes shapes = InferShapes(model);
  int64_t before = 0;
  int64_t unknown = 0;
  int64_t after = 0;
  for (const Graph* scope : model.scopes()) {
    if (scope->root().function()) continue;  // Its shapes depend on the call.
    for (const Value* value : ValuesOf(*scope)) {
      if (value->producer() == nullptr) continue;
      const onnx::TypeProto* declared = value->declared_type();
      const bool complete =
          declared && (!declared->has_tensor_type() || declared->tensor_type().has_shape());
      before += declared ? 1 : 0;
      if (!complete && shapes[*value].has_type()) {
        ABSL_RETURN_IF_ERROR(edit.Declare(*value, shapes[*value].ToProto()));
      }
      ++(value->declared_type() ? after : unknown);
    }
  }
  if (before != after)
    edit.Report({"shapes", "recorded", Count(before, "value"), Count(after, "value")});
  if (unknown > 0)
    edit.Note(absl::StrCat("the type of ", Count(unknown, "value"), " cannot be inferred"));
  return edit.Commit();
}

}  // namespace onnxedit
