#include "absl/strings/numbers.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/command.h"
#include "onnxedit/constants.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

using Result = absl::StatusOr<EditReport>;

absl::StatusOr<NamePairs> ValuePairs(const Model& model, const Arguments& arguments,
                                     std::string_view name) {
  const Index& index = *model.state().index;
  return arguments.Pairs(name, [&](std::string_view left) {
    return !index.ValuesNamed(left).empty() || !index.NodesNamed(left).empty();
  });
}

std::optional<std::string> DomainOf(const Arguments& arguments) {
  return arguments.Has("--domain") ? std::optional(arguments.Text("--domain")) : std::nullopt;
}

absl::StatusOr<OpSpec> SpecOf(const Arguments& arguments, std::string_view op) {
  OpSpec spec{.op = arguments.Text(op), .domain = DomainOf(arguments)};
  ABSL_ASSIGN_OR_RETURN(const NamePairs attributes, arguments.Pairs("--attr"));
  spec.attributes.assign(attributes.begin(), attributes.end());
  for (const auto& [option, value] : arguments.InOrder()) {
    if (option == "--with" || (option == "--const" && value.empty()))
      spec.inputs.push_back({.name = value});
    if (option == "--const" && !value.empty()) spec.inputs.push_back({.constant = value});
  }
  return spec;
}

Parameter DomainOption() {
  return One("--domain", "DOMAIN[:VERSION]",
             "For an op that ONNX does not know; '' for a plugin in the default domain.");
}

std::vector<Parameter> WithOpOptions(std::vector<Parameter> own) {
  own.insert(
      own.end(),
      {Many("--attr", "KEY=VALUE", "Its attributes."),
       Many("--with", "VALUE", "Further inputs, in the order given; '' omits one."),
       Many("--const", "LITERAL", "A further input that is a new constant: 6, [1,2] or @F.npy."),
       DomainOption()});
  return own;
}

Result RenameCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs names, ValuePairs(model, arguments, "OLD=NEW"));
  const std::string& kind = arguments.Text("--kind");
  if (kind == "node") return RenameNodes(model, names, arguments.Text("--scope"));
  if (kind == "symbol") return RenameSymbols(model, names);
  if (!kind.empty() && kind != "value")
    return Invalid("--kind is value, node or symbol, not ", Quote(kind));
  return RenameValues(model, names, arguments.Text("--scope"));
}

Result SetAttrCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs values, arguments.Pairs("KEY=VALUE"));
  return SetAttributes(model, arguments.Nodes(), {values.begin(), values.end()},
                       arguments.Names("--remove"));
}

Result SetTypeCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs pairs, ValuePairs(model, arguments, "NAME=TYPE"));
  std::vector<std::pair<std::string, ElementType>> types;
  for (const auto& [name, text] : pairs) {
    ABSL_ASSIGN_OR_RETURN(types.emplace_back(name, 0).second, ParseElementType(text));
  }
  return SetTypes(model, types);
}

Result SetMetadataCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs entries, arguments.Pairs("KEY=VALUE"));
  return SetMetadata(model, entries, arguments.Names("--remove"));
}

Result RemoveNodeCommand(Model& model, const Arguments& arguments) {
  return arguments.Has("--downstream") ? RemoveDownstream(model, arguments.Nodes())
                                       : RemoveNodes(model, arguments.Nodes());
}

Result InsertNodeCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const OpSpec spec, SpecOf(arguments, "OP"));
  return InsertNode(model, arguments.Text("--after"), spec, arguments.Text("--scope"));
}

Result ReplaceNodeCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const OpSpec spec, SpecOf(arguments, "--to"));
  return ReplaceNodes(model, arguments.Nodes(), spec);
}

// Several of a kind, in one transaction.
template <typename Items, typename Add>
Result AddEach(Model& model, const Items& items, Add add) {
  Transaction edit(model);
  for (const auto& item : items) ABSL_RETURN_IF_ERROR(add(item).status());
  return edit.Commit();
}

Result AddNodeCommand(Model& model, const Arguments& arguments) {
  return AddEach(model, arguments.List("NODE"), [&](const std::string& text) {
    return AddNode(model, text, arguments.Text("--scope"), DomainOf(arguments));
  });
}

Result AddInputCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs inputs, arguments.Pairs("NAME=TYPE[DIMS]"));
  return AddEach(model, inputs,
                 [&](const auto& input) { return AddInput(model, input.first, input.second); });
}

Result AddTensorCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs tensors, arguments.Pairs("NAME=VALUE"));
  std::optional<ElementType> type;
  if (arguments.Has("--type")) {
    ABSL_ASSIGN_OR_RETURN(type, ParseElementType(arguments.Text("--type")));
  }
  return AddEach(model, tensors, [&](const auto& tensor) {
    return AddTensor(model, tensor.first, tensor.second, type);
  });
}

