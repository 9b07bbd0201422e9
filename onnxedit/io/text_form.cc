// ONNX's text syntax, in and out.
#include "onnxedit/io/text_form.h"

#include <algorithm>
#include <clocale>
#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx/defs/parser.h"
#include "onnx/defs/printer.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/tensor/number.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// What protobuf's 100 levels of messages allow.
constexpr int kDeepestBrackets = 64;
constexpr uint64_t kMostTextWeights = 64 << 20;

bool NestsTooDeep(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size() && depth <= kDeepestBrackets; ++i) {
    if (text[i] == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (text[i] == '(' || text[i] == '{') {
      ++depth;
    } else if (text[i] == ')' || text[i] == '}') {
      --depth;
    }
  }
  return depth > kDeepestBrackets;
}

// The parser sets fields that the text does not have, and leaves `i` set in `alpha: float = 1`,
// which the checker then rejects.
void Tidy(onnx::NodeProto& node);

void Tidy(onnx::GraphProto& graph) {
  if (graph.doc_string().empty()) graph.clear_doc_string();
  for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& info : *list) {
      if (info.doc_string().empty()) info.clear_doc_string();
    }
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) Tidy(node);
}

void Tidy(onnx::NodeProto& node) {
  if (node.domain().empty()) node.clear_domain();
  if (node.name().empty()) node.clear_name();
  if (node.doc_string().empty()) node.clear_doc_string();
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.type() == onnx::AttributeProto::FLOAT) attribute.clear_i();
    if (attribute.has_t() && attribute.t().name().empty()) attribute.mutable_t()->clear_name();
    if (attribute.has_g()) Tidy(*attribute.mutable_g());
  }
}

void Tidy(onnx::ModelProto& model) {
  Tidy(*model.mutable_graph());
  for (auto& import : *model.mutable_opset_import()) import.mutable_domain();
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    for (onnx::NodeProto& node : *function.mutable_node()) Tidy(node);
  }
}

template <typename Message>
absl::StatusOr<Message> Parse(std::string_view text) {
  if (NestsTooDeep(text)) return Invalid("its brackets nest deeper than ", kDeepestBrackets);
  // The parser reads numbers with strtof, which follows the locale.
  static const locale_t kClassic = newlocale(LC_ALL_MASK, "C", nullptr);
  const absl::Cleanup restore = [old = uselocale(kClassic)] { uselocale(old); };
  const std::string terminated(WithoutByteOrderMark(text));
  if (absl::StrContains(terminated, '\0')) return Invalid("it is binary, not ONNX text");
  onnx::OnnxParser parser(terminated.c_str());
  Message message;
  try {
    const onnx::Common::Status status = parser.Parse(message);
    if (!status.IsOK()) {
      // The message quotes the whole line, which may hold a whole tensor.
      const std::vector<std::string_view> lines = absl::StrSplit(status.ErrorMessage(), '\n');
      return Invalid(OneLine(lines.back()), " ", parser.GetCurrentPos());
    }
  } catch (const std::exception&) {
    return Invalid("a number is out of range ", parser.GetCurrentPos());
  }
  if (!parser.EndOfInput()) return Invalid("there is more text ", parser.GetCurrentPos());
  Tidy(message);
  return message;
}

// `{1,2}`, as the parser takes it: the typed field's entries, so bit patterns for small floats.
std::string FormatEntries(const Proto& typed) {
  const auto join = [](const auto& field, auto... formatter) {
    return absl::StrCat("{", absl::StrJoin(field, ",", formatter...), "}");
  };
  const auto real = [&](std::string* out, double value) {
    *out += FormatNumber(PartType(typed.data_type()), value);
  };
  switch (TypedField(typed.data_type())) {
    case Proto::kFloatDataFieldNumber:
      return join(typed.float_data(), real);
    case Proto::kDoubleDataFieldNumber:
      return join(typed.double_data(), real);
    case Proto::kInt64DataFieldNumber:
      return join(typed.int64_data());
    case Proto::kUint64DataFieldNumber:
      return join(typed.uint64_data());
    case Proto::kStringDataFieldNumber:
      return join(typed.string_data(), [](std::string* out, const std::string& text) {
        absl::StrAppend(out, "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                        "\"");
      });
    default:
      return join(typed.int32_data());
  }
}

