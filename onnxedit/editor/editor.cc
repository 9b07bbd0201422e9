#include "onnxedit/editor/editor.h"

#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/commands/script.h"
#include "onnxedit/constants.h"
#include "onnxedit/editor/details.h"
#include "onnxedit/editor/weights.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

using Strings = std::vector<std::string>;

Json PieceToJson(const Piece& piece) {
  constexpr std::array kLayers = {"frame", "line", "box"};
  const auto rounded = [](double number) { return std::round(number * 2) / 2; };
  Json json = {{"layer", kLayers[static_cast<size_t>(piece.layer)]},
               {"id", piece.id},
               {"x", rounded(piece.corner.x)},
               {"y", rounded(piece.corner.y)},
               {"width", rounded(piece.size.x)},
               {"height", rounded(piece.size.y)},
               {"svg", piece.svg}};
  if (piece.part) {
    if (piece.layer == Piece::Layer::kFrame)
      json["title"] = piece.part->node ? piece.part->node->op_type() : piece.part->label;
    json["opens"] = !piece.part->children.empty();
  }
  return json;
}

// The page sends each line as its words, or else typed text.
absl::StatusOr<std::string> LinesOf(const Json& request) {
  if (request.contains("text")) return request["text"].get<std::string>();
  Strings lines;
  for (const Json& words : request.at("lines")) {
    ABSL_ASSIGN_OR_RETURN(lines.emplace_back(), Script::Line(words.get<Strings>()));
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

const Outline& Editor::outline() {
  if (!outline_) folding_.Suit(outline_.emplace(document_.model()));
  return *outline_;
}

absl::StatusOr<Scene> Editor::Draw() {
  return DrawScene(document_.model(), outline(), folding_, router_);
}

absl::StatusOr<Json> Editor::State() {
  ABSL_ASSIGN_OR_RETURN(const Scene scene, Draw());
  Json pieces = Json::array();
  for (const Piece& piece : scene.pieces) pieces.push_back(PieceToJson(piece));
  const std::filesystem::path& path = document_.original().path();
  return Json{{"version", version_},
              {"name", path.empty() ? "model" : path.filename().native()},
              {"folder", document_.folder().path().native()},
              {"modelName", document_.folder().FreeName("edited", ".onnx")},
              {"scriptName", document_.folder().FreeName("edits", ".txt")},
              {"steps", document_.steps()},
              {"undone", document_.undone()},
              {"unsaved", document_.script() != saved_script_},
              {"scene",
               {{"width", scene.size.x}, {"height", scene.size.y}, {"pieces", std::move(pieces)}}}};
}

absl::StatusOr<Json> Editor::Change(std::string_view route, const Json& request) {
  if (request.value("version", version_) != version_)
    return absl::AbortedError("the model was edited in another tab; look again, and repeat this");
  absl::StatusOr<EditReport> report = EditReport();
  // Even a refused edit moves the model's lists about.
  outline_.reset();
  if (route == "undo") {
    ABSL_RETURN_IF_ERROR(document_.Undo());
  } else if (route == "redo") {
    report = document_.Redo();
  } else {
    ABSL_ASSIGN_OR_RETURN(const std::string lines, LinesOf(request));
    report = document_.Do(lines);
  }
  ABSL_RETURN_IF_ERROR(report.status());
  ++version_;
  Report shown;
  AddEditReport(*report, shown);
  ABSL_ASSIGN_OR_RETURN(Json state, State());
  state["report"] = shown.text;
  return state;
}

absl::StatusOr<Json> Editor::Fold(const Json& request) {
  const std::string id = request.value("id", "");
  const std::string how = request.at("how");
  const Part* part = id.empty() ? &outline().root() : outline().Find(id);
  if (part && how == "reveal") folding_.Reveal(*part);
  if (part && (how == "open" || how == "close")) folding_.Set(*part, how == "open");
  if (part && (how == "open-all" || how == "close-all"))
    ABSL_RETURN_IF_ERROR(folding_.SetAll(outline(), *part, how == "open-all"));
  ABSL_ASSIGN_OR_RETURN(Json state, State());
  if (part) state["shown"] = part->id();
  return state;
}

absl::StatusOr<Json> Editor::Look(std::string_view route, const Json& request) {
  const Model& model = document_.model();
  if (route == "state") return State();
  if (route == "fold") return Fold(request);
  if (route == "ops") return ListOps(model);
  if (route == "details") return Details(model, outline()).Of(request.at("ids").get<Strings>());
  if (route == "search")
    return Details(model, outline()).Search(request.at("query").get<std::string>());
  if (route != "slice" && route != "statistics") return NotFound("there is no such request");
  const Value* constant = outline().FindValue(request.at("id").get<std::string>());
  if (constant == nullptr) return NotFound("that is no longer in the model");
  ABSL_RETURN_IF_ERROR(CheckStored(*constant));
  return route == "slice" ? SliceOf(model, *constant, request.at("index"))
                          : StatisticsOf(model, *constant);
}

Json Editor::Failure(const absl::Status& error) {
  Json json = {{"error", error.message()}, {"stale", absl::IsAborted(error)}};
  // Errors name a node as Node::Describe does.
  constexpr std::string_view kLead = " node \"";
  const size_t lead = error.message().find(kLead);
  if (lead == std::string_view::npos) return json;
  const std::string_view rest = error.message().substr(lead + kLead.size());
  const auto nodes = document_.model().state().index->NodesNamed(rest.substr(0, rest.find('"')));
  // A main graph's node is described by a prefix of what describes a namesake in a subgraph.
  size_t longest = 0;
  for (const Node* node : nodes) {
    const std::string description = node->Describe();
    const Part* part = outline().Showing(*node);
    if (!part || description.size() <= longest || !absl::StrContains(error.message(), description))
      continue;
    longest = description.size();
    json["at"] = part->id();
  }
  return json;
}

Json Editor::Answer(std::string_view route, const Json& request) {
  if (route == "progress") {
    if (request.value("cancel", false)) save_cancelled_ = true;
    return saved_share_.load();
  }
  absl::StatusOr<Json> answer;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (route == "save" || route == "save-script") {
    answer = route == "save" ? SaveModel(request) : SaveScript(request);
    if (absl::IsAborted(answer.status()))
      answer = Refused(answer.status().message(),
                       ". To keep the edits, save the script and apply it to the new file.");
    lock.lock();
  } else {
    lock.lock();
    answer = route == "edit" || route == "undo" || route == "redo" ? Change(route, request)
                                                                   : Look(route, request);
  }
  return answer.ok() ? *std::move(answer) : Failure(answer.status());
}

absl::StatusOr<std::string> Editor::Picture(Theme theme) {
  const std::scoped_lock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const Scene scene, Draw());
  return SceneToSvg(scene, theme);
}

Json Editor::SetFromFile(const Json& request, absl::FunctionRef<absl::Status(OutputFile&)> write) {
  const Folder& folder = document_.folder();
  const std::string extension = request.at("extension");
  std::unique_lock lock(mutex_, std::defer_lock);
  const auto set = [&]() -> absl::StatusOr<Json> {
    ABSL_ASSIGN_OR_RETURN(const auto target, folder.Target(folder.FreeName("tensor", extension),
                                                           {".npy", ".pb", ".bin"}));
    ABSL_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(target, {}));
    ABSL_RETURN_IF_ERROR(write(*file));
    lock.lock();
    const std::string name = folder.FreeName("tensor", extension);
    Json edit = request;
    Json& last_word = edit.at("lines").at(0).back();
    last_word = absl::StrCat(last_word.get<std::string>(), "@", name);
    ABSL_RETURN_IF_ERROR(file->Publish(folder.path() / name));
    const int64_t before = version_;
    absl::StatusOr<Json> state = Change("edit", edit);
    if (std::error_code ignored; version_ == before)
      std::filesystem::remove(folder.path() / name, ignored);
    return state;
  };
  absl::StatusOr<Json> answer = set();
  if (!lock) lock.lock();
  return answer.ok() ? *std::move(answer) : Failure(answer.status());
}

std::string Editor::script() {
  const std::scoped_lock lock(mutex_);
  return document_.script();
}

bool Editor::has_unsaved_edits() {
  const std::scoped_lock lock(mutex_);
  return document_.script() != saved_script_;
}

}  // namespace onnxedit
