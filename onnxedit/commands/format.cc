#include "onnxedit/commands/format.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "onnxedit/base/text.h"
#include "onnxedit/info.h"
#include "onnxedit/shape/value_shape.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

Json ElementToJson(const Tensor& tensor, int64_t index) {
  switch (KindOf(tensor.type())) {
    case ElementKind::kString:
      return tensor.strings()[index];
    case ElementKind::kBool:
      return tensor.At(index) != 0;
    case ElementKind::kSigned:
      return static_cast<int64_t>(tensor.At(index));
    case ElementKind::kUnsigned:
      return static_cast<uint64_t>(tensor.At(index));
    case ElementKind::kFloat:
      return NumberToJson(static_cast<double>(tensor.At(index)));
    default:
      return tensor.ElementToString(index);
  }
}

Json Nest(const Tensor& tensor, size_t axis, int64_t& next) {
  if (axis == tensor.dims().size()) return ElementToJson(tensor, next++);
  Json list = Json::array();
  for (int64_t i = 0; i < tensor.dims()[axis]; ++i) list.push_back(Nest(tensor, axis + 1, next));
  return list;
}

}  // namespace

void Table::Add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = Escape(cell);
  rows_.push_back(std::move(row));
}

std::string Table::ToString(std::string_view indent) const {
  constexpr size_t kWidest = 72;  // One long name should not push a whole column out.
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(Width(row[i]), kWidest));
  }
  std::string text;
  for (const auto& row : rows_) {
    text += indent;
    for (size_t i = 0; i < row.size(); ++i) {
      text.append(row[i]).append(2 + widths[i] - std::min(widths[i], Width(row[i])), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string Bold(const Report& report, std::string_view text) {
  return report.wants_colour ? absl::StrCat("\033[1m", text, "\033[0m") : std::string(text);
}

Json TypeToJson(const onnx::TypeProto& type) {
  Json json = {{"type", nullptr}, {"shape", nullptr}};
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return json;
  json["type"] =
      type.has_tensor_type() ? ElementTypeName(type.tensor_type().elem_type()) : FormatType(type);
  if (!type.tensor_type().has_shape()) return json;
  Json& shape = json["shape"] = Json::array();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    Json& entry = shape.emplace_back();
    if (dim.has_dim_value()) entry = dim.dim_value();
    if (dim.has_dim_param()) entry = dim.dim_param();
  }
  return json;
}

Json NumberToJson(double number) {
  return std::isfinite(number) ? Json(number)
                               : Json(FormatNumber(onnx::TensorProto::DOUBLE, number));
}

Json TensorToJson(const Tensor& tensor) {
  constexpr size_t kDeepestList = 64;
  if (tensor.size() == 0) return Json::array();
  int64_t next = 0;
  return Nest(tensor.dims().size() > kDeepestList ? *tensor.Reshape({tensor.size()}) : tensor, 0,
              next);
}

Json AttributeToJson(const Model& model, const onnx::AttributeProto& attribute) {
  using Attribute = onnx::AttributeProto;
  const auto list = [](const auto& field) {
    return TensorToJson(*Tensor::Of({field.size()}, std::vector(field.begin(), field.end())));
  };
  switch (attribute.has_ref_attr_name() ? Attribute::UNDEFINED : attribute.type()) {
    case Attribute::FLOAT:
      return NumberToJson(attribute.f());
    case Attribute::INT:
      return attribute.i();
    case Attribute::STRING:
      return attribute.s();
    case Attribute::FLOATS:
      return list(attribute.floats());
    case Attribute::INTS:
      return list(attribute.ints());
    case Attribute::STRINGS:
      return list(attribute.strings());
    default:
      return FormatAttribute(model, attribute);
  }
}

Json StatsToJson(const TensorStats& stats) {
  const auto number = [&](double figure) {
    return stats.finite > 0 ? NumberToJson(figure) : Json();
  };
  return {{"min", number(stats.min)},
          {"max", number(stats.max)},
          {"mean", number(stats.mean())},
          {"nan", stats.nans},
          {"inf", stats.infinities}};
}

Json DifferenceToJson(const Difference& difference) {
  return {{"ok", difference.passed()},
          {"mismatch", difference.mismatch.empty() ? Json() : Json(difference.mismatch)},
          {"max_abs", NumberToJson(difference.max_absolute)},
          {"max_abs_at", difference.max_absolute_at},
          {"max_rel", NumberToJson(difference.max_relative)},
          {"max_rel_at", difference.max_relative_at},
          {"cosine", difference.elements > 0 ? NumberToJson(difference.cosine()) : Json()},
          {"elements", difference.elements},
          {"outside", difference.outside},
          {"atol", difference.atol},
          {"rtol", difference.rtol}};
}

std::string FormatChange(const std::string& before, const std::string& after) {
  if (before.empty()) return "added: " + after;
  return after.empty() ? "removed: " + before : absl::StrCat(before, " -> ", after);
}

Json ChangeToJson(const EditReport::Change& change) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"kind", change.kind},
          {"name", change.name},
          {"old", or_null(change.before)},
          {"new", or_null(change.after)}};
}

void AddEditReport(const EditReport& edit, Report& report) {
  if (report.wants_json) {
    Json& changes = report.json["changes"] = Json::array();
    for (const EditReport::Change& change : edit.changes) changes.push_back(ChangeToJson(change));
    report.json["notes"] = edit.notes;
    return;
  }
  constexpr int64_t kMostOfAKind = 12;
  std::map<std::string_view, int64_t> totals;
  std::map<std::string_view, int64_t> shown;
  for (const EditReport::Change& change : edit.changes) ++totals[change.kind];
  Table table;
  for (const auto& [kind, name, before, after] : edit.changes) {
    const int64_t left = totals[kind] - shown[kind]++;
    if (kind == "op") {
      table.Add({kind, name, FormatChange(before, after)});
    } else if (shown[kind] == kMostOfAKind + 1 && left > 1) {
      table.Add({kind, absl::StrCat("and ", WithCommas(left), " more"), "(--json lists all)"});
    } else if (shown[kind] <= kMostOfAKind || totals[kind] == kMostOfAKind + 1) {
      table.Add({kind, name, FormatChange(before, after)});
    }
  }
  report.text += table.ToString();
  for (const std::string& note : edit.notes)
    absl::StrAppend(&report.text, Bold(report, "note: "), Escape(note), "\n");
}

std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace onnxedit
