// Whether two models compute the same. Part of onnxedit::runtime.
#ifndef ONNXEDIT_COMPARE_H_
#define ONNXEDIT_COMPARE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/difference.h"
#include "onnxedit/model.h"
#include "onnxedit/progress.h"
#include "onnxedit/samples.h"

namespace onnxedit {

// One output, over all samples.
struct OutputComparison {
  std::string name;
  Difference difference;
  // Where the largest absolute difference is.
  std::string worst_sample;
  // Rows of scores, and those whose best class is the same.
  int64_t rows = 0;
  int64_t rows_agreeing = 0;
};

// The first node whose result differs.
struct Divergence {
  std::string node;
  std::string op;
  std::string value;
  Difference difference;
};

struct Comparison {
  // Never true if there was nothing to compare.
  bool passed() const;
  // Takes in one sample's outputs, matched by name.
  void Add(const std::string& sample, const NamedTensors& actual, const NamedTensors& reference,
           const Tolerance& tolerance = {});

  std::vector<OutputComparison> outputs;
  int64_t samples = 0;
  // With CompareOptions::layers.
  int64_t inner_values = 0;
  std::optional<Divergence> divergence;
  std::vector<std::string> notes;
  // Branches of If and bodies of Loop that no sample entered, as Graph::path gives them.
  std::vector<std::string> never_taken;
  // Why the second model failed on a made-up sample that the first one ran on.
  std::string broken;
  // Samples that could not be read or run.
  std::vector<absl::Status> failures;
};

struct CompareOptions {
  // Default: several made-up ones, with other sizes, size 1, zeros, and the values that the graphs
  // compare their inputs with.
  std::vector<Sample> samples = {};
  InputOptions inputs = {};
  Tolerance tolerance = {};
  // Also compares inner values, a bounded amount at a time, on the sample that differs most.
  bool layers = false;
  std::string provider = "cpu";
  Progress progress = {};
};

// Runs both, with the runtime's graph optimisation off, on the same inputs. `a` is the reference.
// Both draw the same random numbers. The default tolerance allows for the rounding noise of `a`.
absl::StatusOr<Comparison> Compare(const Model& a, const Model& b,
                                   const CompareOptions& options = {});
// Against saved outputs or inner values, paired with the inputs by the samples' names.
absl::StatusOr<Comparison> Compare(const Model& model, const std::vector<Sample>& expected,
                                   const CompareOptions& options = {});

// What an edit should have kept.
enum class Expectation : uint8_t {
  kRuns,         // Nothing: it need only run.
  kSameResults,  // After a change of batch, row by row. On dims that the original cannot take, it
                 // need only run.
  kSameValues,   // Of a part, which is fed from the original's inner values.
  kHalfPrecision,
  kQuantized,
};

struct Verification {
  bool passed = false;
  // Whether the results had to agree.
  bool compared = false;
  std::string summary;
  Comparison comparison;
};

// Follows a model's inputs and outputs through edits, whatever they rename, add or remove.
class Lineage {
 public:
  // Made before the edits. `model` must outlive it.
  explicit Lineage(const Model& model);

  // False after Model::EditProto.
  bool is_valid() const { return model_.generation() == generation_; }
  // The earlier name of what a port of the main graph lists now; nothing if that is new.
  std::optional<std::string> OriginOf(const Port& port) const;

 private:
  const Model& model_;
  uint64_t generation_;
  std::map<const Port*, std::string> ports_;
  std::map<const Value*, std::string> values_;
  std::map<std::pair<Port::Role, std::string>, const Value*> interface_;
};

// Runs `edited` on the samples, and holds it against `original`. Fails only if that cannot be
// done; a result that does not run where the original does is a Verification that has not passed.
// Without a `lineage` of `edited`, renamed inputs and outputs are told from the graphs' structure.
absl::StatusOr<Verification> Verify(const Model& original, const Model& edited,
                                    Expectation expectation, const CompareOptions& options = {},
                                    const Lineage* lineage = nullptr);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMPARE_H_
