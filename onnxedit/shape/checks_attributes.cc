// The values that attributes may take. ONNX's schemas give them only in prose.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/text.h"
#include "onnxedit/shape/op_context.h"

namespace onnxedit {
namespace {

struct Choices {
  std::string_view attribute;
  std::string_view op;  // Empty for every op that has the attribute.
  std::string_view values;
  int since = 1;  // The last row that applies counts.
  bool any_case = false;
};

constexpr auto kChoices = std::to_array<Choices>({
    {"activations", "",
     "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign "
     "Softplus",
     1, true},
    {"approximate", "Gelu", "none tanh"},
    {"auto_pad", "", "NOTSET SAME_UPPER SAME_LOWER VALID"},
    {"batch_axis", "ReverseSequence", "0 1"},
    {"case_change_action", "StringNormalizer", "LOWER UPPER NONE"},
    {"center_point_box", "NonMaxSuppression", "0 1"},
    {"coordinate_transformation_mode", "Resize",
     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
     "tf_half_pixel_for_nn tf_crop_and_resize"},
    {"coordinate_transformation_mode", "RoiAlign", "half_pixel output_half_pixel"},
    {"direction", "", "forward reverse bidirectional"},
    {"direction", "BitShift", "LEFT RIGHT"},
    {"fmod", "Mod", "0 1"},
    {"keep_aspect_ratio_policy", "Resize", "stretch not_larger not_smaller"},
    {"layout", "", "0 1"},
    {"mode", "DepthToSpace", "DCR CRD"},
    {"mode", "GridSample", "bilinear nearest bicubic"},
    {"mode", "GridSample", "linear nearest cubic", 20},
    {"mode", "Pad", "constant reflect edge wrap"},
    {"mode", "Resize", "nearest linear cubic"},
    {"mode", "RoiAlign", "avg max", 1, true},
    {"mode", "TensorScatter", "linear circular"},
    {"mode", "TfIdfVectorizer", "TF IDF TFIDF"},
    {"mode", "Upsample", "nearest bilinear"},
    {"mode", "Upsample", "nearest linear cubic", 7},
    {"nearest_mode", "Resize", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"new_axis", "ConcatFromSequence", "0 1"},
    {"p", "LpNormalization", "1 2"},
    {"padding_mode", "GridSample", "zeros border reflection"},
    {"pixel_format", "ImageDecoder", "RGB BGR Grayscale"},
    {"qk_matmul_output_mode", "Attention", "0 1 2 3"},
    {"reduction", "", "none sum mean"},
    {"reduction", "ScatterElements", "none add mul max min"},
    {"reduction", "ScatterND", "none add mul max min"},
    {"round_mode", "", "up down nearest"},
    {"scan_input_directions", "Scan", "0 1"},
    {"scan_output_directions", "Scan", "0 1"},
    {"storage_order", "MaxPool", "0 1"},
    {"time_axis", "ReverseSequence", "0 1"},
});

struct Least {
  std::string_view attribute;
  int64_t value;
};

constexpr auto kLeast = std::to_array<Least>({
    {"batch_dims", 0},
    {"block_size", 0},
    {"hidden_size", 1},
    {"kv_num_heads", 1},
    {"num_groups", 1},
    {"offset_group", 1},
    {"output_height", 1},
    {"output_padding", 0},
    {"output_width", 1},
    {"pooled_shape", 1},
    {"q_num_heads", 1},
    {"sample_size", 1},
    {"sampling_ratio", 0},
    {"size", 1},
    {"split", 0},
});

Dims NumbersOf(const onnx::AttributeProto& attribute) {
  return attribute.type() == onnx::AttributeProto::INT
             ? Dims{attribute.i()}
             : Dims(attribute.ints().begin(), attribute.ints().end());
}

void CheckChoice(OpContext& c, const onnx::AttributeProto& attribute) {
  const Choices* choices = nullptr;
  for (const Choices& row : kChoices) {
    if (row.attribute == attribute.name() && (row.op.empty() || row.op == c.op()) &&
        c.version >= row.since)
      choices = &row;
  }
  if (choices == nullptr) return;
  std::vector<std::string> given(attribute.strings().begin(), attribute.strings().end());
  // Some exporters write an empty string for the default, and runtimes take it so.
  if (!attribute.s().empty()) given.push_back(attribute.s());
  for (const int64_t number : NumbersOf(attribute)) given.push_back(absl::StrCat(number));
  const std::vector<std::string_view> allowed = absl::StrSplit(choices->values, ' ');
  for (const std::string& value : given) {
    const auto matches = [&](std::string_view choice) {
      return choices->any_case ? absl::EqualsIgnoreCase(choice, value) : choice == value;
    };
    if (std::ranges::none_of(allowed, matches)) {
      c.Fail("its ", choices->attribute, " is ", Quote(value), ", and must be one of ",
             absl::StrReplaceAll(choices->values, {{" ", ", "}}));
    }
  }
}

void CheckLeast(OpContext& c, const onnx::AttributeProto& attribute) {
  const auto least = std::ranges::find(kLeast, attribute.name(), &Least::attribute);
  if (least == kLeast.end()) return;
  for (const int64_t number : NumbersOf(attribute)) {
    if (number < least->value)
      c.Fail("its ", least->attribute, " must be ", least->value, " or more");
  }
}

// What depends on two attributes, or on an input's type.
void CheckCombinations(OpContext& c) {
  if (const onnx::AttributeProto* activations = c.attribute("activations")) {
    const int each = c.op() == "LSTM" ? 3 : c.op() == "GRU" ? 2 : 1;
    const int wanted = each * (c.String("direction", "") == "bidirectional" ? 2 : 1);
    // An RNN's default has two, whatever its direction.
    if (activations->strings_size() != wanted && (each > 1 || activations->strings_size() != 2))
      c.Fail("it needs ", Count(wanted, "activation"));
  }
  if (c.op() == "Mod" && IsFloat(c.input(0).element_type) && c.Int("fmod", 0) == 0)
    c.Fail("its fmod must be 1 for floats");
  if (c.op() == "ReverseSequence" && c.Int("batch_axis", 1) == c.Int("time_axis", 0))
    c.Fail("its batch_axis and time_axis must differ");
  if (c.op() == "Resize" && c.String("mode", "") != "cubic" && c.Int("antialias", 0) == 0 &&
      c.Int("exclude_outside", 0) != 0)
    c.Fail("its exclude_outside needs the mode \"cubic\", or antialias");
  if (c.op() == "Resize" && c.String("mode", "nearest") == "nearest" && c.Int("antialias", 0) != 0)
    c.Fail("its antialias needs the mode \"linear\" or \"cubic\"");
}

}  // namespace

void CheckAttributes(OpContext& c) {
  for (const onnx::AttributeProto& attribute : c.node->attribute()) {
    CheckChoice(c, attribute);
    CheckLeast(c, attribute);
  }
  CheckCombinations(c);
}

}  // namespace onnxedit
