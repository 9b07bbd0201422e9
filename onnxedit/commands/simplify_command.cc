#include "onnxedit/base/errors.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/simplify.h"

namespace onnxedit {
namespace {

absl::StatusOr<EditReport> SimplifyCommand(Model& model, const Arguments& arguments) {
  SimplifyOptions options;
  ABSL_ASSIGN_OR_RETURN(options.dims, arguments.DimsFor("--dims", model));
  ABSL_ASSIGN_OR_RETURN(const SetDimsOptions sizes, arguments.DimsOptions());
  options.symbols = sizes.symbols;
  options.batch = sizes.batch;
  ABSL_ASSIGN_OR_RETURN(options.opset, arguments.Whole("--opset", 1));
  options.skip = arguments.Names("--skip");
  return Simplify(model, options);
}

bool ListRules(const Arguments& arguments, Report& report) {
  if (!arguments.Has("--list-rules")) return false;
  Table table;
  for (const Rule& rule : StandardRules()) {
    table.Add({rule.name, rule.summary});
    report.json["rules"].push_back({{"name", rule.name}, {"summary", rule.summary}});
  }
  report.text = table.ToString();
  return true;
}

}  // namespace

void AddSimplifyCommand(std::vector<Command>& commands) {
  commands.push_back(
      {.name = "simplify",
       .group = Command::Group::kEdit,
       .summary = "Get the same results from fewer nodes.",
       .parameters = {Many("--dims", "NAME=DIMS", "Set these first, as set-dims does."),
                      BatchOption(), SymbolOption(),
                      One("--opset", "N",
                          "Convert first: 14 has HardSwish, 17 LayerNormalization, 20 Gelu."),
                      Many("--skip", "RULE", "Rules to leave out, by name or glob."),
                      Flag("--list-rules", "List the rules; needs no model.")},
       .example = "--verify",
       .edit = SimplifyCommand,
       .keeps = Expectation::kSameResults,
       .answer_alone = ListRules});
}

}  // namespace onnxedit
