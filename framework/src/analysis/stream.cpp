#include "zt/stream.hpp"

#include "analysis/compare.hpp"
#include "compute/computation.hpp"
#include "origin/record.hpp"
#include "pipeline/pass.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

void stream_part(const Source& source, const StreamItem& item,
                 const std::function<void(ByteSpan)>& consume) {
  std::vector<std::byte> last;
  const auto deliver = [&](const Piece& piece) {
    if (piece.last) {
      last.assign(piece.bytes.begin(), piece.bytes.end());
    } else {
      consume(piece.bytes);
    }
  };
  stream(source.context(), {&item, 1}, {.deliver = deliver});
  if (!last.empty()) {
    consume(last);
  }
}

}  // namespace

void stream_bytes(const Source& source, std::string_view tensor, std::string_view part,
                  const std::function<void(ByteSpan)>& consume) {
  const Tensor found = source.tensor(tensor);
  in_file(source.catalog().path, [&] { require_readable(found.info()); });
  stream_part(source, {&found.info(), &found.part(part).info()}, consume);
}

void stream_attachment(const Source& source, std::string_view name,
                       const std::function<void(ByteSpan)>& consume) {
  const Attachment* found = find_named(source.catalog().attachments, name);
  if (found == nullptr) {
    fail(ErrorKind::NotFound, "there is no attachment '{}'", name);
  }
  const TensorInfo tensor = as_tensor(*found);
  stream_part(source, {&tensor, tensor.parts.data()}, consume);
}

void stream_values(const Source& source, std::string_view tensor,
                   const std::function<void(std::span<const float>)>& consume) {
  const Context& context = source.context();
  const TensorInfo& stored = source.tensor(tensor).info();
  // Only doubles can leave the range of f32.
  const bool narrows = stored.layout == "dense" && stored.unreadable.empty() &&
                       stored.parts[0].dtype == DType::F64 && stored.parts[0].type.empty();
  const TensorInfo info =
      narrows ? cast(context, SourceState::share(source, stored), choose_float_type(context, "f32"))
              : stored;
  const auto values = in_file(source.catalog().path, [&] { return open_values(context, info); });
  // Bytes without a digest have nothing to check that decoding them will not.
  std::vector<StreamItem> items;
  for (const PartInfo& part : info.parts) {
    if (!part.digest.empty() || !info.inputs.empty()) {
      items.push_back({&info, &part});
    }
  }
  stream(context, items, {.task = "verifying"});

  const std::uint64_t slabs = ceil_div(elements_of(info), slab_length);
  const std::uint64_t held = reading_bytes(info) + (slab_length * sizeof(float));
  std::vector<std::vector<float>> window(reads_in_order(info) ? 1
                                                              : affordable_workers(context, held));
  for (std::uint64_t first = 0; first < slabs; first += window.size()) {
    const std::size_t count = std::min<std::uint64_t>(window.size(), slabs - first);
    parallel_for(context, count, [&](std::size_t i) {
      const std::uint64_t start = (first + i) * slab_length;
      window[i].resize(std::min(slab_length, elements_of(info) - start));
      values->read(start, window[i]);
    });
    std::for_each_n(window.begin(), count, std::cref(consume));
    check_cancelled(context);
  }
  finish_reading(info);
}

}  // namespace zt
