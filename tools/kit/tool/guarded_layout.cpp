#include "kit/tool/guarded_layout.hpp"

#include <deque>

#include "base/part.hpp"
#include "bridge/services.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt::kit {
namespace {

// Every second call has buffers that suit a number and no vector register.
std::size_t next_misalignment() {
  thread_local unsigned calls = 0;
  return calls++ % 2 * sizeof(double);
}

// The fenced copies for one call. Outputs are copied back when it ends.
class Buffers {
 public:
  explicit Buffers(Fence fence)
      : fence_(fence), misalignment_(fence == Fence::Front ? next_misalignment() : 0) {}
  ~Buffers() {
    for (const auto& [ours, theirs] : outputs_) {
      std::ranges::copy(ours, static_cast<std::byte*>(theirs));
    }
  }
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;

  const void* input(const void* theirs, std::size_t size) {
    const MutableByteSpan ours = make(size);
    std::copy_n(static_cast<const std::byte*>(theirs), size, ours.begin());
    return ours.data();
  }
  void* output(void* theirs, std::size_t size) {
    return outputs_.emplace_back(make(size), theirs).first.data();
  }
  const float* floats(const float* theirs, std::size_t count) {
    return static_cast<const float*>(input(theirs, count * sizeof(float)));
  }
  float* floats(float* theirs, std::size_t count) {
    return static_cast<float*>(output(theirs, count * sizeof(float)));
  }
  const void* part(const void* theirs, std::size_t offset, std::size_t size) {
    return input(static_cast<const std::byte*>(theirs) + offset, size);
  }
  void* part(void* theirs, std::size_t offset, std::size_t size) {
    return output(static_cast<std::byte*>(theirs) + offset, size);
  }

 private:
  MutableByteSpan make(std::size_t size) {
    const auto fill = std::byte(fence_ == Fence::Back ? 0x00 : 0xff);
    return all_.emplace_back(misalignment_ + size, fill, fence_).bytes().last(size);
  }

  Fence fence_;
  std::size_t misalignment_;
  std::deque<Fenced> all_;
  std::vector<std::pair<MutableByteSpan, void*>> outputs_;
};

// Calls call(at, size) on pieces of whole units that cover `count`, until one fails.
template <class Call>
zt_error* in_pieces(Fence fence, std::size_t count, std::size_t unit, const Call& call) {
  const std::size_t cut = fence == Fence::Front ? unit : count;
  const std::size_t third = ceil_div(count / 3, unit) * unit;
  std::size_t at = 0;
  for (const std::size_t end : {cut, cut + third, count}) {
    if (const std::size_t size = std::min(end, count) - at; size != 0) {
      if (zt_error* error = call(std::exchange(at, at + size), size)) {
        return error;
      }
    }
  }
  return nullptr;
}

class GuardedQuantizer {
 public:
  // The host owns the result.
  static const zt_quantizer* give(const zt_quantizer* theirs, Fence fence) {
    auto owned = std::make_unique<GuardedQuantizer>(theirs, fence);
    return &owned.release()->ours_;
  }

  GuardedQuantizer(const zt_quantizer* theirs, Fence fence)
      : theirs_(bridge::own(theirs)), fence_(fence), ours_(*theirs_) {
    ours_.self = this;
    ours_.release = [](void* self) { bridge::release_handle(&of(self)); };
    ours_.scan = ours_.scan != nullptr ? scan : nullptr;
    ours_.summarize = ours_.summarize != nullptr ? summarize : nullptr;
    ours_.quantize_weighted = ours_.quantize_weighted != nullptr ? quantize : nullptr;
    if (ours_.quantize != nullptr) {
      ours_.quantize = [](void* self, std::uint64_t first, const float* values, std::size_t count,
                          void* const* parts) {
        return quantize(self, first, values, nullptr, count, parts);
      };
    }
  }

 private:
  static GuardedQuantizer& of(void* self) { return *static_cast<GuardedQuantizer*>(self); }