Result SetInputCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs pairs, arguments.Pairs("SLOT=VALUE"));
  std::vector<std::pair<int, std::string>> inputs;
  for (const auto& [slot, name] : pairs) {
    if (!absl::SimpleAtoi(slot, &inputs.emplace_back(0, name).first))
      return Invalid("SLOT is a number from 0, not ", Quote(slot));
  }
  return SetInputs(model, arguments.Nodes(), inputs);
}

Result RewireCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs values, ValuePairs(model, arguments, "OLD=NEW"));
  return Rewire(model, values, {arguments.List("--nodes"), arguments.List("--op")},
                arguments.Text("--scope"));
}

}  // namespace

void AddSurgeryCommands(std::vector<Command>& commands) {
  const auto add = [&](std::string_view name, std::string_view summary,
                       std::vector<Parameter> parameters, std::string_view example,
                       Result (*edit)(Model&, const Arguments&),
                       Expectation keeps = Expectation::kRuns) {
    commands.push_back({.name = name,
                        .group = Command::Group::kEdit,
                        .summary = summary,
                        .parameters = std::move(parameters),
                        .example = example,
                        .edit = edit,
                        .keeps = keeps});
  };
  add("rename", "Rename values, nodes or symbols.",
      {Required(
           Many("OLD=NEW", "", "All at once, so two may swap. 'a.*=b.*' renames many values.")),
       One("--kind", "KIND", "value (the default), node or symbol."), ScopeOption()},
      "input=image", RenameCommand, Expectation::kSameResults);
  add("set-attr", "Set or remove attributes of nodes.",
      {Many("KEY=VALUE", "", "Typed by the op's schema: 1, 0.5, [1,1], nearest."),
       Many("--remove", "KEY", "Attributes to remove."), NodesOption(), OpOption(), ScopeOption()},
      "alpha=0.5 --op Gemm", SetAttrCommand);
  add("set-type", "Change the element type of inputs or outputs, through a Cast.",
      {Required(Many("NAME=TYPE", "", "TYPE is float16, int32, uint8, ..."))}, "input=float16",
      SetTypeCommand);
  add("set-metadata", "Set or remove metadata entries.",
      {Many("KEY=VALUE", "", "Entries to set."), Many("--remove", "KEY", "Entries to remove.")},
      "license=MIT", SetMetadataCommand, Expectation::kSameResults);
  add("remove-node", "Remove nodes, joining each one's input to its readers.",
      {NodesOption(), OpOption(), ScopeOption(),
       Flag("--downstream", "Remove what depends on them instead.")},
      "--op Clip", RemoveNodeCommand);
  add("insert-node", "Put a node between a value and its readers.",
      WithOpOptions(
          {Required(One("OP", "", "The op.")),
           Required(One("--after", "VALUE", "Its first input. A graph output keeps its name.")),
           ScopeOption()}),
      "Softmax --after output --attr axis=1", InsertNodeCommand);
  add("replace-node", "Put another op in the place of nodes, on their first input.",
      WithOpOptions(
          {NodesOption(), OpOption(), ScopeOption(), Required(One("--to", "OP", "The new op."))}),
      "--op Clip --to Relu", ReplaceNodeCommand);
  add("add-node", "Add nodes, in ONNX text.",
      {Required(Many("NODE", "", "Such as 'y = Add(a, b)'; odd names go in double quotes.")),
       ScopeOption(), DomainOption()},
      "'scores = Softmax<axis=1>(output)'", AddNodeCommand, Expectation::kSameResults);
  add("add-input", "Add inputs.",
      {Required(Many("NAME=TYPE[DIMS]", "", "Each dim is a number, a symbol or ?."))},
      "'gain=float32[1]'", AddInputCommand, Expectation::kSameResults);
  add("remove-input", "Remove inputs that nothing reads.",
      {Required(Many("PATTERN", "", "Inputs."))}, "unused",
      [](Model& model, const Arguments& arguments) {
        return RemoveInputs(model, arguments.List("PATTERN"));
      });
  add("add-tensor", "Add initializers.",
      {Required(Many("NAME=VALUE", "", "VALUE is as for set-tensor.")),
       One("--type", "TYPE",
           "Default: float32 if a number has a point, else int64; a file's own.")},
      "'mean=[0.485,0.456,0.406]'", AddTensorCommand, Expectation::kSameResults);
  add("set-input", "Connect one input of nodes to another value.",
      {Required(Many("SLOT=VALUE", "",
                     "SLOT counts from 0. With no VALUE, an optional input is omitted.")),
       NodesOption(), OpOption(), ScopeOption()},
      "2= --op Clip", SetInputCommand);
  add("rewire", "Make the readers of one value read another.",
      {Required(Many("OLD=NEW", "", "Values. NODES limits the readers.")), NodesOption(),
       OpOption(), ScopeOption()},
      "features=convolved", RewireCommand);
}

}  // namespace onnxedit
