#include "onnxedit/shape/decoder.h"

#include "absl/strings/match.h"

namespace onnxedit {
namespace {

const onnx::TensorShapeProto& DeclaredShape(const Value& input) {
  return (input.declared_type() ? *input.declared_type() : onnx::TypeProto::default_instance())
      .tensor_type()
      .shape();
}

}  // namespace

std::optional<DecoderInputs> FindDecoderInputs(const Model& model) {
  const std::vector<const Value*> inputs = model.required_inputs();
  const auto find = [&](std::string_view part, int least_rank) -> const Value* {
    for (const Value* input : inputs) {
      const bool is_named =
          absl::StrContains(input->name(), part) && !absl::StrContains(input->name(), "encoder");
      if (is_named && DeclaredShape(*input).dim_size() >= least_rank) return input;
    }
    return nullptr;
  };
  DecoderInputs found{find("input_ids", 2), find("attention_mask", 2), find("past", 3)};
  if (found.tokens == nullptr) found.tokens = find("inputs_embeds", 2);
  return found.tokens && found.mask && found.past ? std::optional(found) : std::nullopt;
}

const Value* MisdeclaredMask(const Model& model) {
  const std::optional<DecoderInputs> inputs = FindDecoderInputs(model);
  if (!inputs) return nullptr;
  const std::string& length = DeclaredShape(*inputs->mask).dim().rbegin()->dim_param();
  return !length.empty() && length == DeclaredShape(*inputs->tokens).dim(1).dim_param()
             ? inputs->mask
             : nullptr;
}

}  // namespace onnxedit
