// Inputs to run a model on: made up, or from files. Part of onnxedit::runtime.
#ifndef ONNXEDIT_SAMPLES_H_
#define ONNXEDIT_SAMPLES_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/dims.h"
#include "onnxedit/model.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

struct InputOptions {
  // Sizes for dims that the model leaves open.
  NamedDims dims = {};
  uint64_t seed = 0;
  int64_t batch = 2;
  // For an input that is a single bool, such as use_cache_branch.
  bool flags = true;
};

// Completes `given` with a seeded, valid tensor for each other input that must be fed: indices stay
// inside the table that they index, masks are ones, and symbols take small sizes that differ from
// each other as far as the graph allows.
absl::StatusOr<NamedTensors> MakeInputs(const Model& model, const InputOptions& options = {},
                                        NamedTensors given = {});

// One run's worth of values, in files or in memory.
struct Sample {
  struct File {
    std::string value;  // Empty for an .npz, which names its own.
    std::filesystem::path path;
    // For raw bytes: the size that most files in the folder have.
    uint64_t usual_size = 0;
    // For a .pb file, whose bytes do not say whether they are a tensor, a sequence or an optional.
    onnx::TypeProto::ValueCase kind = onnx::TypeProto::kTensorType;
  };

  std::string name;
  std::vector<File> files;
  NamedTensors tensors = {};
};

// Each of `sources` is NAME=PATH, or PATH where there is one candidate or the files name their
// values. A path is a .npy, .npz, .pb or raw .bin file; a folder of those, one for each sample; a
// folder as SaveSample writes it; or one of ONNX's test_data_set_N folders, or the folder that
// holds them. Several folders pair up by their files' stems. With no sources, there is one sample
// without files.
//
// `role` asks for the model's inputs, or for its outputs and inner values.
absl::StatusOr<std::vector<Sample>> FindSamples(const std::vector<std::string>& sources,
                                                const Model& model, Port::Role role);
// For tensors with these names. ONNX's test data gives its outputs if they are named so, and else
// its inputs.
absl::StatusOr<std::vector<Sample>> FindSamples(const std::vector<std::string>& sources,
                                                const std::vector<std::string>& names);

// Whether the path is one of ONNX's test_data_set_N folders, or holds some.
bool HoldsTestData(const std::filesystem::path& path);

// The names of the values that the sample has.
absl::StatusOr<std::vector<std::string>> NamesIn(const Sample& sample);

// Reads the sample's files as the model's inputs, and makes up the others. float64 or int64 is
// converted where the model wants a narrower type, and a missing batch axis is added.
absl::StatusOr<NamedTensors> ReadInputs(const Model& model, const Sample& sample,
                                        const InputOptions& options = {});
// Reads them as they are. Raw bytes take the type and dims of their namesake in `like`.
absl::StatusOr<NamedTensors> ReadSample(const Sample& sample, const NamedTensors& like = {});

// Writes FOLDER/SAMPLE/NAME.npy, with what a file name cannot hold spelled as %XX.
absl::Status SaveSample(const std::filesystem::path& folder, std::string_view sample,
                        const NamedTensors& values);

// An archive of .npy files, compressed or not.
absl::StatusOr<NamedTensors> ReadNpz(const std::filesystem::path& path);

// UTF-8 text with a class a line.
absl::StatusOr<std::vector<std::string>> ReadLabels(const std::filesystem::path& path);

struct ClassScore {
  int64_t index;
  double score;
};
// The `count` best classes of each row. The classes are the last axis that is not 1; a picture has
// none.
std::vector<std::vector<ClassScore>> TopClasses(const Tensor& scores, int64_t count);
int64_t ClassCount(const Tensor& scores);

}  // namespace onnxedit

#endif  // ONNXEDIT_SAMPLES_H_
