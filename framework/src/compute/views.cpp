#include <numeric>

#include "base/part.hpp"
#include "base/value_storage.hpp"
#include "compute/derived.hpp"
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

// These layouts have scales for groups along an `axis`, which in zt.mx/1 defaults to the last.
bool is_grouped(const TensorInfo& tensor) {
  return tensor.layout == "zt.mx/1" || tensor.layout == "zt.quant_group/1";
}

// The fewest elements that have bytes of their own in every part; 0 if that is not known.
std::uint64_t unit_of(const Vocabulary& vocabulary, const TensorInfo& tensor,
                      std::span<const std::uint64_t> shape) {
  if (is_grouped(tensor)) {
    const std::uint64_t last = tensor.shape.size() - 1;
    const bool by_rows = tensor.attributes["axis"].as_unsigned().value_or(last) == last;
    return by_rows && !shape.empty() && shape.back() == tensor.shape.back() ? shape.back() : 0;
  }
  const Profile* layout = find_profile(vocabulary, ProfileKind::Layout, tensor.layout);
  return tensor.layout == "dense" ? 1 : layout != nullptr ? layout->layout().block_elements : 0;
}

void add_run(std::vector<Run>& runs, const TensorInput& span, const PartInfo& part,
             std::uint64_t unit) {
  const std::uint64_t elements = elements_of(*span.tensor);
  // The part has `bytes` for each `step` elements.
  const std::uint64_t common = std::gcd(elements, part.length / width(part.dtype));
  const std::uint64_t step = elements / common;
  const std::uint64_t bytes = part.length / common;
  if (unit == 0 || span.first % std::lcm(unit, step) != 0 ||
      span.count % std::lcm(unit, step) != 0) {
    fail({"dequantize", "TYPE"}, ErrorKind::Unsupported,
         "the bytes of '{}', in the layout {}, are not known to divide there", span.tensor->name,
         span.tensor->layout);
  }
  const std::uint64_t offset = span.first / step * bytes;
  if (runs.empty() || runs.back().part != &part ||
      runs.back().offset + runs.back().length != offset) {
    runs.push_back({span.tensor, &part, offset, 0, runs.empty() ? 0 : runs.back().end});
  }
  runs.back().length += span.count / step * bytes;
  runs.back().end += span.count / step * bytes;
}

PartInfo join_parts(const Vocabulary& vocabulary, const TensorInfo& view, const PartInfo& model,
                    std::span<const TensorInput> spans) {
  std::vector<Run> runs;
  for (const TensorInput& span : spans) {
    const PartInfo* part = find_part(*span.tensor, model.name);
    const Value attributes = without_entry(span.tensor->attributes, "axis");
    if (part == nullptr || part->dtype != model.dtype || part->type != model.type ||
        span.tensor->layout != view.layout ||
        (view.layout != "dense" &&
         !attributes.equivalent(without_entry(view.attributes, "axis")))) {
      fail(ErrorKind::InvalidInput, "'{}' and '{}' differ in layout or type", spans[0].tensor->name,
           span.tensor->name);
    }
    if (span.count != 0) {
      add_run(runs, span, *part, unit_of(vocabulary, *span.tensor, view.shape));
    }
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
  if (is_grouped(view) && view.attributes.find("axis") != nullptr) {
    view.attributes = with_entry(view.attributes, "axis", Value::integer(view.shape.size() - 1));
  }
  for (PartInfo& part : view.parts) {
    const PartSpec* spec = find_spec(vocabulary, view.layout, part.name);
    // A part that belongs to the whole tensor serves any view of that one tensor.
    if (spec == nullptr || spec->length != PartSpec::Length::Tensor) {
      part = join_parts(vocabulary, view, part, spans);
    } else if (view.inputs.size() > 1) {
      fail({"dequantize", "TYPE"}, ErrorKind::Unsupported,
           "each tensor of the layout {} has a part '{}' of its own", view.layout, part.name);
    }
  }
  return view;
}

}  // namespace zt