  static zt_error* scan(void* self, const float* values, std::size_t count) {
    const zt_quantizer& code = *of(self).theirs_;
    return in_pieces(of(self).fence_, count, code.slab, [&](std::size_t at, std::size_t size) {
      return code.scan(code.self, Buffers(of(self).fence_).floats(values + at, size), size);
    });
  }

  static zt_error* summarize(void* self, std::size_t part, void* out) {
    const zt_quantizer& code = *of(self).theirs_;
    return code.summarize(code.self, part,
                          Buffers(of(self).fence_).output(out, code.tensor->parts[part]->length));
  }

  static zt_error* quantize(void* self, std::uint64_t first, const float* values,
                            const float* importance, std::size_t count, void* const* parts) {
    const zt_quantizer& code = *of(self).theirs_;
    return in_pieces(of(self).fence_, count, code.slab, [&](std::size_t at, std::size_t size) {
      Buffers buffers(of(self).fence_);
      std::vector<void*> outs(code.tensor->part_count);
      for (std::size_t i = 0; i < outs.size(); ++i) {
        const std::uint64_t each = code.slab_bytes[i];
        const std::uint64_t left =
            code.tensor->parts[i]->length - ((first + at) / code.slab * each);
        outs[i] = buffers.part(parts[i], at / code.slab * each,
                               std::min(ceil_div(size, code.slab) * each, left));
      }
      const float* in = buffers.floats(values + at, size);
      return importance == nullptr
                 ? code.quantize(code.self, first + at, in, size, outs.data())
                 : code.quantize_weighted(code.self, first + at, in,
                                          buffers.floats(importance + at, size), size, outs.data());
    });
  }

  std::shared_ptr<const zt_quantizer> theirs_;
  Fence fence_;
  zt_quantizer ours_;
};

// The slots of zt_layout, with this as `self`.
struct GuardedLayout {
  static const GuardedLayout& of(void* self) { return *static_cast<const GuardedLayout*>(self); }

  // Calls call(buffers, first element, units, parts) on pieces of `count` blocks or rows, each of
  // `unit` elements.
  template <class Byte, class Call>
  zt_error* in_units(std::size_t count, std::size_t unit, Byte* const* parts,
                     const Call& call) const {
    return in_pieces(fence, count, 1, [&](std::size_t at, std::size_t units) {
      Buffers buffers(fence);
      std::vector<Byte*> ours;
      for (const PartSpec& spec : layout.parts()) {
        const std::uint64_t each =
            described_length(vocabulary, layout, {.shape = {unit}}, usual_part(spec)).value_or(0);
        Byte* const theirs = parts[ours.size()];
        ours.push_back(spec.has_tensor_bytes() ? buffers.part(theirs, 0, each)
                                               : buffers.part(theirs, at * each, units * each));
      }
      return call(buffers, at * unit, units, ours.data());
    });
  }

  // `count` is of blocks, or for a row of its elements.
  template <auto Slot, bool Blocks>
  static zt_error* quantize(void* self, const float* values, std::size_t count,
                            void* const* parts) {
    const GuardedLayout& guard = of(self);
    const std::size_t unit = Blocks ? guard.layout.block_elements() : count;
    const auto call = [&](Buffers& buffers, std::size_t at, std::size_t units, void* const* ours) {
      return (guard.code.*Slot)(guard.code.self, buffers.floats(values + at, units * unit),
                                Blocks ? units : count, ours);
    };
    return guard.in_units(Blocks ? count : 1, unit, parts, call);
  }

  template <auto Slot, bool Blocks>
  static zt_error* decode(void* self, const void* const* parts, std::size_t count, float* values) {
    const GuardedLayout& guard = of(self);
    const std::size_t unit = Blocks ? guard.layout.block_elements() : count;
    const auto call = [&](Buffers& buffers, std::size_t at, std::size_t units,
                          const void* const* ours) {
      return (guard.code.*Slot)(guard.code.self, ours, Blocks ? units : count,
                                buffers.floats(values + at, units * unit));
    };
    return guard.in_units(Blocks ? count : 1, unit, parts, call);
  }

