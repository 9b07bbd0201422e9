#include "tests/support.h"

namespace onnxedit {
namespace {

std::vector<Fault::Kind> FaultsOf(const Model& model) {
  std::vector<Fault::Kind> kinds;
  for (const Fault& fault : Check(model)) {
    if (!fault.is_warning) kinds.push_back(fault.kind);
  }
  return kinds;
}

TEST(Shapes, AreFormulasOfTheInputs) {
  const Model model = FromText(R"(g (float[n, 3] x) => (float[m] y) <int64[1] flat = {-1}> {
    twice = Concat<axis = 0>(x, x)
    y = Reshape(twice, flat)
    size = Shape<start = 1>(twice)
    found = NonZero(x)
  })");
  const Shapes shapes = InferShapes(model);
  EXPECT_EQ(TypeOf(model, "y"), "float32[6*n]");
  EXPECT_EQ(shapes[Named(model, "y")].static_dims(), std::nullopt);
  EXPECT_EQ(shapes[Named(model, "size")].static_contents().value().ToString(), "[3]");
  EXPECT_TRUE(shapes[Named(model, "found")].dims.value()[1].is_opaque());
}

TEST(Shapes, ParseATensorType) {
  EXPECT_EQ(ValueShape::FromProto(ParseTensorType("int64[1, N]").value()).ToString(), "int64[1,N]");
  EXPECT_EQ(ParseTensorType("int65[1]").status().code(), kInvalidArgument);
}

TEST(Check, GivesEachFaultItsKind) {
  const auto faults = [](std::string_view body) {
    return FaultsOf(
        FromText(absl::StrCat("g (float[2] x, float[3] z) => (float[2] y) {", body, "}")));
  };
  EXPECT_THAT(faults("y = Relu(x)"), IsEmpty());
  EXPECT_THAT(faults("y = Relu(lost)"), ElementsAre(Fault::Kind::kUndefined));
  EXPECT_THAT(faults("y = Relu(x) y = Neg(x)"), ElementsAre(Fault::Kind::kDuplicate));
  EXPECT_THAT(faults("y = Relu(t) t = Neg(x)"), ElementsAre(Fault::Kind::kOrder));
  EXPECT_THAT(faults("y = Relux(x)"), ElementsAre(Fault::Kind::kUnknownOp));
  EXPECT_THAT(faults("y = Relu<alpha = 1.0>(x)"), ElementsAre(Fault::Kind::kSchema));
  EXPECT_THAT(faults("y = Add(x, z)"), ElementsAre(Fault::Kind::kShape));
  EXPECT_THAT(faults("y = Relu(z)"), ElementsAre(Fault::Kind::kDeclared));
}

TEST(Check, SaysWhenAModelIsNewerThanTheBuild) {
  Model model = FromText("g (float[2] x) => (float[2] y) { y = Relu(x) }");
  ASSERT_THAT(
      model.EditProto([](onnx::ModelProto& proto) { proto.set_ir_version(onnx::IR_VERSION + 1); }),
      IsOk());
  EXPECT_THAT(Check(model).at(0).message, HasSubstr("is newer than"));
}

}  // namespace
}  // namespace onnxedit
