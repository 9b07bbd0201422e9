#include "onnxedit/edit/repair/growth.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"

namespace onnxedit {
namespace {

std::string KeyOf(std::span<const Dim> dims) {
  return absl::StrJoin(dims, ",", [](std::string* out, const Dim& dim) { *out += dim.ToString(); });
}

}  // namespace

bool Sizes::AnyGrew() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (Grew(axis)) return true;
  }
  return false;
}

Growth::Growth(Inference& inference, const InferenceResult& before, const DimsChange& change)
    : inference_(inference), change_(change) {
  for (const InferenceResult::Pin& pin : before.pins) {
    const std::vector<Dim> symbols = pin.size.Symbols();
    if (symbols.size() != 1 || !change.mentioned.contains(symbols[0].ToString())) continue;
    const auto value = ExactDiv(pin.value, ExactDiv(pin.size, symbols[0])).constant();
    if (value && (pin.node->Is("Reshape") || pin.node->Is("Concat"))) {
      pinned_.try_emplace(symbols[0].ToString(), *value);
    }
  }
}

Dim Growth::Was(const Dim& old) const {
  return old.Substitute([&](const Dim& symbol) -> Dim {
    const std::string name = symbol.ToString();
    if (const auto pin = pinned_.find(name); pin != pinned_.end()) return pin->second;
    const auto found = change_.symbols.find(name);
    return found == change_.symbols.end() ? symbol : found->second;
  });
}

std::optional<Shape> Growth::OldDims(const Value& value) const {
  std::optional<Shape> dims = inference_.Before(Original(value)).dims;
  for (size_t axis = 0; dims && axis < dims->size(); ++axis) (*dims)[axis] = Was((*dims)[axis]);
  return dims;
}

std::optional<Sizes> Growth::SizesOf(const Value& value) const {
  std::optional<Shape> was = OldDims(value);
  const std::optional<Shape>& now = inference_.Now(value).dims;
  if (!was || !now || was->size() != now->size()) return std::nullopt;
  return Sizes{*std::move(was), *now};
}

std::optional<Dims> Growth::OldSample(const Value& value) const {
  constexpr std::array<int64_t, 8> kPrimes = {1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049};
  ValueShape sample = inference_.Before(Original(value));
  if (!sample.dims) return std::nullopt;
  for (Dim& dim : *sample.dims) {
    dim = dim.Substitute([&](const Dim& symbol) -> Dim {
      const std::string name = symbol.ToString();
      if (const auto pin = pinned_.find(name); pin != pinned_.end()) return pin->second;
      return samples_.try_emplace(name, kPrimes[samples_.size() % kPrimes.size()]).first->second;
    });
  }
  return sample.static_dims();
}

bool Growth::IsOpaque(const Value& value) const {
  const std::optional<Shape>& dims = inference_.Now(value).dims;
  return !dims || std::ranges::any_of(*dims, &Dim::is_opaque);
}

bool Growth::IsLiteral(const Value& value) const {
  constexpr size_t kLongestSearch = 64;
  std::vector<const Value*> pending = {&value};
  for (size_t i = 0; i < pending.size(); ++i) {
    if (pending[i] == nullptr || pending[i]->has_data()) continue;
    const Node* node = pending[i]->producer();
    if (node == nullptr || pending.size() > kLongestSearch) return false;
    std::ranges::copy(node->inputs(), std::back_inserter(pending));
  }
  return true;
}

void Growth::See(const Value& value, std::optional<size_t> batch_axis) {
  const std::optional<Sizes> sizes = SizesOf(value);
  if (!sizes) return;
  for (size_t axis = 0; axis < sizes->rank(); ++axis) {
    if (sizes->now[axis].is_constant()) continue;
    std::vector<Source>& sources = sources_[sizes->now[axis].ToString()];
    if (sources.empty() || !sources.back().value->graph().Encloses(value.graph()))
      sources.push_back({&value, axis});
  }
  if (!sizes->AnyGrew()) return;
  const auto learn = [&](const std::string& key, const Shape& now) {
    const auto [entry, is_new] = became_.try_emplace(key, now);
    if (entry->second != now) entry->second.reset();
  };
  bool spatial = false;
  for (size_t axis = 0; axis < sizes->rank(); ++axis) {
    if (!sizes->Grew(axis) || batch_axis == axis) continue;
    learn(sizes->was[axis].ToString(), {sizes->now[axis]});
    spatial |= axis >= 2;
  }
  if (spatial)
    learn("[" + KeyOf(std::span(sizes->was).subspan(2)),
          Shape(sizes->now.begin() + 2, sizes->now.end()));
}

bool Growth::Start(const Model& model) {
  bool any_grew = false;
  for (const Value* input : model.required_inputs()) {
    const std::optional<Sizes> sizes = SizesOf(*input);
    any_grew |= sizes && sizes->AnyGrew();
  }
  for (const auto& [input, axis] : change_.batch_axes) {
    const std::optional<Sizes> sizes = SizesOf(*input);
    if (!sizes || !sizes->Grew(axis) || !sizes->was[axis].is_constant()) continue;
    if (!batch_grew()) {
      old_batch_ = sizes->was[axis].constant().value_or(0);
      new_batch_ = sizes->now[axis];
    }
    if (sizes->now[axis] == new_batch_) batch_inputs_.push_back({input, axis});
  }
  for (const Value* input : model.required_inputs()) {
    const auto batch = std::ranges::find(batch_inputs_, input, &Source::value);
    const auto batch_axis =
        batch == batch_inputs_.end() ? std::nullopt : std::optional(batch->axis);
    See(*input, batch_axis);
    const std::optional<Sizes> sizes = SizesOf(*input);
    for (size_t axis = 0; sizes && sizes->rank() >= 4 && axis < sizes->rank(); ++axis) {
      if (sizes->Grew(axis) && axis != batch_axis)
        picture_sides_.insert(sizes->was[axis].constant().value_or(0));
    }
  }
  return any_grew;
}

std::optional<Dim> Growth::Became(const Dim& was) const {
  const auto found = became_.find(was.ToString());
  if (found == became_.end() || !found->second) return std::nullopt;
  return found->second->front();
}

std::optional<Shape> Growth::Became(const Shape& spatial) const {
  const auto found = became_.find("[" + KeyOf(spatial));
  return found == became_.end() ? std::nullopt : found->second;
}

std::optional<Growth::Source> Growth::SourceOf(const Dim& size, const Graph& scope) const {
  const auto found = sources_.find(size.ToString());
  if (found == sources_.end()) return std::nullopt;
  for (const Source& source : found->second) {
    if (scope.Find(source.value->name()) == source.value) return source;
  }
  return std::nullopt;
}

}  // namespace onnxedit
