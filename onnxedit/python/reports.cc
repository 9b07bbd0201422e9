// The plain objects that calls return.
#include "absl/strings/str_join.h"
#include "onnxedit/compare.h"
#include "onnxedit/diff.h"
#include "onnxedit/info.h"
#include "onnxedit/io.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

std::string ShortRepr(nb::handle value) {
  constexpr size_t kMostShown = 6;
  if (!nb::isinstance<nb::list>(value) || nb::len(value) <= kMostShown)
    return nb::repr(value).c_str();
  std::string text = "[";
  for (size_t i = 0; i < kMostShown; ++i) absl::StrAppend(&text, nb::repr(value[i]).c_str(), ", ");
  return absl::StrCat(text, "... ", nb::len(value) - kMostShown, " more]");
}

// A class of read-only fields, with a repr that lists them.
template <typename T>
class Record {
 public:
  Record(nb::module_& module, const char* name, const char* doc) : type_(module, name, doc) {
    type_.def("__repr__", [name, fields = fields_](nb::handle self) {
      const auto show = [&](std::string* out, const char* field) {
        absl::StrAppend(out, field, "=", ShortRepr(self.attr(field)));
      };
      return absl::StrCat(name, "(", absl::StrJoin(*fields, ", ", show), ")");
    });
  }

  template <typename Get>
  Record& Field(const char* name, Get get, const char* doc = "") {
    fields_->push_back(name);
    return Detail(name, get, doc);
  }
  // One that the repr leaves out.
  template <typename Get>
  Record& Detail(const char* name, Get get, const char* doc = "") {
    type_.def_prop_ro(
        name, [get](const T& self) { return std::invoke(get, self); }, doc, nb::rv_policy::move);
    return *this;
  }
  // So that `assert result` means something.
  template <typename Get>
  Record& Truth(Get get) {
    type_.def("__bool__", [get](const T& self) -> bool { return std::invoke(get, self); });
    return *this;
  }

 private:
  nb::class_<T> type_;
  std::shared_ptr<std::vector<const char*>> fields_ = std::make_shared<std::vector<const char*>>();
};

template <typename T>
auto OrNone(std::string T::* field) {
  return [field](const T& self) {
    return (self.*field).empty() ? std::nullopt : std::optional(self.*field);
  };
}

void DefineEditReports(nb::module_& module) {
  using Change = EditReport::Change;
  Record<Change>(module, "Change", "One thing that an edit changed.")
      .Field("kind", &Change::kind, "\"input\", \"output\", \"tensor\", \"node\", ...")
      .Field("name", &Change::name)
      .Field("old", OrNone(&Change::before), "None for what was added.")
      .Field("new", OrNone(&Change::after), "None for what was removed.");
  Record<EditReport>(module, "EditReport", "What an edit did.")
      .Field("changes", &EditReport::changes)
      .Field("notes", &EditReport::notes, "What was left alone, or could not be told.");
  Record<SaveReport::File>(module, "WrittenFile", "A file of a save.")
      .Field("path", &SaveReport::File::path)
      .Field("bytes", &SaveReport::File::bytes);
  Record<SaveReport>(module, "SaveReport", "What a save did.")
      .Field("written", &SaveReport::written)
      .Field("removed", &SaveReport::removed, "Its data files that nothing refers to any more.");
}

void DefineFindings(nb::module_& module) {
  Record<ModelInfo>(module, "Info", "Counts over all graphs.")
      .Field("nodes", &ModelInfo::nodes)
      .Field("tensors", &ModelInfo::constants)
      .Field("parameters", &ModelInfo::parameters)
      .Field("weight_bytes", &ModelInfo::weight_bytes)
      .Field(
          "ops", [](const ModelInfo& info) { return Py<"dict[str, int]">{ToDict(info.ops)}; },
          "The most frequent first.");
  Record<DataFile>(module, "DataFile", "An external data file that a model was loaded with.")
      .Field("location", &DataFile::location)
      .Field("bytes", &DataFile::bytes)
      .Field("tensors", &DataFile::tensors)
      .Field("readable", [](const DataFile& file) { return file.fault.ok(); });
  Record<TensorStats>(module, "Stats", "Of a tensor. NaN and Inf are only counted.")
      .Field("min", &TensorStats::min)
      .Field("max", &TensorStats::max)
      .Field("mean", &TensorStats::mean)
      .Field("nan", &TensorStats::nans)
      .Field("inf", &TensorStats::infinities);
  Record<PyFault>(module, "Fault", "A finding of Model.check.")
      .Field("message", &PyFault::message)
      .Field("is_warning", &PyFault::is_warning, "Worth knowing, but the model is sound.")
      .Detail("node", &PyFault::node)
      .Detail("value", &PyFault::value);
}

