#include <unistd.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "profiles/encoding.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

void validate(SourceState& state) {
  Catalog& catalog = state.catalog;
  validate_attributes(state.context, catalog.attributes);
  for (TensorInfo& tensor : catalog.tensors) {
    validate_tensor(state.context, tensor);
    for (PartInfo& part : tensor.parts) {
      if (!part.encoding.empty() && !part.reader && part.location.store) {
        part.reader = open_decoder(state.context, part);
      }
    }
  }
}

void index(SourceState& state, bool from_files) {
  Catalog& catalog = state.catalog;
  check_limit(state.context.limits, Limit::Tensors, catalog.tensors.size(), "the count of tensors");
  state.by_name = sort_by_name(catalog);
  state.by_place = sort_by_place(catalog);
  add_granule_cache(state.context.limits, catalog);
  if (from_files) {
    limit_expansion(state.context, catalog);
  }
  // With views, a part that starts much earlier may still reach a later one.
  state.reach.reserve(state.by_place.size());
  const Store* store = nullptr;
  for (const Location* place : state.by_place) {
    const bool same_store = std::exchange(store, place->store.get()) == place->store.get();
    state.reach.push_back(
        std::max(same_store ? state.reach.back() : 0, place->offset + place->length));
  }
}

}  // namespace

Source SourceState::make(Catalog catalog, const Context& context, bool map, Provenance provenance,
                         std::shared_ptr<const Manifest> manifest, bool from_files) {
  if (catalog.attributes.is_null()) {
    catalog.attributes = Value::map();
  }
  auto state = std::make_shared<SourceState>(
      SourceState{std::move(catalog), context, map, provenance, std::move(manifest)});
  in_file(state->catalog.path, [&] {
    validate(*state);
    index(*state, from_files);
  });
  return Source(std::move(state));
}

Source SourceState::derive(const Source& parent, Catalog catalog) {
  auto state = std::make_shared<SourceState>(
      SourceState{std::move(catalog), parent.context(), of(parent).map});
  index(*state, false);
  return Source(std::move(state));
}

std::shared_ptr<const TensorInfo> SourceState::share(const Source& source,
                                                     const TensorInfo& tensor) {
  return {source.state_, &tensor};
}

bool SourceState::owns_its_pages(const PartInfo& part) const {
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const Location* own = &part.location;
  const auto same = std::ranges::equal_range(by_place, place_of(own), {}, place_of);
  // Whether the part at `next` starts on a page that no earlier one touches.
  const auto starts_apart = [&](auto next) {
    return next == by_place.begin() || next == by_place.end() ||
           next[-1]->store != next[0]->store ||
           (reach[next - by_place.begin() - 1] - 1) / page < next[0]->offset / page;
  };
  return !same.empty() && starts_apart(same.begin()) && starts_apart(same.end());
}

Source::Source(Catalog catalog, const Context& context)
    : Source(SourceState::make(std::move(catalog), context, true)) {}

const Catalog& Source::catalog() const { return state_->catalog; }
const Context& Source::context() const { return state_->context; }
Provenance Source::provenance() const { return state_->provenance; }
const Manifest* Source::manifest() const { return state_->manifest.get(); }

std::vector<Tensor> Source::tensors() const {
  return map_to_vector(state_->by_name, [&](const TensorInfo* t) { return Tensor(state_, *t); });
}

std::optional<Tensor> Source::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      state_->by_name, name, {}, [](const TensorInfo* t) { return std::string_view(t->name); });
  if (found == state_->by_name.end() || (*found)->name != name) {
    return std::nullopt;
  }
  return Tensor(state_, **found);
}

Tensor Source::tensor(std::string_view name) const {
  if (auto found = find(name)) {
    return *std::move(found);
  }
  throw Error(ErrorKind::NotFound, fmt::format("there is no tensor '{}'", name))
      .in_file(catalog().path);
}

}  // namespace zt
