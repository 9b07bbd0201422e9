// Shows that a text decoder, as Hugging Face optimum exports it, gives the same 32 tokens after an
// edit.
#include <numeric>

#include "onnxedit/onnxedit.h"
#include "run_example.h"

using onnxedit::NamedTensors;
using onnxedit::Tensor;
using Tokens = std::vector<int64_t>;

// The inputs for the tokens from `cached` on; `present` is what the last step gave.
static absl::StatusOr<NamedTensors> InputsFor(const onnxedit::Model& model, const Tokens& tokens,
                                              int64_t cached, const NamedTensors& present) {
  const int64_t total = std::ssize(tokens);
  Tokens positions(total - cached);
  std::iota(positions.begin(), positions.end(), cached);
  NamedTensors inputs = {{"input_ids", *Tensor::Of({1, total - cached},
                                                   Tokens(tokens.begin() + cached, tokens.end()))},
                         {"position_ids", *Tensor::Of({1, total - cached}, positions)},
                         {"attention_mask", *Tensor::Of({1, total}, Tokens(total, 1))},
                         {"use_cache_branch", Tensor::Vector<bool>({cached > 0})}};
  constexpr std::string_view kPast = "past_key_values";
  for (const auto& [name, tensor] : present) {
    if (name.starts_with("present"))
      inputs.emplace_back(std::string(kPast) + name.substr(7), tensor);
  }
  // At first the cache is empty.
  return onnxedit::MakeInputs(model, {.dims = {{std::string(kPast) + "*", {1, "_", cached, "_"}}}},
                              inputs);
}

static absl::StatusOr<Tokens> Generate(const onnxedit::Model& model, Tokens tokens) {
  ABSL_ASSIGN_OR_RETURN(const auto session, onnxedit::Session::Create(model));
  NamedTensors outputs;
  for (int64_t step = 0, cached = 0; step < 32; ++step) {
    ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, InputsFor(model, tokens, cached, outputs));
    ABSL_ASSIGN_OR_RETURN(outputs, session.Run(inputs));
    cached = std::ssize(tokens);
    tokens.push_back(onnxedit::TopClasses(outputs[0].second, 1).back()[0].index);
  }
  return Tokens(tokens.end() - 32, tokens.end());
}

static absl::Status Run(std::span<char*> args) {
  const Tokens prompt = {40, 30, 20};
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::Load(args[0]));
  ABSL_ASSIGN_OR_RETURN(const Tokens before, Generate(model, prompt));
  ABSL_RETURN_IF_ERROR(onnxedit::SetDims(model, {}, {.batch = 1}).status());
  ABSL_RETURN_IF_ERROR(onnxedit::Simplify(model).status());
  ABSL_ASSIGN_OR_RETURN(const Tokens after, Generate(model, prompt));
  for (const int64_t token : after) std::cout << token << '\n';
  return before == after ? absl::OkStatus() : absl::InternalError("the edit changed the tokens");
}

int main(int argc, char** argv) { return RunExample(argc, argv, "MODEL", Run); }
