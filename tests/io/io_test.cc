#include <random>

#include "onnxedit/base/wire.h"
#include "tests/support.h"

namespace onnxedit {
namespace {

TEST(Io, AProtoGoesInAndOutWithoutACopy) {
  onnx::ModelProto proto = AddWeights(4096);
  onnx::TensorProto& typed = *proto.mutable_graph()->add_initializer() =
      Tensor::Vector(std::vector<float>(512)).ToProto("typed");
  typed.clear_raw_data();
  for (int i = 0; i < 512; ++i) typed.add_float_data(2);
  const std::string before = proto.SerializeAsString();
  const char* raw = proto.graph().initializer(0).raw_data().data();
  const float* floats = typed.float_data().data();

  Model model = FromProto(std::move(proto)).value();
  EXPECT_LT(model.structure().ByteSizeLong(), 400);
  EXPECT_EQ(model.Read(Named(model, "w"))->bytes().data(), raw);
  const onnx::ModelProto back = ToProto(std::move(model)).value();
  EXPECT_EQ(back.graph().initializer(0).raw_data().data(), raw);
  EXPECT_EQ(back.graph().initializer(1).float_data().data(), floats);
  EXPECT_EQ(back.SerializeAsString(), before);
}

TEST(Io, AViewOutlivesTheModelAndItsFile) {
  const Folder folder;
  ASSERT_THAT(Save(FromProto(AddWeights(1 << 17)).value(), folder / "m.onnx",
                   {.weights = SaveOptions::Weights::kExternal}),
              IsOk());
  Tensor view;
  {
    Model model = Load(folder / "m.onnx").value();
    view = model.Read(Named(model, "w")).value();
    ASSERT_THAT(SetTensors(model, {{"w", "1"}}, {.fill = true}), IsOk());
    ASSERT_THAT(Save(model, folder / "m.onnx"), IsOk());
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "m.onnx.data"));
  EXPECT_EQ(view.View<float>().value()[100'000], 100'000);
}

TEST(Io, OneModelIsSavedInPlaceAgainAndAgain) {
  const Folder folder;
  ASSERT_THAT(Save(FromProto(AddWeights(1024)).value(), folder / "m.onnx",
                   {.weights = SaveOptions::Weights::kExternal}),
              IsOk());
  Model model = Load(folder / "m.onnx").value();
  for (int round = 1; round <= 5; ++round) {
    ASSERT_THAT(SetTensors(model, {{"w", absl::StrCat(round)}}, {.fill = true}), IsOk());
    ASSERT_THAT(Save(model, folder / "m.onnx"), IsOk());
    EXPECT_EQ(Bytes(Load(folder / "m.onnx").value()), Bytes(model));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / ""), {}), 2);
  }
}

TEST(Io, AnInputThatChangedIsCaughtAtSave) {
  const Folder folder;
  ASSERT_THAT(Save(FromProto(AddWeights(4096)).value(), folder / "m.onnx"), IsOk());
  const Model model = Load(folder / "m.onnx").value();
  std::filesystem::resize_file(folder / "m.onnx", 5000);
  EXPECT_THAT(Save(model, folder / "out.onnx"), FailsWith("changed after it was opened"));
  EXPECT_THAT(model.Read(Named(model, "w")), FailsWith("changed after it was opened"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out.onnx"));
}

TEST(Io, ATensorKeepsItsValuesWhenItsFileIsTruncated) {
  const Folder folder;
  ASSERT_THAT(Save(FromProto(AddWeights(1 << 17)).value(), folder / "m.onnx",
                   {.weights = SaveOptions::Weights::kExternal}),
              IsOk());
  Model model = Load(folder / "m.onnx").value();
  const Tensor weights = model.Read(Named(model, "w")).value();
  ASSERT_THAT(WriteTensorFile(folder / "w.npy", weights), IsOk());
  const Tensor from_npy = ReadTensorFile(folder / "w.npy").value();
  std::filesystem::resize_file(folder / "m.onnx.data", 0);
  std::filesystem::resize_file(folder / "w.npy", 0);
  EXPECT_EQ(weights.At(100'000), 100'000);
  EXPECT_EQ(from_npy, weights);
  ASSERT_THAT(SetTensors(model, {{"w", weights}}), IsOk());
  EXPECT_THAT(Save(model, folder / "out.onnx"), IsOk());
}

TEST(Io, ACancelledSaveLeavesNothing) {
  const Folder folder;
  const SaveOptions options{
      .progress = [](uint64_t done, uint64_t total) { return done < total / 2; }};
  EXPECT_THAT(Save(FromProto(AddWeights(1 << 20)).value(), folder / "m.onnx", options),
              FailsWith("cancelled"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
}

TEST(Io, PlaceholdersDoNotPassForWeights) {
  const Model model = FromProto(AddWeights(4096)).value();
  EXPECT_THAT(FromProto(model.structure()), FailsWith("data file"));
}

// Fields repeated, reordered, split and unknown: the lazy reader must give what protobuf gives.
TEST(Io, TheLazyReaderAgreesWithProtobuf) {
  std::mt19937 random(2);
  const auto field = [](int number, const std::string& bytes) {
    return FieldHeader(number, bytes.size()) + bytes;
  };
  const auto some_of = [&](const std::vector<std::string>& fields) {
    std::string bytes;
    for (size_t count = 1 + (random() % 4); count > 0; --count)
      bytes += fields[random() % fields.size()];
    return bytes;
  };
  const auto tensor = [&] {
    const std::string payload(1024 + (4 * (random() % 3)), static_cast<char>(1 + (random() % 100)));
    return some_of({field(9, payload), field(9, payload), field(4, payload), field(5, payload),
                    field(8, "name"), field(99, "unknown"), std::string("\x70\x00", 2), "\x08\x02",
                    "\x10\x01", "\xA3\x06\x08\x01\xA4\x06"});
  };
  for (int round = 0; round < 400; ++round) {
    const std::string inner = field(5, tensor());
    const std::string attribute =
        some_of({field(5, tensor()), field(5, tensor()), field(10, tensor()), field(6, inner),
                 field(1, "value")});
    const std::string graph = some_of({field(5, tensor()), field(1, field(5, attribute)),
                                       field(15, field(1, tensor())), field(77, "x")});
    const std::string bytes =
        field(7, graph) +
        some_of({field(7, inner), field(25, field(7, field(5, attribute))), "\x08\x08"});
    onnx::ModelProto expected;
    ASSERT_TRUE(expected.ParseFromString(bytes));
    ASSERT_EQ(Bytes(LoadBytes(bytes).value()), expected.SerializeAsString()) << "round " << round;
    const std::string cut = bytes.substr(0, random() % bytes.size());
    ASSERT_EQ(LoadBytes(cut).ok(), expected.ParseFromString(cut) && expected.has_graph())
        << "round " << round;
  }
}

}  // namespace
}  // namespace onnxedit
