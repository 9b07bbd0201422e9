// A script is refused and changes nothing, or leaves a sound model.
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/check.h"
#include "onnxedit/commands/script.h"
#include "tests/fuzz/require.h"

void onnxedit::Fuzz(std::string_view input) {
  static const Model kOriginal = Load(ONNXEDIT_EXAMPLES "/classifier.onnxtxt").value();
  static const std::string kBytes = ToProto(kOriginal).value().SerializeAsString();
  const PathRule no_files([](const std::filesystem::path&) { return NotFound("no files here"); });
  const absl::StatusOr<Script> script = Script::Parse(input, "script");
  if (!script.ok()) return;
  Model model = kOriginal.Clone();
  if (!script->Apply(model).ok()) {
    Require(ToProto(model).value().SerializeAsString() == kBytes,
            "a refused script changes nothing");
    return;
  }
  for (const Fault& fault : Check(model)) {
    // A script may ask for a vendor's op, whose results have no known type.
    const bool is_asked_for =
        fault.kind == Fault::Kind::kUnknownOp || fault.kind == Fault::Kind::kUntyped;
    Require(fault.is_warning || is_asked_for, fault.message.c_str());
  }
}
