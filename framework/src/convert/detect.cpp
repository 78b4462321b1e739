#include "base/value.hpp"
#include "convert/input.hpp"

namespace zt {
namespace {

using Candidates = std::vector<const Entry*>;

bool probe(const Context& context, const Entry& provider, const Input& input) {
  bool matches = false;
  try {
    if (provider.has("probe")) {
      ProviderCall call(context, provider, input, {});
      bridge::check(call.slots.probe(call.slots.self, &call.job, &call.input, &matches));
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled || error.kind() == ErrorKind::Io) {
      throw;
    }
    return false;
  }
  return matches;
}

class Detector {
 public:
  Detector(const Context& context, const Input& input) : context_(context), input_(input) {
    if (!input.file) {
      // Where that cannot be done, as over HTTP, a probe may still find its files by name.
      unlistable_ = catch_error(ErrorKind::Unsupported, [&] { entries_ = input.folder->list(""); });
    }
  }

  const Entry* choose() const {
    // A container's mark is no proof, and neither is an index, which may have outlived its shards.
    const bool indexed = has_entry("*.index*");
    Candidates found = select([&](const Entry& p) {
      return indexed || p.has("container") ? is_marked(p) && claims(p) : is_marked(p);
    });
    // Asking loads a plugin, so the likely ones come first: those that the name suggests, then the
    // formats that we also write.
    const auto turn_of = [&](const Entry& p) { return is_named(p) ? 0 : is_usual(p) ? 1 : 2; };
    for (int turn = 0; turn <= 2 && found.empty(); ++turn) {
      found = select([&](const Entry& p) { return turn_of(p) == turn && probe(p); });
    }
    const auto is_hinted = [&](const Entry& p) {
      return is_named(p) || (!input_.file && is_marked(p));
    };
    found = found.empty() ? select(is_hinted) : found;
    if (found.empty() && unlistable_) {
      throw Error(*unlistable_);
    }
    return break_tie(std::move(found));
  }

  bool is_claimed() const { return !select(std::bind_front(&Detector::claims, this)).empty(); }

 private:
  template <class Test>
  Candidates select(const Test& passes) const {
    const auto all = entries(context_.plugins, PluginKind::Provider);
    return filtered(map_to_vector(all, [](const Entry& provider) { return &provider; }),
                    [&](auto* p) { return !(input_.nested && p->has("container")) && passes(*p); });
  }

  const Entry* break_tie(Candidates found) const {
    prefer(found, [&](const Entry* p) { return p->has("container") && probe(*p); });
    if (!input_.file) {
      // A hub folder often has its weights twice. A format that we write can give it back.
      prefer(found, [&](const Entry* p) { return is_usual(*p); });
      prefer(found, [&](const Entry* p) { return has_sink(*p); });
      prefer(found, [](const Entry* p) { return p->slots != nullptr; });  // a .zt is a copy
    }
    prefer(found, [&](const Entry* p) { return probe(*p); });
    prefer(found, [&](const Entry* p) { return is_named(*p); });
    if (found.empty()) {
      throw missing_plugin(context_.plugins,
                           fmt::format("no plugin reads this {}", input_.file ? "file" : "folder"));
    }
    if (found.size() > 1) {
      fail({"from", "FORMAT"}, ErrorKind::InvalidInput, "it could be any of {}",
           join(map_to_vector(found, &Entry::name)));
    }
    return found[0];
  }

  bool has_sink(const Entry& provider) const {
    return find_entry(context_.plugins, PluginKind::Sink, provider.name) != nullptr;
  }

  bool is_usual(const Entry& p) const { return has_sink(p) && !p.has("secondary"); }

  bool has_entry(std::string_view glob) const {
    return std::ranges::any_of(entries_, [&](std::string_view entry) {
      return glob_matches(glob, entry) || glob_matches(glob, to_lower(entry)) ||
             (entry.ends_with('/') && glob == entry.substr(0, entry.size() - 1));
    });
  }

  bool has_magic(const Value& magic) const {
    const std::uint64_t offset = magic["offset"].as_unsigned().value_or(0);
    const std::string bytes = from_base64(text_of(magic["base64"])).value_or("");
    return within(offset, bytes.size(), input_.file->size()) &&
           read_range(*input_.file, offset, bytes.size()) == bytes;
  }

  bool is_marked(const Entry& provider) const {
    if (input_.file) {
      return std::ranges::any_of(items_of(provider.summary["traits"]["magics"]),
                                 [&](const Value& m) { return has_magic(m); });
    }
    return std::ranges::any_of(texts_of(provider.summary["markers"]),
                               [&](const auto& m) { return has_entry(m); });
  }

