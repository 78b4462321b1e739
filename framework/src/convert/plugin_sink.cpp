// Drives a plugin's sink.

#include <deque>

#include "base/fail.hpp"
#include "base/value.hpp"
#include "convert/plan.hpp"
#include "store/remote.hpp"
#include "transform/model_job.hpp"

// It is a PluginSink.
struct zt_output {};

namespace zt {
namespace {

using bridge::view;

// Where a part, or some bytes of the sink's own, will go.
struct PlannedRange {
  std::size_t file = 0;
  std::uint64_t offset = 0;
  StreamItem item{};
};

class PluginSink final : public Sink, public zt_output {
 public:
  PluginSink(const Context& context, const Source& source, const Entry& format,
             const Options& options)
      : source_{source},
        slots_(format.load<zt_sink>()),
        job_{
            context,
            {resolve_options(format.options, options, fmt::format("the {} writer", format.name))}} {
    const char* defaults = slots_.default_attributes;
    traits = {.format = format.name,
              .holds = slots_.holds,
              .shards = slots_.shards,
              .aligns = slots_.aligns,
              .repository = slots_.repository,
              .default_attributes = defaults != nullptr ? parse_json(defaults, {}) : Value()};
  }

  std::vector<WrittenFile> plan(const Model& model, const SinkTarget& target) override {
    export_model(model);
    export_target(target);
    bridge::check(slots_.plan(slots_.self, &job_, &raw_model_, &raw_target_));
    planned_ = true;
    std::ranges::stable_sort(ranges_, {},
                             [](const PlannedRange& r) { return std::pair(r.file, r.offset); });
    check_ranges();
    return files_;
  }

  bool keeps_order() const override {
    std::vector<const TensorInfo*> placed;
    for (const PlannedRange& range : ranges_) {
      if (!range.item.tensor->name.empty()) {
        placed.push_back(range.item.tensor);
      }
    }
    return slots_.write == nullptr && std::ranges::is_sorted(placed);
  }

  OutputName parse_name(std::string_view name) const override {
    if (slots_.parse_name == nullptr) {
      return parse_numbered_name(name);
    }
    zt_value* out = nullptr;
    bridge::check(slots_.parse_name(slots_.self, bridge::str(name), &out));
    const Value parsed = bridge::take(out);
    return {std::string(parsed["output"].as_text().value_or(name)), text_of(parsed["set"])};
  }

  std::vector<Placement> place(OutputFiles files) override {
    std::vector<Placement> placements;
    for (const PlannedRange& range : ranges_) {
      if (files[range.file] != nullptr) {
        placements.push_back({range.item, files[range.file], range.offset});
      }
    }
    return placements;
  }

  void finish(OutputFiles files) override {
    if (slots_.write != nullptr && (files.empty() || files[0] != nullptr)) {
      outputs_ = files;
      writing_ = true;
      folder_.folder = target_->repository;
      folder_.writable = true;
      bridge::check(slots_.write(slots_.self, &job_, &raw_model_, &raw_target_));
      require_all_consumed();
    }
  }

  bool is_separable(std::size_t /*file*/) const override {
    return slots_.write == nullptr || files_.size() == 1;
  }

  // The calls of zt_output_api.

  void add_file(zt_str name, std::uint64_t length, std::size_t* file) {
    require(!planned_ && !traits.repository, "added a file outside its plan");
    *file = files_.size();
    files_.push_back({std::string(view(name)), length});
  }

  void place_bytes(std::size_t file, std::uint64_t offset, zt_str bytes) {
    const PartInfo part{.length = bytes.size,
                        .location = locate_in_memory(std::string(view(bytes)), "")};
    const TensorInfo& holder = own_bytes_.emplace_back(TensorInfo{.parts = {part}});
    add_range(file, offset, {&holder, holder.parts.data()});
  }

  void place_part(std::size_t file, std::uint64_t offset, std::size_t tensor, std::size_t part) {
    add_range(file, offset, item_at(tensor, part));
    tensors_[tensor].mark_consumed(part);
  }

  void lose(zt_str kind, zt_str what) {
    target_->lose({std::string(view(kind)), std::string(view(what))});
  }

  void stream(const zt_stream_item* const* theirs, std::size_t count, bool in_order,
              zt_piece_callback take, void* self) {
    require(writing_, "streamed parts before its turn to write");
    const auto wanted =
        map_to_vector(std::span(theirs, count), bridge::read_struct<zt_stream_item>);
    std::vector<StreamItem> items;
    for (const zt_stream_item& item : wanted) {
      items.emplace_back(item_at(item.tensor, item.part)).piece = item.piece;
    }
    const auto wants_digest = [](const zt_stream_item& item) { return item.digest != nullptr; };
    StreamPlan plan{.task = "writing", .digests = std::ranges::any_of(wanted, wants_digest)};
    (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
      bridge::check(take(self, piece.item, piece.offset, bridge::str(as_text(piece.bytes))));
    };
    const std::vector<std::string> digests = zt::stream(job_.context, items, plan);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      tensors_[wanted[i].tensor].mark_consumed(wanted[i].part);
      if (wants_digest(wanted[i])) {
        *wanted[i].digest = bridge::give(digests[i]);
      }
    }
  }

