// Whether two models compute the same. Part of onnxedit::runtime.
#ifndef ONNXEDIT_COMPARE_H_
#define ONNXEDIT_COMPARE_H_

#include <cstdint>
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
  // Samples that could not be read or run.
  std::vector<absl::Status> failures;
};

struct CompareOptions {
  // Default: one made-up sample.
  std::vector<Sample> samples = {};
  InputOptions inputs = {};
  Tolerance tolerance = {};
  // Also compares inner values, a bounded amount at a time, on the sample that differs most.
  bool layers = false;
  std::string provider = "cpu";
  Progress progress = {};
};

// Runs both, with the runtime's graph optimisation off, on the same inputs. `a` is the reference.
absl::StatusOr<Comparison> Compare(const Model& a, const Model& b,
                                   const CompareOptions& options = {});
// Against saved outputs or inner values, paired with the inputs by the samples' names.
absl::StatusOr<Comparison> Compare(const Model& model, const std::vector<Sample>& expected,
                                   const CompareOptions& options = {});

// What an edit should have kept.
enum class Expectation : uint8_t {
  kRuns,         // Nothing: it need only run.
  kSameResults,  // After a change of batch, row by row; after another change of dims, it need only
                 // run.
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

// Runs `edited` on made-up inputs, and holds it against `original`. Fails only if that cannot be
// done; a result that does not run where the original does is a Verification that has not passed.
absl::StatusOr<Verification> Verify(const Model& original, const Model& edited,
                                    Expectation expectation, const CompareOptions& options = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_COMPARE_H_
