// Source, Tensor and Part.
#include <unistd.h>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/values.hpp"
#include "pipeline/stream.hpp"
#include "profiles/encoding.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

void index(SourceState& state, bool from_files) {
  Catalog& catalog = state.catalog;
  check_limit(state.context.limits, &Limits::tensors, catalog.tensors.size(),
              "the count of tensors");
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

// Runs `body`, and adds the tensor and the input's path to an error that lacks them.
template <class Body>
decltype(auto) with_error_context(const SourceState& source, const TensorInfo& tensor,
                                  const Body& body) {
  return in_file(source.catalog.path, [&] { return in_tensor(tensor.name, body); });
}

// What a part cannot give, or else why its tensor gives nothing.
[[noreturn]] void refuse(const SourceState& source, const TensorInfo& tensor, ErrorKind kind,
                         const std::string& cause) {
  with_error_context(source, tensor, [&] { require_readable(tensor); });
  throw Error(kind, cause).in_tensor(tensor.name).in_file(source.catalog.path);
}

bool is_located(const TensorInfo& tensor, const PartInfo& part) {
  return tensor.unreadable.empty() && part.location.store && part.encoding.empty();
}

// Nothing if the part cannot be mapped.
std::optional<Bytes> map_part(const SourceState& source, const TensorInfo& tensor,
                              const PartInfo& part) {
  const auto start = source.map && is_located(tensor, part) ? part.location.store->map() : nullptr;
  if (!start) {
    return std::nullopt;
  }
  return Bytes{{start.get() + part.location.offset, part.length}, true, start};
}

}  // namespace

Source SourceState::make(Catalog catalog, const Context& context, bool map, Provenance provenance,
                         std::shared_ptr<const Manifest> manifest, bool from_files) {
  if (catalog.attributes.is_null()) {
    catalog.attributes = Value::map();
  }
  auto state = std::make_shared<SourceState>(
      SourceState{std::move(catalog), context, map, provenance, std::move(manifest), from_files});
  in_file(state->catalog.path, [&] {
    validate_attributes(context, state->catalog.attributes);
    for (TensorInfo& tensor : state->catalog.tensors) {
      validate_tensor(context, tensor);
      for (PartInfo& part : tensor.parts) {
        if (!part.encoding.empty() && !part.reader && part.location.store) {
          part.reader = open_decoder(context, part);
        }
      }
    }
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
  fail_in_file(catalog().path, ErrorKind::NotFound, "there is no tensor '{}'", name);
}

Caps Part::caps() const {
  Caps caps{.map = map_part(*source_, *tensor_, *part_).has_value(),
            .locate = is_located(*tensor_, *part_),
            .verify = tensor_->unreadable.empty() && digest_algorithm(part_->digest).has_value()};
  if (caps.locate) {
    const std::uint64_t offset = part_->location.offset;
    caps.alignment = offset == 0 ? std::uint64_t{1} << 63 : offset & (0 - offset);
    caps.evict = source_->owns_its_pages(*part_);
  }
  return caps;
}

Bytes Part::bytes() const {
  if (auto borrowed = map_part(*source_, *tensor_, *part_)) {
    return *std::move(borrowed);
  }
  if (!is_located(*tensor_, *part_)) {  // a decoded length is only a claim
    with_error_context(*source_, *tensor_, [&] {
      check_limit(source_->context.limits, &Limits::decoded_bytes, part_->length,
                  "its decoded size");
    });
  }
  const std::shared_ptr<std::byte[]> copy =
      std::make_unique_for_overwrite<std::byte[]>(part_->length);
  read(0, {copy.get(), part_->length});
  return {{copy.get(), part_->length}, false, copy};
}

Bytes Part::map() const {
  if (auto borrowed = map_part(*source_, *tensor_, *part_)) {
    return *std::move(borrowed);
  }
  refuse(*source_, *tensor_, ErrorKind::Unsupported,
         fmt::format("part '{}' cannot be mapped; bytes() or read() give it", part_->name));
}

Location Part::locate() const {
  if (!is_located(*tensor_, *part_)) {
    refuse(*source_, *tensor_, ErrorKind::Unsupported,
           fmt::format("the decoded bytes of part '{}' are not one range of a file", part_->name));
  }
  return part_->location;
}

void Part::read(std::uint64_t offset, MutableByteSpan out) const {
  with_error_context(*source_, *tensor_, [&] { read_part(*tensor_, *part_, offset, out); });
}

Verified Part::verify() const {
  const StreamItem item{tensor_, part_};
  with_error_context(*source_, *tensor_,
                     [&] { stream(source_->context, {&item, 1}, {.task = "verifying"}); });
  return digest_algorithm(part_->digest) ? Verified::Digest : Verified::NoDigest;
}

void Part::prefetch() const {
  if (const Location& location = part_->location; location.store && tensor_->unreadable.empty()) {
    location.store->prefetch(location.offset, location.length);
  }
}

void Part::evict() const {
  const Location location = locate();
  if (!source_->owns_its_pages(*part_)) {
    refuse(*source_, *tensor_, ErrorKind::Unsupported,
           fmt::format("part '{}' has no pages of its own to evict", part_->name));
  }
  location.store->evict(location.offset, location.length);
}

std::vector<Part> Tensor::parts() const {
  return map_to_vector(tensor_->parts,
                       [&](const PartInfo& part) { return Part(source_, *tensor_, part); });
}

Part Tensor::part(std::string_view name) const {
  if (const PartInfo* part = find_part(*tensor_, name)) {
    return {source_, *tensor_, *part};
  }
  refuse(*source_, *tensor_, ErrorKind::NotFound,
         fmt::format("it has no part '{}', only {}", name,
                     join(map_to_vector(tensor_->parts, &PartInfo::name))));
}

void Tensor::read_rows(std::uint64_t first, std::span<float> out) const {
  with_error_context(*source_, *tensor_, [&] {
    const auto values = open_values(source_->context, *tensor_);
    const std::uint64_t row = shape().empty() ? 1 : shape().back();
    const Checked start = checked_mul(first, row);
    if (!start || !within(*start, out.size(), *element_count(shape())) ||
        (row != 0 && out.size() % row != 0)) {
      fail(ErrorKind::InvalidInput, "{} values from row {} are not whole rows of {} within it",
           out.size(), first, row);
    }
    values->read(*start, out);
  });
}

}  // namespace zt