void DefineComparisons(nb::module_& module) {
  Record<Difference>(module, "Difference", "How far apart two tensors are.")
      .Field("passed", &Difference::passed)
      .Field("max_abs", &Difference::max_absolute)
      .Field("max_rel", &Difference::max_relative)
      .Field("cosine", &Difference::cosine)
      .Field("mismatch", OrNone(&Difference::mismatch),
             "Why no tolerance would do, such as another shape.")
      .Detail("max_abs_at", &Difference::max_absolute_at)
      .Detail("max_rel_at", &Difference::max_relative_at)
      .Detail("elements", &Difference::elements)
      .Detail("unequal", &Difference::unequal)
      .Detail("outside", &Difference::outside, "The elements outside the tolerance.")
      .Detail("atol", &Difference::atol)
      .Detail("rtol", &Difference::rtol)
      .Truth(&Difference::passed);
  using Entry = ModelDiff::Entry;
  Record<Entry>(module, "DiffEntry", "One thing that differs between two models.")
      .Field("kind", &Entry::kind)
      .Field("name", &Entry::name)
      .Field("old", OrNone(&Entry::before))
      .Field("new", OrNone(&Entry::after))
      .Detail("values", &Entry::values, "For a weight of the same shape.");
  Record<ModelDiff>(module, "Diff", "What differs between two models; true if anything does.")
      .Field("same", &ModelDiff::same)
      .Field("entries", &ModelDiff::entries)
      .Field("renamed", &ModelDiff::renamed,
             "Nodes that match under other names, which is no difference.")
      .Truth([](const ModelDiff& diff) { return !diff.same(); });
  Record<OutputComparison>(module, "OutputComparison", "One output, over all samples.")
      .Field("name", &OutputComparison::name)
      .Field("difference", &OutputComparison::difference)
      .Detail("worst_sample", &OutputComparison::worst_sample)
      .Detail("rows", &OutputComparison::rows, "Rows of scores.")
      .Detail("rows_agreeing", &OutputComparison::rows_agreeing, "Those with the same best class.");
  Record<Divergence>(module, "Divergence", "The first node whose result differs.")
      .Field("node", &Divergence::node)
      .Field("op", &Divergence::op)
      .Field("value", &Divergence::value)
      .Field("difference", &Divergence::difference);
  Record<Comparison>(module, "Comparison", "Whether results agree; true if they do.")
      .Field("passed", &Comparison::passed)
      .Field("samples", &Comparison::samples)
      .Field("outputs", &Comparison::outputs)
      .Field("divergence", &Comparison::divergence, "With layers=True.")
      .Field("notes", &Comparison::notes)
      .Detail("never_taken", &Comparison::never_taken,
              "The branches and loop bodies that no sample entered.")
      .Detail("broken", OrNone(&Comparison::broken),
              "Why the second model failed on a made-up sample that the first ran on.")
      .Field(
          "failures",
          [](const Comparison& comparison) {
            std::vector<std::string> messages;
            for (const absl::Status& failure : comparison.failures)
              messages.emplace_back(failure.message());
            return messages;
          },
          "Of samples that could not be read or run.")
      .Truth(&Comparison::passed);
  Record<Verification>(module, "Verification", "Whether an edit kept what it should; true if so.")
      .Field("passed", &Verification::passed)
      .Field("summary", &Verification::summary)
      .Detail("compared", &Verification::compared, "Whether the results had to agree.")
      .Detail("comparison", &Verification::comparison)
      .Truth(&Verification::passed);
}

}  // namespace

void DefineReports(nb::module_& module) {
  DefineEditReports(module);
  DefineFindings(module);
  DefineComparisons(module);
}

}  // namespace onnxedit::python
