// Sessions, compare and verify.
#include <chrono>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/compare.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/session.h"

namespace onnxedit::python {
namespace {

using Inputs = Py<"collections.abc.Mapping[str, numpy.typing.ArrayLike] | numpy.typing.ArrayLike">;
using Samples =
    Py<"collections.abc.Mapping[str, numpy.typing.ArrayLike] | numpy.typing.NDArray[typing.Any] | "
       "list[dict[str, numpy.typing.NDArray[typing.Any]]] | str | os.PathLike[str]">;
using Text = const std::string&;

// A bare array is for the only one of `values`.
NamedTensors ToTensors(nb::handle given, std::span<const Value* const> values) {
  if (given.is_none() || nb::hasattr(given, "items")) {
    const auto pairs = ToPairs(given, ToTensor);
    return {pairs.begin(), pairs.end()};
  }
  if (values.size() != 1) Raise(Invalid("give a dict of arrays, for ", QuoteList(NamesOf(values))));
  return {{values[0]->name(), ToTensor(given)}};
}

// The command says which inputs it makes up. Here a forgotten or mistyped one would pass unseen.
void CheckInputs(const Model& model, const Sample& sample) {
  for (const auto& [name, tensor] : sample.tensors) {
    const Value* input = OwnerOf(name, model);
    if (input == nullptr || !input->is_input())
      Raise(NotFound("there is no input ", Quote(name), "; the model has ",
                     QuoteList(NamesOf(model.graph().inputs()))));
  }
  absl::flat_hash_set<const Value*> given;
  for (Text name : OrRaise(NamesIn(sample))) given.insert(OwnerOf(name, model));
  std::vector<std::string> missing = NamesOf(model.required_inputs());
  std::erase_if(missing, [&](Text name) { return given.contains(model.graph().Find(name)); });
  if (!missing.empty())
    Raise(Invalid("there is no array for ", QuoteList(missing),
                  "; make_inputs can make up the rest"));
}

bool IsPath(nb::handle given) {
  return nb::isinstance<nb::str>(given) || nb::hasattr(given, "__fspath__");
}

std::vector<Sample> ToSamples(nb::handle given, const Model& model, Port::Role role) {
  if (IsPath(given)) return OrRaise(FindSamples({ToPath(given)}, model, role));
  const std::vector<const Value*> values =
      role == Port::Role::kInput ? model.required_inputs() : model.graph().outputs();
  const bool is_list = nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given);
  std::vector<Sample> samples;
  for (const nb::object& item : is_list ? ToItems(given) : std::vector{nb::borrow(given)}) {
    if (is_list && !nb::hasattr(item, "items")) RaiseWrongType("a dict for each sample", item);
    samples.push_back({.name = absl::StrCat(samples.size()), .tensors = ToTensors(item, values)});
  }
  if (samples.empty()) Raise(Invalid("the list of samples is empty"));
  return samples;
}

CompareOptions ToOptions(const PyModel& model, Optional<Samples> inputs, Optional<DimsByName> dims,
                         uint64_t seed, std::optional<double> atol, std::optional<double> rtol) {
  if (!(atol.value_or(0) >= 0 && rtol.value_or(0) >= 0))
    Raise(Invalid("a tolerance cannot be negative"));
  CompareOptions options{.inputs = {ToNamedDims(ObjectOf(dims)), seed}, .tolerance = {atol, rtol}};
  if (inputs) options.samples = ToSamples(inputs->object, model->Get(), Port::Role::kInput);
  for (const Sample& sample : options.samples) {
    if (sample.files.empty() || &sample == &options.samples[0]) CheckInputs(model->Get(), sample);
  }
  return options;
}

struct PySession {
  // `owned` is the model as it was when the session was made.
  PySession(Model owned, const SessionOptions& options)
      : model(std::move(owned)),
        session(Stoppably([&] { return Session::Create(model, options); })) {}

  Arrays Run(nb::handle inputs, const InputOptions& options = {}) {
    const Sample sample{.name = "inputs", .tensors = ToTensors(inputs, model.required_inputs())};
    if (!inputs.is_none()) CheckInputs(model, sample);
    const auto run = [&]() -> absl::StatusOr<NamedTensors> {
      ABSL_ASSIGN_OR_RETURN(const NamedTensors fitted, ReadInputs(model, sample, options));
      return session.Run(fitted);
    };
    const auto start = std::chrono::steady_clock::now();
    const NamedTensors outputs = was_quick ? WithoutGil(run) : Stoppably(run);
    was_quick = std::chrono::steady_clock::now() - start < std::chrono::milliseconds(5);
    return ToWritableArrays(outputs);
  }

