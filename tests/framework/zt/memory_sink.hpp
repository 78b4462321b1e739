// Drives the .zt sink into memory, as convert() does onto a disk.
#pragma once

#include <deque>
#include <mutex>

#include "framework/zt/image.hpp"
#include "zt/format.hpp"
#include "zt/manifest.hpp"

namespace zt::testing {

struct MemoryFile final : OutputFile {
  MemoryFile(std::string_view file_name, std::uint64_t least, bool sequential)
      : name(file_name), bytes(least, '\0'), ordered(sequential) {}

  const std::string& path() const override { return name; }
  bool in_order() const override { return ordered; }
  std::uint64_t size() const override { return bytes.size(); }
  void write(std::uint64_t offset, ByteSpan piece) override {
    const std::scoped_lock lock(mutex);
    if (ordered && offset < end) {
      throw Error(ErrorKind::Io, "a write came out of order");
    }
    end = offset + piece.size();
    bytes.resize(std::max(bytes.size(), end));
    bytes.replace(offset, piece.size(), as_text(piece));
  }

  std::string name;
  std::string bytes;
  bool ordered;
  std::uint64_t end = 0;
  std::mutex mutex;
};

struct MemorySink {
  // Gives the root's bytes.
  const std::string& run(const Model& model) {
    files.clear();
    const std::unique_ptr<Sink> sink = make_zt_sink(context, target.options.options);
    planned = sink->plan(model, target);
    std::vector<OutputFile*> outputs;
    outputs.reserve(planned.size());
    for (const auto& [name, size] : planned) {
      outputs.push_back(
          &files.emplace_back(name, target.options.encode.name.empty() ? size : 0, ordered));
    }
    copy_parts(context, sink->place(outputs), false);
    sink->finish(outputs);
    return files.front().bytes;
  }

  Source reopen() const {
    const ShardResolver resolver = [&](const Shard& shard) {
      return in_memory(files.at(std::stoul(shard.name)).bytes);
    };
    return Source::open(in_memory(files.front().bytes), {.resolver = resolver}, context);
  }

  Context context;
  SinkTarget target{.name = "m.zt"};
  bool ordered = false;
  std::vector<WrittenFile> planned;
  std::deque<MemoryFile> files;
};

inline TensorInfo bytes_tensor(std::string name, const std::string& bytes, std::string type = {}) {
  return dense(std::move(name), {bytes.size()}, DType::U8, bytes, std::move(type));
}

inline const ManifestPart& entry_of(const Source& source, std::string_view tensor) {
  return source.manifest()->find_object(tensor)->parts.front();
}

}  // namespace zt::testing
