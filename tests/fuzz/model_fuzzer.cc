// Whatever loads can be looked at and edited, with a message at worst.
#include "onnxedit/onnxedit.h"
#include "tests/fuzz/require.h"

void onnxedit::Fuzz(std::string_view input) {
  const absl::StatusOr<Model> model = LoadBytes(std::string(input));
  if (!model.ok()) return;
  Check(*model);
  Summarize(*model);
  Print(*model);
  ToText(*model).IgnoreError();
  Diff(*model, *model).IgnoreError();
  const std::string before = model->structure().SerializeAsString();
  Model edited = model->Clone();
  const auto edit = [&]() -> absl::StatusOr<EditReport> {
    switch (input.size() % 10) {
      case 0:
        return SetDims(edited, {}, {.batch = 3});
      case 1:
        return SetDims(edited, {}, {.batch = "N"});
      // Folding would fuzz ONNX Runtime.
      case 2:
        return Simplify(edited, {.skip = {"fold-constants"}});
      case 3:
        return Convert(edited, {.inline_functions = true, .opset = 21});
      case 4:
        return Convert(edited, {.opset = 11});
      case 5:
        return ConvertToFloat16(edited);
      case 6:
        return Quantize(edited);
      case 7:
        return ExtractNodes(edited, {.op_types = {"*a*"}});
      case 8:
        return RemoveNodes(edited, {.op_types = {"*e*"}});
      default:
        return Merge(edited, *model);
    }
  };
  Require(edit().ok() || edited.structure().SerializeAsString() == before,
          "a refused edit changes nothing");
}
