#include <numeric>

#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

// Some bytes of another tensor's part, which end at `end` in the view.
struct Run {
  std::shared_ptr<const TensorInfo> tensor;
  const PartInfo* part = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::uint64_t end = 0;
};

class RunReader final : public Reader {
 public:
  explicit RunReader(std::vector<Run> runs) : runs_(std::move(runs)) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    for (auto run = std::ranges::upper_bound(runs_, offset, {}, &Run::end); !out.empty(); ++run) {
      const std::size_t count = std::min<std::uint64_t>(out.size(), run->end - offset);
      read_part(*run->tensor, *run->part, run->offset + run->length - (run->end - offset),
                out.first(count));
      offset += count;
      out = out.subspan(count);
    }
  }
  std::uint64_t granule() const override { return granule_of(*runs_[0].part); }
  bool sequential() const override { return is_sequential(*runs_[0].part); }
  void finish() const override {
    for (const Run& run : runs_) {
      finish_part(*run.part);
    }
  }

 private:
  std::vector<Run> runs_;
};

// Nothing if it is not known where the part divides.
std::optional<Bands> bands_in(const Vocabulary& vocabulary, const LayoutSpec& layout,
                              const TensorInfo& tensor, const PartInfo& part) {
  const PartSpec& spec = *find_named(layout.parts(), part.name);
  const std::uint64_t elements = elements_of(tensor);
  if (spec.has_by_row()) {
    return bands_of(vocabulary, layout, tensor, part);
  }
  if (spec.has_tensor_bytes()) {
    return Bands{.matrix = elements, .band = elements, .bytes = part.length, .shared_by = 1};
  }
  const bool in_rows =
      spec.equal_rows() ||
      (spec.per_element() && std::ranges::any_of(layout.parts(), &PartSpec::has_by_row));
  const std::uint64_t unit = tensor.layout == "dense" ? 1
                             : in_rows                ? row_length(tensor)
                                                      : layout.block_elements();
  // The part has a whole number of items for each `step` elements.
  const std::uint64_t step = elements / std::gcd(elements, part.length / width(part.dtype));
  const std::uint64_t band = std::lcm(unit, step);
  return unit != 0 ? std::optional(Bands{.matrix = band,
                                         .band = band,
                                         .bytes = part.length / (elements / step) * (band / step)})
                   : std::nullopt;
}

// The band that has an element.
struct Band {
  Band(const Bands& all, std::uint64_t element)
      : skipped(element % all.matrix % all.band),
        run(all.matrix == all.band ? UINT64_MAX : all.matrix - (element % all.matrix)),
        count(std::min(all.band, all.matrix - (element % all.matrix) + skipped)),
        offset((element / all.matrix * all.matrix_bytes().value_or(0)) +
               (element % all.matrix / all.band * all.bytes.value_or(0))),
        bytes((count == all.band ? all.bytes : all.last_bytes).value_or(0)) {}

  std::uint64_t skipped;  // its elements before that one
  std::uint64_t run;      // the elements from there on, until bands start afresh
  std::uint64_t count;
  std::uint64_t offset;
  std::uint64_t bytes;
};

// Adds the bytes of a span that goes to element `position` of the view. Fails unless each band of
// the view is one of the span's tensor, or has only rows that share one.
bool add_runs(std::vector<Run>& runs, const TensorInput& span, const PartInfo& part,
              const Bands& source, const Bands& view, std::uint64_t position) {
  for (std::uint64_t done = 0, step = 0; done < span.count; done += step) {
    const Band from(source, span.first + done);
    const Band to(view, position + done);
    const std::uint64_t left = span.count - done;
    const bool whole =
        from.skipped == 0 && to.skipped == 0 && from.count == to.count && from.count <= left;
    const std::uint64_t bands = whole ? std::min({left, from.run, to.run}) / from.count : 1;
    step = whole ? bands * from.count
                 : std::min({left, from.count - from.skipped, to.count - to.skipped});
    const auto ends_at = [&](std::uint64_t offset) {
      return !runs.empty() && runs.back().part == &part &&
             runs.back().offset + runs.back().length == offset;
    };
    const std::uint64_t unit = source.shared_by;
    if (!whole && (unit == 0 || from.skipped % unit != 0 || step % unit != 0 ||
                   (to.skipped != 0 && !ends_at(from.offset + from.bytes)))) {
      return false;
    }
    if (to.skipped == 0 && !ends_at(from.offset)) {
      runs.push_back({span.tensor, &part, from.offset, 0, runs.empty() ? 0 : runs.back().end});
    }
    runs.back().length += to.skipped == 0 ? bands * from.bytes : 0;
    runs.back().end += to.skipped == 0 ? bands * from.bytes : 0;
  }
  return true;
}

