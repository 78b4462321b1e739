#include "kit/tool/transforms.hpp"

#include <atomic>

#include <set>
#include "base/context.hpp"
#include "base/part.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/steps.hpp"
#include "store/folder.hpp"
#include "zt/verify.hpp"

namespace zt::kit {
namespace {

// Serves a part of the input, and notes that it was read.
struct RecordingReader final : Reader {
  RecordingReader(std::string tensor_name, Part input)
      : tensor(std::move(tensor_name)), part(std::move(input)) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    was_read = true;
    part.read(offset, out);
  }

  std::string tensor;
  Part part;
  mutable std::atomic<bool> was_read = false;
};

using Recorders = std::vector<std::shared_ptr<const RecordingReader>>;

Source recorded(const Source& source, Recorders& recorders) {
  Catalog catalog = source.catalog();
  for (TensorInfo& tensor : catalog.tensors) {
    for (PartInfo& part : tensor.unreadable.empty() ? tensor.parts : std::span<PartInfo>()) {
      recorders.push_back(std::make_shared<const RecordingReader>(
          tensor.name, source.tensor(tensor.name).part(part.name)));
      part = {part.name, part.dtype, part.type, part.length};
      part.reader = recorders.back();
    }
    tensor.inputs.clear();
  }
  return Source(std::move(catalog), source.context());
}

// A Source wraps the readers that it is given.
const Reader* reader_in(const Source& source, const RecordingReader& recorder) {
  return source.tensor(recorder.tensor).part(recorder.part.info().name).info().reader.get();
}

void check_declared_inputs(const Source& input, const Transforms& transforms) {
  Recorders recorders;
  const Source served = recorded(input, recorders);
  const Source result = transform(served, transforms);
  for (const Tensor& tensor : result.tensors()) {
    std::ranges::for_each(recorders, [](const auto& recorder) { recorder->was_read = false; });
    if (tensor.info().unreadable.empty()) {
      std::ranges::for_each(tensor.parts(), head_of);
    }
    std::set<const Reader*> declared;
    for_each_part_read(tensor.info(), [&](const TensorInfo& /*owner*/, const PartInfo& part) {
      declared.insert(part.reader.get());
    });
    for (const auto& recorder : recorders) {
      if (recorder->was_read && !declared.contains(reader_in(served, *recorder))) {
        finding("'{}' reads '{}', which is not among its inputs", tensor.name(), recorder->tensor);
      }
    }
  }
}

void require_same_description(const Catalog& a, const Catalog& b) {
  const auto same = [](const TensorInfo& x, const TensorInfo& y) {
    return x.name == y.name && x.shape == y.shape && x.layout == y.layout &&
           x.attributes == y.attributes && x.unreadable == y.unreadable &&
           std::ranges::equal(x.parts, y.parts, {}, &PartInfo::length, &PartInfo::length);
  };
  if (!std::ranges::equal(a.tensors, b.tensors, same) || !have_same_metadata(a, b)) {
    finding("a second run, on more threads, gave other tensors, attributes or attachments");
  }
}

// `shared` has not been read yet, so nothing that it keeps was filled in order.
void require_same_bytes(const Source& alone, const Source& shared) {
  for (const Tensor& tensor : alone.tensors()) {
    for (const Part& part :
         tensor.info().unreadable.empty() ? tensor.parts() : std::vector<Part>()) {
      const std::string whole = head_of(part);
      const Part again = shared.tensor(tensor.name()).part(part.info().name);
      in_tensor(tensor.name(), [&] {
        run_workers(4, [&](unsigned worker) { compare_ranges(again, whole, worker); });
        if (head_of(again) != whole) {
          finding("a second run, on more threads, gave other bytes");
        }
      });
    }
  }
}

}  // namespace

bool have_same_metadata(const Catalog& a, const Catalog& b) {
  const auto same = [](const Attachment& x, const Attachment& y) {
    return x.name == y.name && read_all(x.location) == read_all(y.location);
  };
  return a.attributes == b.attributes && std::ranges::equal(a.attachments, b.attachments, same);
}

Source check_result(const ModelRuns& runs, const Model& model, const Transforms& transforms) {
  const Source alone = transform(Source(model.catalog, runs.one_thread()), transforms);
  verify(alone);
  // What it took once, it must take again.
  try {
    const Source input = runs.open(model);
    const Source shared = transform(input, transforms);
    require_same_description(alone.catalog(), shared.catalog());
    require_same_bytes(alone, shared);
    check_declared_inputs(input, transforms);
  } catch (const Error& error) {
    if (!is_fault(error)) {
      finding("it took the model once, and then failed: {}", error.what());
    }
    throw;
  }
  return alone;
}

void check_transform(const Subject& subject, const std::string& name) {
  const ModelRuns runs(subject, PluginKind::Transform, name);
  runs.check_with_inputs("results", [&](const Model& model, const Options& options) {
    check_result(runs, model, {.apply = {{name, options}}});
  });
}

}  // namespace zt::kit