  static zt_error* weigh_blocks(void* self, const float* values, const float* importance,
                                std::size_t count, void* const* parts) {
    const GuardedLayout& guard = of(self);
    const std::size_t block = guard.layout.block_elements();
    const auto call = [&](Buffers& buffers, std::size_t at, std::size_t blocks, void* const* ours) {
      return guard.code.quantize_blocks_weighted(
          guard.code.self, buffers.floats(values + at, blocks * block),
          buffers.floats(importance + at, blocks * block), blocks, ours);
    };
    return guard.in_units(count, block, parts, call);
  }

  static zt_error* weigh_rows(void* self, const float* values, const float* importance,
                              std::size_t count, std::size_t row, void* const* parts) {
    const GuardedLayout& guard = of(self);
    const auto call = [&](Buffers& buffers, std::size_t at, std::size_t rows, void* const* ours) {
      return guard.code.quantize_rows_weighted(
          guard.code.self, buffers.floats(values + at, rows * row),
          buffers.floats(importance + at, rows * row), rows, row, ours);
    };
    return guard.in_units(count, row, parts, call);
  }

  static zt_error* plan(void* self, const zt_tensor* tensor, const zt_value* options,
                        const zt_quantizer** out) {
    zt_error* error = of(self).code.plan(of(self).code.self, tensor, options, out);
    if (error == nullptr && *out != nullptr) {
      *out = GuardedQuantizer::give(*out, of(self).fence);
    }
    return error;
  }

  static zt_error* dequantize(void* self, const zt_tensor* tensor, std::uint64_t first,
                              std::size_t count, float* values) {
    const GuardedLayout& guard = of(self);
    return in_pieces(guard.fence, count, 1, [&](std::size_t at, std::size_t size) {
      return guard.code.dequantize(guard.code.self, tensor, first + at, size,
                                   Buffers(guard.fence).floats(values + at, size));
    });
  }

  template <auto Slot>
  static zt_error* check(void* self, const zt_tensor* tensor) {
    return (of(self).code.*Slot)(of(self).code.self, tensor);
  }

  zt_layout slots() {
    zt_layout ours = code;
    ours.self = this;
    const auto wrap = [](auto& slot, auto wrapper) { slot = slot != nullptr ? wrapper : nullptr; };
    wrap(ours.check, check<&zt_layout::check>);
    wrap(ours.check_data, check<&zt_layout::check_data>);
    wrap(ours.quantize_blocks, quantize<&zt_layout::quantize_blocks, true>);
    wrap(ours.quantize_row, quantize<&zt_layout::quantize_row, false>);
    wrap(ours.dequantize_blocks, decode<&zt_layout::dequantize_blocks, true>);
    wrap(ours.dequantize_row, decode<&zt_layout::dequantize_row, false>);
    wrap(ours.quantize_blocks_weighted, weigh_blocks);
    wrap(ours.quantize_rows_weighted, weigh_rows);
    wrap(ours.plan, plan);
    wrap(ours.dequantize, dequantize);
    return ours;
  }

  Vocabulary vocabulary;
  const LayoutSpec& layout;
  zt_layout code;
  Fence fence;
};

}  // namespace

Context with_guarded_layout(Context context, const std::string& id, Fence fence) {
  const Vocabulary plain = vocabulary_of(context);
  Profile& profile = Vocabulary::Impl::edit(context.vocabulary.emplace(plain)).profiles.at(id);
  for (std::shared_ptr<const Entry>& code : profile.code) {
    Entry entry = *code;
    const auto guard = std::make_shared<GuardedLayout>(
        GuardedLayout{plain, profile.layout(), code->load<zt_layout>(), fence});
    entry.slots = [guard, slots = guard->slots()] { return &slots; };
    code = std::make_shared<const Entry>(std::move(entry));
  }
  return context;
}

}  // namespace zt::kit
