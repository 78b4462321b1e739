#include "convert/plugin_sink.hpp"

#include <deque>
#include <unordered_set>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "bridge/services.hpp"
#include "pipeline/stream.hpp"

namespace zt {
namespace {

// Where a part, or some bytes of the sink's own, will go.
struct Spot {
  std::size_t file = 0;
  std::uint64_t offset = 0;
  StreamItem item{};
};

class PluginSink final : public Sink, zt_output {
 public:
  PluginSink(const Context& context, const SinkOffer& offer, const Options& options)
      : slots_(offer.load()),
        job_{context,
             {resolve_options(offer.options, options, fmt::format("the {} writer", offer.name))}},
        traits_{.format = offer.name,
                .holds = slots_.holds,
                .shards = slots_.shards,
                .aligns = slots_.aligns,
                .repository = slots_.repository} {
    if (slots_.default_attributes != nullptr) {
      traits_.default_attributes = parse_json(slots_.default_attributes, {});
    }
  }

  const SinkTraits& traits() const override { return traits_; }

  std::vector<WrittenFile> plan(const Model& model, const SinkTarget& target) override {
    export_model(model);
    export_target(target);
    bridge::check(slots_.plan(slots_.self, &job_, &raw_model_, &raw_target_));
    planned_ = true;
    std::ranges::stable_sort(spots_, {}, [](const Spot& s) { return std::pair(s.file, s.offset); });
    check_spots();
    return files_;
  }

  bool keeps_order() const override {
    std::vector<const TensorInfo*> placed;
    for (const Spot& spot : spots_) {
      if (!spot.item.tensor->name.empty()) {
        placed.push_back(spot.item.tensor);
      }
    }
    return slots_.write == nullptr && std::ranges::is_sorted(placed);
  }

  void write(Staging* staging) override {
    for (const WrittenFile& file : files_) {
      outputs_.push_back(&staging->create(file.path, file.size));
    }
    std::vector<Placement> placements;
    placements.reserve(spots_.size());
    for (const Spot& spot : spots_) {
      placements.push_back({spot.item, outputs_[spot.file], spot.offset});
    }
    if (!placements.empty()) {
      copy_parts(job_.context, placements, false);
    }
    if (slots_.write != nullptr) {
      writing_ = true;
      folder_.writable = true;
      bridge::check(slots_.write(slots_.self, &job_, &raw_model_, &raw_target_));
    }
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
  }

  void export_target(const SinkTarget& target) {
    target_ = &target;
    folder_ = {.folder = target.repository, .job = &job_};
    raw_target_.output = this;
    raw_target_.name = bridge::str(target.name);
    raw_target_.max_shard_size = target.options.max_shard_size;
    raw_target_.alignment = target.options.alignment;
    raw_target_.folder = target.repository ? &folder_ : nullptr;
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) {
      fail(ErrorKind::Plugin, "the {} plugin {}", traits_.format, fault);
    }
  }

  // A faulty sink must not make a file that only looks whole.
  void check_spots() const {
    require(traits_.repository || !files_.empty(), "planned no file");
    std::unordered_set<const PartInfo*> placed;
    const Spot* last = nullptr;
    for (const Spot& spot : spots_) {
      const std::uint64_t length = spot.item.part->length;
      require(within(spot.offset, length, files_[spot.file].size),
              "placed bytes past a file's end");
      placed.insert(spot.item.part);
      if (length > 0) {
        require(last == nullptr || last->file != spot.file ||
                    last->offset + last->item.part->length <= spot.offset,
                "placed bytes on top of others");
        last = &spot;
      }
    }
    for (const TensorInfo& tensor : model_->tensors) {
      const auto has_place = [&](const PartInfo& p) {
        return p.length == 0 || placed.contains(&p);
      };
      in_tensor(tensor.name, [&] {
        require(slots_.write != nullptr || std::ranges::all_of(tensor.parts, has_place),
                "gave it no place");
      });
    }
  }

  StreamItem item_at(std::size_t tensor, std::size_t part) const {
    require(tensor < model_->tensors.size() && part < model_->tensors[tensor].parts.size(),
            "named a part that the model lacks");
    return {&model_->tensors[tensor], &model_->tensors[tensor].parts[part]};
  }

  void place(std::size_t file, std::uint64_t offset, const StreamItem& item) {
    require(!planned_ && file < files_.size(), "placed bytes outside its plan's files");
    spots_.push_back({file, offset, item});
  }

  std::size_t add_file(std::string_view name, std::uint64_t length) override {
    require(!planned_ && !traits_.repository, "added a file outside its plan");
    files_.push_back({std::string(name), length});
    return files_.size() - 1;
  }

  void place_bytes(std::size_t file, std::uint64_t offset, std::string_view bytes) override {
    const PartInfo part{.length = bytes.size(),
                        .location = locate_in_memory(std::string(bytes), "")};
    const TensorInfo& holder = own_bytes_.emplace_back(TensorInfo{.parts = {part}});
    place(file, offset, {&holder, holder.parts.data()});
  }

  void place_part(std::size_t file, std::uint64_t offset, std::size_t tensor,
                  std::size_t part) override {
    place(file, offset, item_at(tensor, part));
  }

  void lose(Loss loss) override { target_->lose(std::move(loss)); }

  void stream(std::span<const zt_stream_item> wanted, bool in_order,
              const TakePiece& take) override {
    require(writing_, "streamed parts before its turn to write");
    std::vector<StreamItem> items;
    for (const zt_stream_item& item : wanted) {
      items.emplace_back(item_at(item.tensor, item.part)).piece = item.piece;
    }
    StreamPlan plan{.task = "writing"};
    (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
      take(piece.item, piece.offset, piece.bytes);
    };
    zt::stream(job_.context, items, plan);
  }

  void append(std::size_t file, ByteSpan bytes) override {
    require(writing_ && file < outputs_.size(), "appended to a file that it is not writing");
    outputs_[file]->write(outputs_[file]->length(), bytes);
  }

  zt_sink slots_;
  zt_job job_;
  SinkTraits traits_;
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
  std::vector<Spot> spots_;
  std::vector<OutputFile*> outputs_;
};

}  // namespace

std::unique_ptr<Sink> make_plugin_sink(const Context& context, const SinkOffer& offer,
                                       const Options& options) {
  return std::make_unique<PluginSink>(context, offer, options);
}

}  // namespace zt