// Writes float attributes briefly, and with a point: the parser takes "6" for an integer.
class FloatWriter : public std::num_put<char> {
  iter_type do_put(iter_type out, std::ios_base& /*stream*/, char /*fill*/,
                   double value) const override {
    std::string text = FormatNumber(Proto::FLOAT, value);
    if (text.find_first_of(".en") == text.npos) text += ".0";
    return std::ranges::copy(text, out).out;
  }
};

// ONNX's printer drops or garbles the values of many types. It is given a marker for each tensor,
// which `values` then replaces.
std::string PrintWith(onnx::ModelProto model, absl::FunctionRef<std::string(const Proto&)> values) {
  // As quoted text cannot, it has a quote that follows neither a space nor a backslash.
  constexpr std::string_view kMarker = "[\"\x01values\": \"";
  std::vector<std::string> texts;
  ForEachTensor(model, [&](Proto& tensor) {
    texts.push_back(values(tensor));
    ClearPayload(tensor);
    tensor.set_data_location(Proto::EXTERNAL);
    onnx::StringStringEntryProto& marker = *tensor.add_external_data();
    marker.set_key("\x01values");
    marker.set_value(absl::StrCat(texts.size() - 1));
  });
  std::ostringstream stream;
  stream.imbue(std::locale(std::locale::classic(), new FloatWriter));
  stream << model << '\n';
  const std::string printed = std::move(stream).str();
  std::string text;
  for (std::string_view part : absl::StrSplit(printed, kMarker)) {
    const size_t end = part.find("\"]");
    if (size_t i = 0;
        !text.empty() && absl::SimpleAtoi(part.substr(0, end), &i) && i < texts.size()) {
      absl::StrAppend(&text, text.ends_with(' ') ? "" : " ", texts[i]);
      part.remove_prefix(end + 2);
    }
    text += part;
  }
  return text;
}

// Where the first difference lies, for the refusal.
std::string FirstLoss(const onnx::ModelProto& wanted, const onnx::ModelProto& got) {
  const onnx::GraphProto& graph = wanted.graph();
  if (graph.sparse_initializer_size() > 0) return "its sparse initializers";
  for (int i = 0; i < std::min(graph.node_size(), got.graph().node_size()); ++i) {
    const onnx::NodeProto& node = graph.node(i);
    if (node.SerializeAsString() != got.graph().node(i).SerializeAsString()) {
      return absl::StrCat("a doc string, metadata or attribute of ", Escape(node.op_type()),
                          " node ", node.name().empty() ? absl::StrCat(i) : Quote(node.name()));
    }
  }
  return "doc strings, metadata or other fields";
}

}  // namespace

bool IsTextPath(const std::filesystem::path& path) {
  return absl::EndsWithIgnoreCase(path.native(), ".onnxtxt");
}

absl::StatusOr<onnx::ModelProto> ParseModelText(std::string_view text) {
  return Parse<onnx::ModelProto>(text);
}

absl::StatusOr<onnx::NodeProto> ParseNodeText(std::string_view text) {
  return Parse<onnx::NodeProto>(text);
}

std::string Print(const Model& model, int64_t most_elements) {
  return PrintWith(model.structure(), [&](const Proto& tensor) -> std::string {
    if (ElementCount(DimsOf(tensor)).value_or(0) > most_elements) return "{...}";
    Proto whole = tensor;
    const bool readable = model.state().weights.Inline(whole).ok() && UseTypedField(whole).ok();
    return readable ? FormatEntries(whole) : "{...}";
  });
}

absl::StatusOr<std::string> ToText(const Model& model) {
  const auto refuse = [](const auto&... why) {
    return Refused("this model cannot be written as ONNX text: ", why..., "; write a .onnx file");
  };
  uint64_t bytes = 0;
  ForEachTensor(model.structure(), [&](const Proto& t) { bytes += RawSize(t).value_or(0); });
  if (bytes > kMostTextWeights) {
    return refuse("it has over ", FormatBytes(kMostTextWeights), " of weights");
  }
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto proto, ToProto(model));
  absl::Status status;
  ForEachTensor(proto, [&](Proto& tensor) { status.Update(UseTypedField(tensor)); });
  if (!status.ok()) return refuse(status.message());
  Tidy(proto);
  std::string text = PrintWith(proto, FormatEntries);
  const absl::StatusOr<onnx::ModelProto> back = ParseModelText(text);
  if (!back.ok()) return refuse("ONNX's parser would not read it back: ", back.status().message());
  if (back->SerializeAsString() != proto.SerializeAsString()) {
    return refuse("it would lose ", FirstLoss(proto, *back));
  }
  return text;
}

}  // namespace onnxedit
