// convert(): choose the sink, fit the model to it, plan, write, publish.
#include <unistd.h>

#include <cerrno>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/shard_digests.hpp"
#include "container/sink.hpp"
#include "convert/overwrite.hpp"
#include "convert/plugin_sink.hpp"
#include "host/remote.hpp"
#include "origin/record.hpp"
#include "pipeline/stream.hpp"
#include "store/local_folder.hpp"
#include "store/url.hpp"
#include "store/workspace.hpp"
#include "vocab/rules.hpp"

namespace zt {
namespace {

// Null for .zt.
const SinkOffer* choose_sink(const Context& context, std::string_view target,
                             const std::string& format) {
  const std::string path = to_lower(target.substr(0, target.find_last_not_of('/') + 1));
  const auto ends_path = [&](const std::string& ending) { return path.ends_with(ending); };
  if (format.empty() ? ends_path(".zt") : format == "zt") {
    return nullptr;
  }
  std::vector<std::string> names = {"zt"};
  for (const SinkOffer& sink : sinks(context.plugins)) {
    if (format.empty() ? std::ranges::any_of(sink.extensions, ends_path) : format == sink.name) {
      return &sink;
    }
    names.push_back(sink.name);
  }
  if (format.empty()) {
    misuse("its name does not tell the format; pass --to with one of {}", join(names));
  }
  throw Error(ErrorKind::Unsupported,
              fmt::format("no plugin writes the format '{}', only {}; {}", format, join(names),
                          search_note(context.plugins)),
              "Usage");
}

void check_options(const SinkTraits& sink, const ConvertOptions& options) {
  const auto refuse = [&](bool wrong, std::string_view flag) {
    if (wrong) {
      misuse("the format {} has no use for {}", sink.format, flag);
    }
  };
  refuse(options.max_shard_size != 0 && !sink.shards, "--max-shard-size");
  refuse(options.alignment != 0 && !sink.aligns, "--align");
  refuse(!options.encode.name.empty() && !sink.encodes, "--encode; .zt holds encoded parts");
}

void check_readable(const Catalog& catalog) {
  const TensorInfo* first = nullptr;
  std::vector<std::string> others;
  for (const TensorInfo& tensor : catalog.tensors) {
    if (!tensor.unreadable.empty() && first != nullptr) {
      others.push_back(tensor.name);
    } else if (!tensor.unreadable.empty()) {
      first = &tensor;
    }
  }
  if (first != nullptr) {
    const std::string more = others.empty() ? "" : "; nor can these be read: " + join(others, 20);
    const bool hinted = first->unreadable.find("--exclude") != std::string::npos;
    throw Error(ErrorKind::Unsupported,
                fmt::format("{}{}{}", first->unreadable, more,
                            hinted ? "" : "; --exclude leaves a tensor out"))
        .in_tensor(first->name)
        .in_file(catalog.path);
  }
}

void write_attachments(const Context& context, Staging& staging,
                       std::span<const Attachment> attachments) {
  std::vector<TensorInfo> holders(attachments.size());
  std::vector<Placement> placements;
  for (std::size_t i = 0; i < attachments.size(); ++i) {
    const auto& [name, location] = attachments[i];
    holders[i].parts = {{.length = location.length, .location = location}};
    placements.push_back(
        {{&holders[i], holders[i].parts.data()}, &staging.create(name, location.length), 0});
  }
  if (!placements.empty()) {
    copy_parts(context, placements, false);
  }
}

// Reports the files as they came out, which for a streamed sink is not as they were planned.
class ReportedStaging final : public Staging {
 public:
  ReportedStaging(std::unique_ptr<Staging> staging, std::vector<WrittenFile>& report)
      : staging_(std::move(staging)), report_(report) {}

  OutputFile& create(std::string_view name, std::uint64_t length) override {
    return *files_.emplace_back(&staging_->create(name, length));
  }
  void publish() override {
    report_.clear();
    for (const OutputFile* file : files_) {
      report_.push_back({file->path(), file->length()});
    }
    staging_->publish();
  }

 private:
  std::unique_ptr<Staging> staging_;
  std::vector<WrittenFile>& report_;
  std::vector<OutputFile*> files_;
};

class Conversion {
 public:
  Conversion(const Source& source, std::string_view target, const ConvertOptions& options)
      : source_(source),
        catalog_(source.catalog()),
        context_(source.context()),
        path_(target),
        options_(options),
        sink_options_(options.options),
        store_options_(take_store_options(context_, sink_options_)),
        offer_(choose_sink(context_, target, options.format)),
        sink_(make_sink(context_)) {}