// Rows keep their length and their axis, unless every part is indifferent to them.
bool keeps_rows(const LayoutSpec& layout, const TensorInfo& source, const TensorInfo& view) {
  const auto follows_rows = [](const PartSpec& part) {
    return part.equal_rows() || (part.has_by_row() && !part.by_row().cross_rows());
  };
  return row_axis(layout, source) + 1 >= source.shape.size() &&
         (row_length(source) == row_length(view) ||
          std::ranges::none_of(layout.parts(), follows_rows));
}

PartInfo join_parts(const Vocabulary& vocabulary, const LayoutSpec& layout, const TensorInfo& view,
                    const PartInfo& model, std::span<const TensorInput> spans) {
  const PartSpec& spec = *find_named(layout.parts(), model.name);
  std::vector<Run> runs;
  std::uint64_t position = 0;
  for (const TensorInput& span : spans) {
    const PartInfo* part = find_part(*span.tensor, model.name);
    const Value attributes = without_entry(span.tensor->attributes, layout.axis_attribute());
    if (part == nullptr || part->dtype != model.dtype || part->type != model.type ||
        span.tensor->layout != view.layout || span.tensor->parts.size() != view.parts.size() ||
        (view.layout != "dense" &&
         !attributes.equivalent(without_entry(view.attributes, layout.axis_attribute())))) {
      fail(ErrorKind::InvalidInput, "'{}' and '{}' differ in layout or type", spans[0].tensor->name,
           span.tensor->name);
    }
    if (span.count == 0) {
      continue;
    }
    const auto from = bands_in(vocabulary, layout, *span.tensor, *part);
    const auto to = spec.has_by_row() || spec.has_tensor_bytes()
                        ? bands_in(vocabulary, layout, view, *part)
                        : from;
    if (!from || !to || !to->misfit.empty() || !keeps_rows(layout, *span.tensor, view) ||
        !add_runs(runs, span, *part, *from, *to, position)) {
      fail({"dequantize", "TYPE"}, ErrorKind::Unsupported,
           "the part '{}' of '{}', in the layout {}, is not known to divide or join there",
           part->name, span.tensor->name, view.layout);
    }
    position += span.count;
  }
  if (runs.empty() && spec.has_tensor_bytes()) {
    return model;
  }
  PartInfo joined = without_bytes(model);
  joined.length = runs.empty() ? 0 : runs.back().end;
  if (runs.size() == 1 && !runs[0].part->reader) {
    joined.location = {runs[0].part->location.store, runs[0].part->location.offset + runs[0].offset,
                       joined.length};
  } else if (!runs.empty()) {
    joined.reader = std::make_shared<RunReader>(std::move(runs));
  }
  return joined;
}

}  // namespace

TensorInfo make_view(const Vocabulary& vocabulary, std::string name,
                     std::vector<std::uint64_t> shape, std::span<const TensorInput> spans) {
  std::vector<TensorInput> inputs;  // each tensor once, with a range that covers its spans
  Checked total = 0;
  for (const TensorInput& span : spans) {
    require_readable(*span.tensor);
    total = within(span.first, span.count, elements_of(*span.tensor))
                ? checked_add(total, span.count)
                : std::nullopt;
    const auto known = std::ranges::find(inputs, span.tensor, &TensorInput::tensor);
    TensorInput& input = known != inputs.end() ? *known : inputs.emplace_back(span);
    input.count = std::max(input.first + input.count, span.first + span.count) -
                  std::min(input.first, span.first);
    input.first = std::min(input.first, span.first);
  }
  if (spans.empty() || !total || total != element_count(shape)) {
    fail(ErrorKind::InvalidInput,
         "the spans of the view '{}' do not fill its shape, or pass a tensor's end", name);
  }
  const TensorInfo& first = *spans[0].tensor;
  const bool whole = spans.size() == 1 && total == elements_of(first);
  TensorInfo view = first;
  view.name = std::move(name);
  view.shape = std::move(shape);
  if (whole && (view.shape == first.shape || first.layout == "dense")) {
    return view;
  }
  view.inputs = std::move(inputs);
  view.origin = {};
  const LayoutSpec& layout = require_profile(vocabulary, PluginKind::Layout, view.layout).layout();
  if (const std::string& axis = layout.axis_attribute();
      !axis.empty() && view.attributes.find(axis) != nullptr) {
    view.attributes = with_entry(view.attributes, axis,
                                 Value::integer(std::max<std::size_t>(view.shape.size(), 1) - 1));
  }
  for (PartInfo& part : view.parts) {
    part = join_parts(vocabulary, layout, view, part, spans);
  }
  return view;
}

}  // namespace zt
