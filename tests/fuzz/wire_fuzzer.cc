// The lazy reader gives the message that protobuf's parser gives, and refuses what that refuses.
#include "onnxedit/io/splice.h"
#include "tests/fuzz/require.h"

void onnxedit::Fuzz(std::string_view input) {
  onnx::ModelProto theirs;
  const bool parses = theirs.ParseFromString(input);
  // From a file, to cross the edges of the reader's window.
  const std::shared_ptr<InputFile> file = InputFile::CreateScratch().value();
  const Blob source(FileRange{file, file->Append(input).value(), input.size()});
  WeightStore weights;
  absl::StatusOr<onnx::ModelProto> ours = ParseLazily(source, weights);
  const bool reads = ours.ok() && std::move(weights).Release(*ours).ok();
  Require(reads == parses, "both take it, or neither");
  Require(!reads || ours->SerializeAsString() == theirs.SerializeAsString(),
          "the messages are equal");
}
