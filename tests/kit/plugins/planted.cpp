// The example container and a store in memory, each with the fault that its name says.
#include "planted.hpp"

#include <map>
#include <mutex>

#include "acme/format.cpp"  // NOLINT(bugprone-suspicious-include): its functions are its own

namespace {

struct FormatFault {
  const char* name;
  const char* extension;
  zt_holds claims = 0;
};

constexpr std::array<FormatFault, 15> format_faults = {
    {{"bad_layout", ".f0"},
     {"bad_parts", ".f1"},
     {"bad_widths", ".f2", ZT_HOLDS_NUMBERS | ZT_HOLDS_EXACT_TYPES},
     {"bad_key_order", ".f3"},
     {"bad_tensor_attributes", ".f4", ZT_HOLDS_TENSOR_ATTRIBUTES},
     {"bad_shards", ".f5"},
     {"bad_folder", ".f6"},
     {"bad_scalar", ".f7"},
     {"no_limit", ".f8"},
     {"ignored_limit", ".f9"},
     {"allocates", ".fa"},
     {"bad_alignment", ".fb"},
     {"bad_shard_size", ".fc"},
     {"bad_attachments", ".fd"},
     {"bad_order", ".fe"}}};

sdk::Model spoiled(std::string_view fault, sdk::Model model) {
  Value::Entries keys = sdk::entries_of(model.attributes);
  if (fault == "bad_key_order") {
    std::ranges::sort(keys, {}, &Value::Entries::value_type::first);
  }
  if (fault == "bad_attachments") {
    std::erase_if(keys, [](const auto& key) { return key.first == "ztconvert.attachments"; });
  }
  model.attributes = Value::map(keys);
  for (sdk::Tensor& tensor : model.tensors) {
    if (fault == "bad_layout" && tensor.layout == "gguf.q8_0/1") {
      tensor.layout = "q8_0";
    } else if (fault == "bad_parts" && tensor.parts.size() == 2) {
      std::swap(tensor.parts[0].name, tensor.parts[1].name);
    } else if (fault == "bad_tensor_attributes" && tensor.layout == "dense") {
      tensor.attributes = {};
    } else if (fault == "bad_scalar" && tensor.shape.empty()) {
      tensor.shape = {1};
    }
  }
  return model;
}

// These read nothing but the length of the index.
void open_carelessly(std::string_view fault, const sdk::Job& job, const sdk::Input& input) {
  sdk::Cursor cursor(input.file, magic.size() + offsetof(Header, index_length));
  const auto length = cursor.read<std::uint64_t>();
  if (fault == "ignored_limit") {
    sdk::host().error->release(sdk::host().job->check_limit(job.get(), ZT_LIMIT_METADATA_BYTES,
                                                            length, {"its length", 10}));
  } else if (fault == "allocates" && length > (1U << 31)) {
    errno = ENOMEM;  // as malloc would leave it, which a sanitizer does not let fail
    sdk::fail(ZT_ERROR_LIMIT_EXCEEDED, "out of memory");
  }
}

// As a checksum would, this depends on the order of the pieces.
void append_order(const sdk::Model& model, const sdk::Output& output) {
  std::mutex mutex;
  output.stream(Contents(model).parts, false, [&](std::size_t part, std::uint64_t, sdk::Bytes) {
    const std::scoped_lock lock(mutex);
    output.append(0, sdk::as_bytes(std::to_string(part)));
  });
}

// Its file is what it was told of the model.
void plan_notes(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const std::string text = model.source().hyperparameters().to_json() +
                           model.source().attachment(job, "notes.txt").value_or("none");
  output.place_bytes(output.add_file(output.name(), text.size()), 0, sdk::as_bytes(text));
}

template <std::size_t Index>
void add_planted_format(sdk::Plugin& plugin) {
  static constexpr FormatFault planted = format_faults[Index];
  static constexpr std::string_view fault = planted.name;
  const auto open_planted = [](const sdk::Job& job, const sdk::Input& input,
                               const sdk::Catalog& catalog) {
    if (input.file) {
      open_carelessly(fault, job, input);
    }
    if (fault != "no_limit") {
      open(job, input, catalog);
    }
  };
  const auto plan_planted = [](const sdk::Job& /*job*/, const sdk::Model& model,
                               const sdk::Output& output) {
    const Contents contents(spoiled(fault, model));
    const std::string name =
        output.name().empty() ? sdk::concat("model", fault == "bad_folder" ? "" : planted.extension)
                              : std::string(output.name());
    output.place_bytes(output.add_file(name, contents.length), magic.size() + sizeof(Header),
                       sdk::as_bytes(contents.index));
    if (fault == "bad_shard_size" && output.max_shard_size() != 0) {
      output.add_file(sdk::concat("model-2", planted.extension), 1);
    }
  };
  plugin.add(
      sdk::Provider{.name = planted.name, .extensions = {planted.extension}, .open = open_planted});
  plugin.add(sdk::Sink{
      .name = planted.name,
      .extensions = {planted.extension},
      .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER | ZT_HOLDS_PARTS |
               planted.claims,
      .shards = fault.starts_with("bad_shard"),
      .aligns = fault == "bad_alignment",
      .plan = plan_planted,
      .write = [](const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
        write(job, spoiled(fault, model), output);
        if (fault == "bad_order") {
          append_order(model, output);
        }
      }});
}

// The host of a URL is the fault. A step is one process, and only its reads are on many threads.
std::map<std::string, std::string, std::less<>> files;

bool has(std::string_view url, std::string_view fault) {
  return url.starts_with(sdk::concat("mem://", fault, "/"));
}
std::string etag_of(const std::string& bytes) {
  return std::to_string(std::hash<std::string>()(bytes));
}

class MemoryObject : public sdk::Object {
 public:
  MemoryObject(std::string_view url, const std::string& bytes)
      : url_(url),
        bytes_(bytes),
        info_{.length = bytes.size(),
              .etag = etag_of(bytes),
              .streams = true,
              .skipped_head = has(url, "sound_without_head"),
              .digest = has(url, "etag_as_digest") ? "sha256:" + etag_of(bytes) : ""} {}
  const Info& info() const override { return info_; }
  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    const std::string& bytes = has(url_, "mixes_versions") ? files.at(url_) : bytes_;
    bytes.copy(reinterpret_cast<char*>(out.data()), out.size(),
               has(url_, "short_offset") ? offset % 4096 : offset);
  }
  void stream(std::uint64_t offset, std::uint64_t length, const Take& take) const override {
    take(sdk::as_bytes(bytes_).subspan(has(url_, "streams_start") ? 0 : offset, length));
  }