  void append(std::size_t file, zt_str bytes) {
    require(writing_ && file < outputs_.size(), "appended to a file that it is not writing");
    outputs_[file]->write(outputs_[file]->size(), as_bytes(view(bytes)));
  }

  void write_bytes(std::size_t file, std::uint64_t offset, zt_str bytes) {
    require(writing_ && file < outputs_.size() && within(offset, bytes.size, files_[file].size),
            "wrote bytes outside its plan's files");
    const auto overlaps = [&](const PlannedRange& range) {
      const std::uint64_t end =
          std::min(range.offset + range.item.part->length, offset + bytes.size);
      return range.file == file && std::max(range.offset, offset) < end;
    };
    require(std::ranges::none_of(ranges_, overlaps), "wrote bytes on top of those that it placed");
    outputs_[file]->write(offset, as_bytes(view(bytes)));
  }

 private:
  void export_model(const Model& model) {
    model_ = &model;
    for (const TensorInfo& tensor : model.tensors) {
      tensor_pointers_.push_back(tensors_.emplace_back(tensor, tensor.origin).get());
    }
    attributes_ = {model.attributes};
    origin_ = {model.origin};
    raw_model_.tensors = tensor_pointers_.data();
    raw_model_.tensor_count = tensor_pointers_.size();
    raw_model_.attributes = &attributes_;
    raw_model_.origin = model.origin.is_null() ? nullptr : &origin_;
    raw_model_.homecoming = model.homecoming;
    raw_model_.source = &source_;
  }

  void export_target(const SinkTarget& target) {
    target_ = &target;
    folder_ = {.folder = target.repository, .job = &job_, .before_commit = [this] {
                 require_all_consumed();
               }};
    raw_target_.output = this;
    raw_target_.name = bridge::str(target.name);
    raw_target_.max_shard_size = target.options.max_shard_size;
    raw_target_.alignment = target.options.alignment;
    raw_target_.folder = target.repository ? &folder_ : nullptr;
    raw_target_.source_root = bridge::str(target.source_root);
    raw_target_.source_unchanged = target.source_unchanged;
  }

  void require(bool holds, std::string_view fault) const {
    require_of_plugin(holds, "the {} plugin {}", traits.format, fault);
  }

  // A faulty sink must not make a file that only looks whole.
  void check_ranges() const {
    require(traits.repository || !files_.empty(), "planned no file");
    const PlannedRange* last = nullptr;
    for (const PlannedRange& range : ranges_) {
      const std::uint64_t length = range.item.part->length;
      require(within(range.offset, length, files_[range.file].size),
              "placed bytes past a file's end");
      if (length > 0) {
        require(last == nullptr || last->file != range.file ||
                    last->offset + last->item.part->length <= range.offset,
                "placed bytes on top of others");
        last = &range;
      }
    }
    if (slots_.write == nullptr) {
      require_all_consumed();
    }
  }

  void require_all_consumed() const {
    for (std::size_t i = 0; i < tensors_.size() && !target_->source_unchanged; ++i) {
      in_tensor(model_->tensors[i].name, [&] {
        require(tensors_[i].is_consumed(), slots_.write == nullptr
                                               ? "gave it no place"
                                               : "did not place, stream or read all of it");
      });
    }
  }

  StreamItem item_at(std::size_t tensor, std::size_t part) const {
    require(tensor < model_->tensors.size() && part < model_->tensors[tensor].parts.size(),
            "named a part that the model lacks");
    return {&model_->tensors[tensor], &model_->tensors[tensor].parts[part]};
  }

  void add_range(std::size_t file, std::uint64_t offset, const StreamItem& item) {
    require(!planned_ && file < files_.size(), "placed bytes outside its plan's files");
    ranges_.push_back({file, offset, item});
  }

  zt_source source_;
  zt_sink slots_;
  zt_job job_;
  bool planned_ = false;
  bool writing_ = false;

  const Model* model_ = nullptr;
  std::deque<bridge::ExportedTensor> tensors_;
  std::vector<const zt_tensor*> tensor_pointers_;
  zt_value attributes_;
  zt_value origin_;
  zt_model raw_model_ = bridge::sized<zt_model>();

  const SinkTarget* target_ = nullptr;
  zt_folder folder_;
  zt_target raw_target_ = bridge::sized<zt_target>();

  std::vector<WrittenFile> files_;
  std::deque<TensorInfo> own_bytes_;
  std::vector<PlannedRange> ranges_;
  OutputFiles outputs_;
};

template <auto Method, class... Args>
zt_error* on_sink(zt_output* output, Args... args) noexcept {
  return bridge::guarded<Method>(static_cast<PluginSink*>(output), args...);
}

}  // namespace

const zt_output_api bridge::output_api = {sizeof(zt_output_api),
                                          on_sink<&PluginSink::add_file>,
                                          on_sink<&PluginSink::place_bytes>,
                                          on_sink<&PluginSink::place_part>,
                                          on_sink<&PluginSink::lose>,
                                          on_sink<&PluginSink::stream>,
                                          on_sink<&PluginSink::append>,
                                          on_sink<&PluginSink::write_bytes>};

std::unique_ptr<Sink> Plan::Impl::new_sink(const Context& user) const {
  const Context writing = format.has("repository") ? with_threads_for(path, user) : user;
  return format.slots ? std::make_unique<PluginSink>(writing, source, format, options.options)
                      : make_zt_sink(writing, options.options);
}

}  // namespace zt