  Model model;
  Session session;
  // Then a thread that can be stopped would cost more than the run.
  bool was_quick = false;
};

PySession Open(const PyModel& self, Optional<ValueNames> outputs, bool optimize, Text provider) {
  SessionOptions options{.optimize = optimize, .provider = provider};
  if (outputs) {
    const std::vector<std::string> patterns = ToValueNames(self, outputs->object);
    if (patterns.empty()) Raise(Invalid("the list of outputs is empty"));
    options.outputs = NamesOf(OrRaise(SelectValues(self->Get(), patterns)));
  }
  return {self->Get().Clone(), options};
}

Comparison CompareModels(
    const PyModel& a,
    const Py<"onnxedit.Model | collections.abc.Mapping[str, numpy.typing.ArrayLike] | "
             "numpy.typing.NDArray[typing.Any] | list[dict[str, numpy.typing.NDArray[typing.Any]]] "
             "| str | os.PathLike[str]">& b,
    Optional<Samples> inputs, Optional<DimsByName> dims, uint64_t seed, std::optional<double> atol,
    std::optional<double> rtol, bool layers, Text provider) {
  // ONNX's test data has the inputs beside the expected outputs.
  const bool has_inputs =
      IsPath(b.object) && HoldsTestData(ToPath(b.object)) && !a->Get().required_inputs().empty();
  CompareOptions options = ToOptions(a, inputs, dims, seed, atol, rtol);
  if (!inputs && has_inputs) options.samples = ToSamples(b.object, a->Get(), Port::Role::kInput);
  options.layers = layers;
  options.provider = provider;
  if (nb::isinstance<PyModel>(b.object)) {
    const auto& other = nb::cast<const PyModel&>(b.object);
    const SharedModel::Lease lease(*other.shared);
    const Model& second = other->Get();
    return a->Read([&](const Model& first) { return Compare(first, second, options); });
  }
  if (nb::hasattr(b.object, "opset_import"))
    RaiseWrongType("an onnxedit.Model, which from_proto gives", b.object);
  if (options.samples.empty() && !a->Get().required_inputs().empty())
    Raise(Invalid("give the inputs that the expected outputs came from, or a second Model"));
  const std::vector<Sample> expected = ToSamples(b.object, a->Get(), Port::Role::kOutput);
  return a->Read([&](const Model& model) { return Compare(model, expected, options); });
}

Verification VerifyEdit(
    const PyModel& original, const PyModel& edited,
    const Py<"typing.Literal['same', 'part', 'float16', 'quantized', 'runs']">& expect,
    Optional<Samples> inputs, Optional<DimsByName> dims, uint64_t seed, std::optional<double> atol,
    std::optional<double> rtol) {
  // In the order of Expectation.
  const std::vector<std::string> names = {"runs", "same", "part", "float16", "quantized"};
  const auto found = std::ranges::find(names, ToString(expect.object));
  if (found == names.end()) Raise(Invalid("expect is one of ", QuoteList(names)));
  const CompareOptions options = ToOptions(original, inputs, dims, seed, atol, rtol);
  const SharedModel::Lease lease(*edited.shared);
  const Model& result = edited->Get();
  return original->Read([&](const Model& model) {
    return Verify(model, result, static_cast<Expectation>(found - names.begin()), options);
  });
}

}  // namespace

void DefineRunning(nb::module_& module, nb::class_<PyModel>& model) {
  const auto none = nb::none();
  nb::class_<PySession>(module, "Session", "See Model.session.")
      .def(
          "run",
          [](PySession& self, Optional<Inputs> inputs) { return self.Run(ObjectOf(inputs)); },
          "inputs"_a = none, "As Model.run. Several threads may call it at once.");

  model
      .def("session", Open, nb::kw_only(), "outputs"_a = none, "optimize"_a = true,
           "provider"_a = "cpu",
           "Prepares the model, as it is now, for many runs.\n\n"
           "optimize: lets ONNX Runtime rewrite the graph, as in deployment.")
      .def(
          "run",
          [](const PyModel& self, Optional<Inputs> inputs, Optional<ValueNames> outputs,
             Optional<DimsByName> dims, uint64_t seed, Text provider) {
            return Open(self, outputs, false, provider)
                .Run(ObjectOf(inputs), {ToNamedDims(ObjectOf(dims)), seed});
          },
          "inputs"_a = none, nb::kw_only(), "outputs"_a = none, "dims"_a = none, "seed"_a = 0,
          "provider"_a = "cpu",
          "Runs it in ONNX Runtime, unsaved edits included, and gives the outputs by name.\n\n"
          "inputs: arrays by name, or one array. With none, they are made up from `dims` and "
          "`seed`.\n"
          "outputs: any values of the main graph, by name or glob.")
      .def(
          "make_inputs",
          [](const PyModel& self, Optional<Inputs> given, Optional<DimsByName> dims,
             uint64_t seed) {
            const Sample sample{
                .name = "inputs",
                .tensors = ToTensors(ObjectOf(given), self->Get().required_inputs())};
            const InputOptions options{ToNamedDims(ObjectOf(dims)), seed};
            return ToWritableArrays(self->Read(
                [&](const Model& source) { return ReadInputs(source, sample, options); }));
          },
          "given"_a = none, nb::kw_only(), "dims"_a = none, "seed"_a = 0,
          "Completes `given` with seeded, valid inputs: indices stay in range, and masks are "
          "ones.");

  module.def(
      "compare", CompareModels, "a"_a, "b"_a, "inputs"_a = none, nb::kw_only(), "dims"_a = none,
      "seed"_a = 0, "atol"_a = none, "rtol"_a = none, "layers"_a = false, "provider"_a = "cpu",
      "Holds model `b` against the reference `a`, or `a` against the expected outputs `b`.\n\n"
      "inputs: a sample, a list of dicts, or the path of a file or folder. Default: several\n"
      "    made-up ones, or those beside `b` if that is a folder of ONNX's test data.\n"
      "layers: compares inner values too, and finds the first node that diverges.");
  module.def(
      "verify", VerifyEdit, "original"_a, "edited"_a, "expect"_a = "same", nb::kw_only(),
      "inputs"_a = none, "dims"_a = none, "seed"_a = 0, "atol"_a = none, "rtol"_a = none,
      "Runs an edited model beside a copy from before the edit, as --verify does.\n\n"
      "inputs: real samples for the original, as for compare. Default: several made-up ones.\n"
      "expect: \"same\" results, row by row after a change of batch; \"part\" after extract;\n"
      "    \"float16\" or \"quantized\" for their tolerances; or only that it \"runs\".");
}

}  // namespace onnxedit::python