 private:
  std::string url_;
  std::string bytes_;
  Info info_;
};

class MemoryUpload : public sdk::Upload {
 public:
  explicit MemoryUpload(std::string_view url) : url_(url) {}
  std::uint64_t part_length(std::uint64_t /*index*/) const noexcept override { return 1000; }
  void send(std::uint64_t index, sdk::Bytes bytes) override {
    parts_[has(url_, "arrival_order") ? parts_.size() : index] = sdk::as_text(bytes);
  }
  void publish(sdk::Bytes whole, bool replace) override {
    if (!replace && files.contains(url_)) {
      sdk::fail(ZT_ERROR_CONFLICT, "it exists");
    }
    files[url_] = sdk::as_text(whole);
    for (const auto& part : parts_) {
      files[url_] += part.second;
    }
  }
  // The token is the content.
  std::string suspend(sdk::Bytes whole) override {
    std::string token(has(url_, "suspends_nothing") ? "" : sdk::as_text(whole));
    for (const auto& part : parts_) {
      token += part.second;
    }
    return token;
  }

 private:
  std::string url_;
  std::map<std::uint64_t, std::string> parts_;
};

std::unique_ptr<sdk::Object> open_object(const sdk::Job& /*job*/, std::string_view url,
                                         sdk::MutableBytes head) {
  const auto found = files.find(url);
  if (found == files.end()) {
    sdk::fail(has(url, "missing_is_io") ? ZT_ERROR_IO : ZT_ERROR_NOT_FOUND,
              "there is no such object");
  }
  const bool fills = !has(url, "no_head") && !has(url, "sound_without_head");
  found->second.copy(reinterpret_cast<char*>(head.data()), fills ? head.size() : 0);
  return std::make_unique<MemoryObject>(url, found->second);
}

zt_put_result put(const sdk::Job& /*job*/, std::string_view url, sdk::Bytes bytes,
                  zt_put_condition condition, std::string_view version) {
  const auto found = files.find(url);
  const bool is_stale =
      found == files.end() || (etag_of(found->second) != version && !has(url, "any_version"));
  if (condition == ZT_PUT_IF_VERSION ? is_stale
                                     : condition == ZT_PUT_IF_ABSENT && found != files.end()) {
    return ZT_PUT_CONFLICT;
  }
  files[std::string(url)] = sdk::as_text(bytes);
  return ZT_PUT_DONE;
}

std::vector<std::string> list(const sdk::Job& /*job*/, std::string_view url) {
  std::vector<std::string> names;
  for (const auto& file : files) {
    if (file.first.starts_with(url)) {
      const std::size_t slash =
          has(url, "deep_listing") ? std::string::npos : file.first.find('/', url.size());
      std::string& name = names.emplace_back(file.first.substr(
          url.size(), slash == std::string::npos ? slash : slash + 1 - url.size()));
      if (const std::size_t space = name.find("%20"); space != std::string::npos) {
        name.replace(space, 3, " ");
      }
    }
  }
  return names;
}

std::vector<sdk::FileDetails> list_details(const sdk::Job& job, std::string_view url) {
  std::vector<sdk::FileDetails> details;
  for (const std::string& name : list(job, url)) {
    if (!name.ends_with('/') || has(url, "details_of_folders")) {
      details.push_back({name, 1});
    }
  }
  return details;
}

std::string pin(const sdk::Job& /*job*/, std::string_view url) {
  return sdk::concat(url, has(url, "pins_again") ? "@1" : "");
}

std::unique_ptr<sdk::Upload> resume(const sdk::Job& /*job*/, std::string_view url,
                                    std::string_view token) {
  auto upload = std::make_unique<MemoryUpload>(url);
  upload->send(0, sdk::as_bytes(token));
  return upload;
}

void describe(sdk::Plugin& plugin) {
  add_layouts(plugin);
  add_format(plugin);
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    (add_planted_format<Index>(plugin), ...);
  }(std::make_index_sequence<format_faults.size()>());
  plugin.add(sdk::Sink{.name = "notes", .holds = ZT_HOLDS_ATTRIBUTES, .plan = plan_notes});
  plugin.add(sdk::Store{
      .scheme = "mem",
      .open = open_object,
      .list = list,
      .put = put,
      .remove = [](const sdk::Job&, std::string_view url) { files.erase(std::string(url)); },
      .create = [](const sdk::Job&, std::string_view url, std::uint64_t)
          -> std::unique_ptr<sdk::Upload> { return std::make_unique<MemoryUpload>(url); },
      .list_details = list_details,
      .pin = pin,
      .resume = resume});
}

}  // namespace

ZT_PLUGIN("planted", "1", describe)
