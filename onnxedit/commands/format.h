// Pieces that several commands' reports share.
#ifndef ONNXEDIT_COMMANDS_FORMAT_H_
#define ONNXEDIT_COMMANDS_FORMAT_H_

#include <string>
#include <string_view>
#include <vector>

#include "onnxedit/commands/command.h"
#include "onnxedit/difference.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// Constants of up to this many elements show their values in lists.
inline constexpr int64_t kSmallTensor = 8;

// Aligned columns. Cells are escaped.
class Table {
 public:
  void Add(std::vector<std::string> row);
  bool empty() const { return rows_.empty(); }
  std::string ToString(std::string_view indent = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

std::string Bold(const Report& report, std::string_view text);

// {"type": "float32", "shape": [1, "N", null]}; a container has its whole type as text.
Json TypeToJson(const onnx::TypeProto& type);
// Nested lists. What JSON has no number for is a string: "nan", "inf", "1+2j".
Json TensorToJson(const Tensor& tensor);
Json NumberToJson(double number);
Json AttributeToJson(const Model& model, const onnx::AttributeProto& attribute);

Json StatsToJson(const TensorStats& stats);
Json DifferenceToJson(const Difference& difference);

// "OLD -> NEW", "added: NEW" or "removed: OLD".
std::string FormatChange(const std::string& before, const std::string& after);
Json ChangeToJson(const EditReport::Change& change);
void AddEditReport(const EditReport& edit, Report& report);

// ASCII only, so that it is as harmless on a terminal as the text is.
std::string Dump(const Json& json);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_FORMAT_H_