  // A format with no markers has a folder like those that its sink writes.
  bool is_named(const Entry& provider) const {
    return has_extension(provider, input_.name) ||
           (provider.slots && has_sink(provider) && provider.summary["markers"].size() == 0 &&
            std::ranges::any_of(entries_, std::bind_front(has_extension, std::cref(provider))));
  }
  bool claims(const Entry& p) const { return p.has("probe") ? probe(p) : is_marked(p); }

  // A .zt beside another format's files is a copy of them, so it is no marker.
  bool probe(const Entry& provider) const {
    return provider.slots ? zt::probe(context_, provider, input_) : has_entry("*.zt");
  }

  const Context& context_;
  const Input& input_;
  std::vector<std::string> entries_;
  std::optional<Error> unlistable_;
};

}  // namespace

const Entry& choose_provider(const Context& context, const Input& input, std::string_view format) {
  // Our own magic comes first, so that reading a .zt looks for no plugin.
  if (format == own_format().name ||
      (format.empty() && input.file && starts_like_zt(*input.file))) {
    return own_format();
  }
  return format.empty() ? *Detector(context, input).choose()
                        : require_entry(context.plugins, PluginKind::Provider, format);
}

bool is_repository(const Context& context, const std::string& folder,
                   const Options& store_options) {
  const Input input{.folder = resolve_path(context, folder, store_options).folder};
  return std::ranges::any_of(entries(context.plugins, PluginKind::Sink), [&](const Entry& sink) {
    const Entry* provider = find_entry(context.plugins, PluginKind::Provider, sink.name);
    return sink.has("repository") && provider != nullptr && probe(context, *provider, input);
  });
}

Input with_root(const Context& context, const Entry& provider, Input input) {
  if (input.file || (provider.slots && (provider.summary["markers"].size() != 0 ||
                                        probe(context, provider, input)))) {
    return input;
  }
  const auto names =
      filtered(input.folder->list(""), std::bind_front(has_extension, std::cref(provider)));
  if (names.empty()) {
    return provider.slots ? input : throw Error(ErrorKind::NotFound, "the folder has no .zt file");
  }
  // The shards of STEM.EXTENSION are STEM-NAME.EXTENSION, or else all are numbered.
  input.name = std::ranges::min(names, {}, &std::string::size);
  const std::string whole = parse_numbered_name(input.name).output;
  const std::string prefix = whole.substr(0, whole.rfind('.')) + "-";
  const auto belongs = [&](const auto& name) { return name == whole || name.starts_with(prefix); };
  if (!std::ranges::all_of(names, belongs)) {
    fail(ErrorKind::InvalidInput, "the folder has several {} files ({}); name one",
         provider.extensions[0], join(names, 8));
  }
  input.file = input.folder->open(input.name);
  return input;
}

std::string recognize(const Context& context, const Input& input, bool is_side_file) {
  const zt_suspicion suspicion = is_side_file                            ? ZT_SUSPICION_SIDE_FILE
                                 : Detector(context, input).is_claimed() ? ZT_SUSPICION_REFUSED
                                                                         : ZT_SUSPICION_UNCLAIMED;
  zt_value* what = nullptr;
  for (const Entry& provider : entries(context.plugins, PluginKind::Provider)) {
    if (what == nullptr && provider.has("recognize")) {
      ProviderCall call(context, provider, input, {});
      bridge::check(
          call.slots.recognize(call.slots.self, &call.job, &call.input, suspicion, &what));
    }
  }
  return text_of(bridge::take(what));
}

// Such a download has its full size from the start, and a control file until it is whole.
void require_finished(const Store& file) {
  if (local_file_id(file.path() + ".aria2") && file.identity().inode != 0) {
    fail_in_file(file.path(), ErrorKind::Malformed,
                 "{}.aria2 shows that its download is not finished; resume it", file.path());
  }
}

Error explain(const Context& context, const Error& error, const Input& input) {
  const std::string root = input.folder->path_of("");
  const std::string name =
      error.path().substr(error.path().starts_with(root) && root != "." ? root.size() : 0);
  const bool is_input = error.path() == input.path;
  if (error.kind() == ErrorKind::Io || error.kind() == ErrorKind::Cancelled ||
      error.kind() == ErrorKind::Plugin || error.rule() == "Usage" ||
      (!is_input && input.folder->path_of(name) != error.path())) {
    return error;
  }
  const Input suspect =
      is_input ? input : or_nothing([&] { return member_input(context, input, name); });
  if (suspect.file) {
    require_finished(*suspect.file);
  }
  try {
    const std::string what = suspect.folder ? recognize(context, suspect, false) : "";
    return what.empty() ? error
                        : Error(ErrorKind::Malformed, what, error.rule()).in_file(suspect.path);
  } catch (const Error&) {
    return error;
  }
}

}  // namespace zt
