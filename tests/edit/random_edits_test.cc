#include <algorithm>
#include <random>

#include "absl/strings/str_replace.h"
#include "onnxedit/commands/script.h"
#include "tests/support.h"

namespace onnxedit {
namespace {

// $v and $w are values, $n is a new name, $o is an op.
const std::vector<std::string> kEdits = {
    "rename $v=$n",
    "rename $v=$w",
    "remove-node --nodes $v",
    "remove-node --nodes $v --downstream",
    "insert-node $o --after $v",
    "insert-node Add --after $v --with $w",
    "insert-node Cast --after $v --attr to=11",
    "replace-node --nodes $v --to $o",
    "rewire $v=$w",
    "add-output $v",
    "remove-output $v",
    "add-input $n=float[2]",
    "add-tensor $n=[1,2]",
    "add-node '$n = $o($v)'",
    "set-type $v=float16",
    "set-attr axis=0 --nodes $v",
    "set-tensor $v=2",
    "set-dims --batch 3",
    "extract --outputs $v",
    "extract --inputs $v",
    "infer-shapes",
    "convert --float16",
    "convert --opset 19",
    "simplify",
};
const std::vector<std::string> kOps = {"Relu", "Identity", "Neg", "Shape", "Transpose", "Not"};

std::vector<std::string> FaultsOf(const Model& model) {
  std::vector<std::string> messages;
  for (const Fault& fault : Check(model)) {
    if (!fault.is_warning && fault.kind != Fault::Kind::kUntyped) messages.push_back(fault.message);
  }
  return messages;
}

std::string RandomEdit(const Model& model, std::mt19937& random) {
  std::vector<std::string> names;
  for (const Graph* scope : model.scopes()) {
    for (const Value* value : ValuesOf(*scope)) names.emplace_back(value->name());
  }
  const auto pick = [&](const std::vector<std::string>& from) {
    return from[random() % from.size()];
  };
  const std::string edit = pick(kEdits);
  return absl::StrReplaceAll(edit, {{"$v", pick(names)},
                                    {"$w", pick(names)},
                                    {"$o", pick(kOps)},
                                    {"$n", absl::StrCat("n", random() % 1000)}});
}

TEST(RandomEdits, LeaveASoundModelOrTheSameOne) {
  std::vector<std::filesystem::path> cases(std::filesystem::directory_iterator(ONNXEDIT_CASES), {});
  std::ranges::sort(cases);
  std::mt19937 random(1);
  int applied = 0;
  for (const std::filesystem::path& path : cases) {
    Model model = Load(path).value();
    if (!FaultsOf(model).empty()) continue;
    for (int step = 0; step < 40; ++step) {
      const std::string before = Bytes(model);
      const std::string edit = RandomEdit(model, random);
      SCOPED_TRACE(absl::StrCat(path.filename().string(), ", step ", step, ": ", edit));
      const absl::StatusOr<Script> script = Script::Parse(edit, "script");
      ASSERT_THAT(script, IsOk());
      if (script->Apply(model).ok()) {
        ++applied;
        ASSERT_THAT(FaultsOf(model), testing::IsEmpty());
      } else {
        ASSERT_EQ(Bytes(model), before);
      }
      ExpectIndexIsTrue(model);
    }
  }
  EXPECT_GT(applied, 500);
}

}  // namespace
}  // namespace onnxedit
