// convert(): choose the sink, fit the model to it, plan, write, publish.
#include <unistd.h>

#include <cerrno>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "zt/shard_digests.hpp"
#include "zt/sink.hpp"
#include "convert/attachments.hpp"
#include "convert/detect.hpp"
#include "convert/file_roles.hpp"
#include "convert/overwrite.hpp"
#include "convert/plugin_sink.hpp"
#include "store/remote.hpp"
#include "origin/record.hpp"
#include "pipeline/stream.hpp"
#include "store/local_folder.hpp"
#include "store/url.hpp"
#include "store/workspace.hpp"
#include "compute/range_check.hpp"
#include "profiles/rules.hpp"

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
  void publish(const Check& check) override {
    report_.clear();
    for (const OutputFile* file : files_) {
      report_.push_back({file->path(), file->length()});
    }
    staging_->publish(check);
  }

 private:
  std::unique_ptr<Staging> staging_;
  std::vector<WrittenFile>& report_;
  std::vector<OutputFile*> files_;
};

class Conversion {
 public:
  Conversion(const Source& source, std::string_view target, const ConvertOptions& options)
      : catalog_(source.catalog()),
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
    choose_files();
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
    for (Loss& loss : range_losses(context_, catalog_, options_.dry_run)) {
      report_.losses.push_back(std::move(loss));
    }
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

  // What an earlier run left in the input's folder under the output's name is not the input's.
  void choose_files() {
    attachments_ = catalog_.attachments;
    const bool copies = place_.name.empty() && !sink_->traits().repository;
    std::vector<OtherFile> left;
    for (const OtherFile& file : catalog_.other_files) {
      const bool unknown = file.kind == OtherFile::Kind::Unknown;
      if (unknown && is_output(file.location.store->path())) {
        continue;
      }
      if (unknown && copies) {
        attachments_.push_back({file.name, file.location});
      } else {
        left.push_back(file);
      }
    }
    for (const bool needs_consent : {true, false}) {
      if (const std::optional<Loss> loss = loss_of_files(left, needs_consent)) {
        in_file(catalog_.path, [&] { lose(*loss); });
      }
    }
    for (const auto& [name, location] : attachments_) {
      report_.attachments.push_back({name, location.length});
    }
  }

  bool is_output(const std::string& path) const {
    const auto [folder, name] = split_path(path);
    const std::string output = place_.folder->path_of("");
    if (place_.name.empty()) {
      return is_inside(path, output) && !is_inside(catalog_.root, output);
    }
    return output_name_of(name) == place_.name && is_inside(path, output) &&
           is_inside(output, folder);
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
    if (const std::size_t at = path_.rfind('@');
        at + 1 > 1 && place_.local && !local_file_id(path_) &&
        is_repository(context_, path_.substr(0, at) + "/", store_options_)) {
      fail(ErrorKind::InvalidInput,
           "REPO@REF names an input; commit to REPO with -o branch=NAME or -o tag=NAME");
    }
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
    PlannedOutput output{catalog_,
                         place_,
                         options_,
                         store_options_,
                         report_.format,
                         place_.name,
                         sink_->plan(model_, target_)};
    if (place_.name.empty()) {
      output.name = output_name_of(output.files[0].path);
      output.attachments = attachments_;
      output.files.insert(output.files.end(), report_.attachments.begin(),
                          report_.attachments.end());
    }
    // It runs again before the output appears: a rival may have come first, and by then every
    // file that the source reads is known.
    const Staging::Check check = [&] {
      std::vector<std::string> old = check_overwrite(context_, output);
      report_.removed.clear();
      for (const std::string& name : old) {
        report_.removed.push_back(place_.folder->path_of(name));
      }
      return old;
    };
    check();
    for (const WrittenFile& file : output.files) {
      report_.files.push_back({place_.folder->path_of(file.path), file.size});
    }
    const auto fresh = begin_new_folder();
    if (options_.dry_run) {
      return;
    }

    check_source();
    const Folder& folder = fresh ? *fresh->folder() : *place_.folder;
    ReportedStaging staging(folder.stage({options_.force, options_.sync, output.name}),
                            report_.files);
    sink_->write(&staging);
    write_attachments(context_, staging, output.attachments);
    check_cancelled(context_);
    staging.publish(fresh ? nullptr : check);
    if (fresh && !fresh->publish()) {
      fail(ErrorKind::Conflict, "another process made this folder meanwhile");
    }
  }

  const Catalog& catalog_;
  const Context& context_;
  std::string path_;
  const ConvertOptions& options_;
  Options sink_options_;
  Options store_options_;
  const SinkOffer* offer_;
  Place place_;
  std::vector<Attachment> attachments_;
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
