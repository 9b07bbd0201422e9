#ifndef ONNXEDIT_TESTS_SUPPORT_H_
#define ONNXEDIT_TESTS_SUPPORT_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnxedit/onnxedit.h"

namespace onnxedit {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return arg.ok();
}

MATCHER_P(FailsWith, part, "") {
  *result_listener << StatusOf(arg);
  return !arg.ok() && std::string(StatusOf(arg).message()).find(part) != std::string::npos;
}

using enum absl::StatusCode;

MATCHER_P2(FailsAs, code, part, "") {
  return testing::ExplainMatchResult(FailsWith(part), arg, result_listener) &&
         StatusOf(arg).code() == code;
}

// A graph in ONNX text.
inline Model FromText(std::string_view graph, int opset = 17) {
  return LoadText(absl::StrCat("<ir_version: 8, opset_import: [\"\" : ", opset, "]>", graph))
      .value();
}

inline const Value& Named(const Model& model, std::string_view name) {
  return *FindValue(model, name).value();
}

inline std::string Bytes(const Model& model) { return ToProto(model).value().SerializeAsString(); }

// The ops of all scopes, as in "Relu Add".
std::string Ops(const Model& model);

// What inference gives, as in "float32[n,3]".
std::string TypeOf(const Model& model, std::string_view name);

// The first output, for a vector as the input "x".
std::vector<float> Evaluate(const Model& model, const std::vector<float>& x);

// An empty folder for the test that is running.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Compares the live index with one rebuilt from the proto.
void ExpectIndexIsTrue(const Model& model);

// `y = Add(x, w)`, with `w` holding 0, 1, 2, ... as `size` floats.
onnx::ModelProto AddWeights(int64_t size);

}  // namespace onnxedit

#endif  // ONNXEDIT_TESTS_SUPPORT_H_