  ConvertReport run() && {
    const SinkTraits& traits = sink_->traits();
    check_options(traits, options_);
    check_readable(catalog_);
    const bool add_slash = traits.repository && !path_.empty() && !path_.ends_with('/');
    place_ = find_place(context_, add_slash ? path_ + "/" : path_, store_options_, options_.sync);
    for (const Loss& loss : catalog_.losses) {
      in_file(catalog_.path, [&] { lose(loss); });
    }
    target_ = {place_.name, nullptr, options_, [this](Loss loss) { lose(std::move(loss)); }};
    model_ = fit_model(context_, catalog_, traits,
                       {.record = options_.origin,
                        .embed_attachments = traits.repository || !place_.name.empty(),
                        .lose = target_.lose,
                        .keeps_order = [this](const Model& model) { return keeps_order(model); }});

    report_.format = traits.format;
    report_.tensors = catalog_.tensors.size();
    for (const TensorInfo& tensor : catalog_.tensors) {
      for (const PartInfo& part : tensor.parts) {
        report_.tensor_bytes += part.length;
      }
    }
    traits.repository ? commit() : write_files();
    return std::move(report_);
  }

 private:
  std::unique_ptr<Sink> make_sink(const Context& context) const {
    if (offer_ == nullptr) {
      return make_zt_sink(context, sink_options_);
    }
    const bool puts = offer_->load().repository;
    return make_plugin_sink(puts ? with_threads_for(path_, context) : context, *offer_,
                            sink_options_);
  }

  void lose(Loss loss) {
    if (!options_.dry_run) {
      require_allowed(context_, loss);
    }
    report_.losses.push_back(std::move(loss));
  }

  // Asks a sink of its own, whose warnings the real plan will repeat.
  bool keeps_order(const Model& model) const {
    Context quiet = context_;
    quiet.warn = nullptr;
    const SinkTarget target{place_.name, place_.folder, options_, [](const Loss&) {}};
    const auto trial = make_sink(quiet);
    trial->plan(model, target);
    return trial->keeps_order();
  }

  // What the pipeline does not check on its way.
  void check_source() const {
    in_file(catalog_.path, [&] {
      check_parts_without_digests(context_, catalog_);
      for (const TensorInfo& tensor : catalog_.tensors) {
        check_cancelled(context_);
        check_layout_data(vocabulary_of(context_), tensor);
      }
    });
  }

  // Nothing unless the output is a local folder that does not exist yet.
  std::unique_ptr<NewFolder> begin_new_folder() const {
    if (!place_.name.empty() || !place_.local) {
      return nullptr;
    }
    if (const std::string& path = *place_.local; access(path.c_str(), F_OK) == 0) {
      if (!options_.dry_run) {  // a run that was to make this folder may have been killed
        const auto [parent, name] = split_path(path.substr(0, path.find_last_not_of('/') + 1));
        Workspace::sweep(parent, name);
      }
      return nullptr;
    }
    if (errno == ENOTDIR) {
      fail(ErrorKind::InvalidInput, "this output is a folder, but a file is in its place");
    }
    return options_.dry_run ? nullptr : std::make_unique<NewFolder>(*place_.local, options_.sync);
  }

  void commit() {
    check_repository(catalog_, place_);
    report_.files = {{without_secrets(path_), report_.tensor_bytes}};
    if (const auto fresh = begin_new_folder()) {
      commit_to(fresh->folder());
      if (fresh->publish()) {
        return;
      }
      sink_ = make_sink(context_);  // another writer made the repository first
    }
    commit_to(place_.folder);
    place_.folder->flush();
  }

  void commit_to(const std::shared_ptr<const Folder>& folder) {
    target_.repository = folder;
    sink_->plan(model_, target_);
    if (!options_.dry_run) {
      check_source();
      sink_->write(nullptr);
    }
  }

  void write_files() {
    std::vector<WrittenFile> files = sink_->plan(model_, target_);
    const auto attachments = place_.name.empty() ? catalog_.attachments : std::vector<Attachment>();
    for (const auto& [name, location] : attachments) {
      files.push_back({name, location.length});
    }
    check_outputs(catalog_, place_, files, options_.force);
    for (const WrittenFile& file : files) {
      report_.files.push_back({place_.folder->path_of(file.path), file.size});
    }
    const auto fresh = begin_new_folder();
    if (options_.dry_run) {
      return;
    }

    check_source();
    std::vector<std::string> superseded;
    if (options_.force && !fresh) {
      superseded = superseded_files(source_, place_, files,
                                    {.format = report_.format, .options = store_options_});
    }
    const Folder& folder = fresh ? *fresh->folder() : *place_.folder;
    ReportedStaging staging(folder.stage({.replace = options_.force, .sync = options_.sync}),
                            report_.files);
    sink_->write(&staging);
    write_attachments(context_, staging, attachments);
    check_cancelled(context_);
    staging.publish();
    if (fresh && !fresh->publish()) {
      fail(ErrorKind::Conflict, "another process made this folder meanwhile");
    }
    for (const std::string& name : superseded) {
      place_.folder->remove(name);
    }
  }

  const Source& source_;
  const Catalog& catalog_;
  const Context& context_;
  std::string path_;
  const ConvertOptions& options_;
  Options sink_options_;
  Options store_options_;
  const SinkOffer* offer_;
  Place place_;
  Model model_;
  SinkTarget target_;
  std::unique_ptr<Sink> sink_;
  ConvertReport report_;
};

}  // namespace

ConvertReport convert(const Source& source, std::string_view target,
                      const ConvertOptions& options) {
  return in_file(without_secrets(target),
                 [&] { return Conversion(source, target, options).run(); });
}

}  // namespace zt
