#include "onnxedit/cli/view_command.h"

#include <cstdio>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/editor/server.h"
#include "onnxedit/picture/scene.h"

namespace onnxedit {
namespace {

absl::Status Draw(const Model& model, const Arguments& arguments, Report& report) {
  const std::string& path = arguments.Text("-o");
  if (!path.ends_with(".svg")) return Invalid("the picture's name must end in .svg");
  ABSL_RETURN_IF_ERROR(CheckSafeToOverwrite(model, path));
  ABSL_ASSIGN_OR_RETURN(std::string svg,
                        DrawSvg(model, arguments.Has("--expand"),
                                arguments.Has("--dark") ? Theme::kDark : Theme::kLight));
  ABSL_RETURN_IF_ERROR(WriteFile(path, {Blob(std::move(svg))}));
  report.json["written"] = path;
  report.text = absl::StrCat("wrote ", Escape(path), "\n");
  return absl::OkStatus();
}

absl::Status Serve(const Model& model, const Arguments& arguments, Report& report) {
  if (arguments.Has("--expand") || arguments.Has("--dark") || report.wants_json)
    return Invalid("--expand, --dark and --json go with -o F.svg");
  ABSL_ASSIGN_OR_RETURN(const auto port, arguments.Whole("--port"));
  // While it lives, Ctrl-C stops the server.
  const Progress stoppable = report.Track("");
  if (report.wants_colour) std::fputs("The editor runs until Ctrl-C, at\n", stderr);
  ABSL_ASSIGN_OR_RETURN(const ViewResult result,
                        View(model, {static_cast<int>(std::min<int64_t>(port.value_or(0), 1 << 16)),
                                     !arguments.Has("--no-browser")}));
  if (!result.is_saved && !result.script.empty()) {
    std::printf("\n# These edits were not saved; `onnxedit apply` replays them.\n%s",
                EscapeLines(result.script).c_str());
    std::fflush(stdout);
  }
  return absl::OkStatus();
}

}  // namespace

Command ViewCommand() {
  return {.name = "view",
          .group = Command::Group::kRun,
          .summary = "See and edit the graph in a browser, or draw it.",
          .parameters = {One("--port", "N", "On 127.0.0.1. Default: a free one."),
                         Flag("--no-browser", "Only print the URL."),
                         One("-o,--output", "F.svg", "Draw a picture instead."),
                         Flag("--expand", "Open all groups in the picture."),
                         Flag("--dark", "Draw it on a dark ground.")},
          .example = "-o graph.svg",
          .read = [](const Model& model, const Arguments& arguments, Report& report) {
            return (arguments.Has("-o") ? Draw : Serve)(model, arguments, report);
          }};
}

}  // namespace onnxedit
