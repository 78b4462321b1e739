#include "convert/detect.hpp"

#include <array>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "zt/reader.hpp"
#include "store/local_folder.hpp"

namespace zt {
namespace {

using Candidates = std::vector<const ProviderOffer*>;

// Keeps those that pass, unless none does.
template <class Test>
void narrow(Candidates& candidates, const Test& passes) {
  Candidates kept;
  if (candidates.size() > 1) {
    std::ranges::copy_if(candidates, std::back_inserter(kept), passes);
  }
  if (!kept.empty()) {
    candidates = std::move(kept);
  }
}

std::string names_of(const Candidates& candidates) {
  std::vector<std::string> names;
  for (const ProviderOffer* provider : candidates) {
    names.push_back(provider->name);
  }
  return join(names);
}

// How people name the pieces of a file that they cut with split(1): a mark, then a counter.
constexpr auto piece_endings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{".part", "[0-9]*of[0-9]*"}, {"-split-", "[a-z]"}, {".", "0[0-9][0-9]"}, {".", "a[a-z]"}});

std::optional<std::string> advice_for_piece(std::string_view path) {
  const std::string name = to_lower(split_path(path).name);
  for (const auto& [mark, counter] : piece_endings) {
    if (glob_matches(fmt::format("{}{}{}", mark == "." ? "*.*" : "*", mark, counter), name)) {
      const std::size_t ending = name.size() - name.rfind(mark);
      return fmt::format(
          "it is one piece of a file that was cut up; join the pieces in order first, as with: "
          "cat '{0}'{1}* > '{0}'",
          path.substr(0, path.size() - ending), mark);
    }
  }
  return std::nullopt;
}

bool probe(const Context& context, const ProviderOffer& provider, const Input& input) {
  bool matches = false;
  try {
    if (provider.has_probe) {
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
    if (input.file) {
      head_ = read_all({input.file, 0, std::min<std::uint64_t>(input.file->size(), 4096)});
    } else {
      list_folder();
    }
  }

  const ProviderOffer* choose() const {
    Candidates found = select([&](const ProviderOffer& p) { return is_marked(p); });
    if (found.empty() && has_entry("*.zt")) {
      return nullptr;
    }
    // Asking loads a plugin, so the likely ones come first: those that the name suggests, then the
    // formats that we also write.
    const auto turn_of = [&](const ProviderOffer& p) {
      return is_named(p) ? 0 : has_sink(p) ? 1 : 2;
    };
    for (int turn = 0; turn <= 2 && found.empty(); ++turn) {
      found = select([&](const ProviderOffer& p) { return turn_of(p) == turn && probe(p); });
    }
    if (found.empty() && to_lower(input_.name).ends_with(".zt")) {
      return nullptr;
    }
    if (found.empty()) {
      found = select([&](const ProviderOffer& p) { return is_named(p); });
    }
    if (found.empty() && unlistable_) {
      std::rethrow_exception(unlistable_);
    }
    return settle(std::move(found));
  }

 private:
  // Where that cannot be done, as over HTTP, a probe may still find its files by name.
  void list_folder() {
    try {
      entries_ = input_.folder->list("");
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) {
        throw;
      }
      unlistable_ = std::current_exception();
    }
  }

  template <class Test>
  Candidates select(const Test& passes) const {
    Candidates found;
    for (const ProviderOffer& provider : providers(context_.plugins)) {
      if (passes(provider)) {
        found.push_back(&provider);
      }
    }
    return found;
  }

  const ProviderOffer* settle(Candidates found) const {
    if (!input_.file) {
      // A hub folder often has its weights twice. A format that we write can give it back.
      narrow(found, [&](const ProviderOffer* p) { return has_sink(*p); });
    }
    narrow(found, [&](const ProviderOffer* p) { return probe(*p); });
    narrow(found, [&](const ProviderOffer* p) { return is_named(*p); });
    if (found.empty()) {
      fail(ErrorKind::Unsupported, "no plugin reads this {}; {}", input_.file ? "file" : "folder",
           search_note(context_.plugins));
    }
    if (found.size() > 1) {
      fail(ErrorKind::InvalidInput, "it could be any of {}; choose with --from", names_of(found));
    }
    return found[0];
  }

  bool has_sink(const ProviderOffer& provider) const {
    return std::ranges::count(sinks(context_.plugins), provider.name, &SinkOffer::name) > 0;
  }

  bool has_entry(std::string_view glob) const {
    return std::ranges::any_of(entries_, [&](std::string_view entry) {
      return glob_matches(glob, entry) || glob_matches(glob, to_lower(entry)) ||
             (entry.ends_with('/') && glob == entry.substr(0, entry.size() - 1));
    });
  }

  bool has_magic(const Magic& magic) const {
    if (within(magic.offset, magic.bytes.size(), head_.size())) {
      return head_.compare(magic.offset, magic.bytes.size(), magic.bytes) == 0;
    }
    return within(magic.offset, magic.bytes.size(), input_.file->size()) &&
           read_all({input_.file, magic.offset, magic.bytes.size()}) == magic.bytes;
  }

  bool is_marked(const ProviderOffer& provider) const {
    if (input_.file) {
      return std::ranges::any_of(provider.magics, [&](const Magic& m) { return has_magic(m); });
    }
    return std::ranges::any_of(provider.markers, [&](const auto& m) { return has_entry(m); });
  }

  bool is_named(const ProviderOffer& provider) const {
    const std::string name = to_lower(input_.name);
    return std::ranges::any_of(provider.extensions,
                               [&](const std::string& ending) { return name.ends_with(ending); });
  }

  bool probe(const ProviderOffer& provider) const { return zt::probe(context_, provider, input_); }

  const Context& context_;
  const Input& input_;
  std::string head_;
  std::vector<std::string> entries_;
  std::exception_ptr unlistable_;
};

}  // namespace

const ProviderOffer* choose_provider(const Context& context, const Input& input,
                                     std::string_view format) {
  // Our own magic comes first, so that reading a .zt looks for no plugin.
  if (format == "zt" || (format.empty() && input.file && starts_like_zt(*input.file))) {
    return nullptr;
  }
  if (format.empty()) {
    return Detector(context, input).choose();
  }
  std::vector<std::string> names = {"zt"};
  for (const ProviderOffer& provider : providers(context.plugins)) {
    if (provider.name == format) {
      return &provider;
    }
    names.push_back(provider.name);
  }
  throw Error(ErrorKind::Unsupported,
              fmt::format("no plugin reads the format '{}', only {}; {}", format, join(names),
                          search_note(context.plugins)),
              "Usage");
}

bool is_repository(const Context& context, const std::string& folder,
                   const Options& store_options) {
  const Input input{.folder = find_place(context, folder, store_options).folder};
  return std::ranges::any_of(providers(context.plugins), [&](const ProviderOffer& provider) {
    const auto all = sinks(context.plugins);
    const auto sink = std::ranges::find(all, provider.name, &SinkOffer::name);
    return sink != all.end() && sink->load().repository && probe(context, provider, input);
  });
}

std::string choose_zt_root(const Folder& folder) {
  std::vector<std::string> names = folder.list("");
  std::erase_if(names, [](const std::string& name) { return !to_lower(name).ends_with(".zt"); });
  if (names.empty()) {
    fail(ErrorKind::NotFound, "the folder has no .zt file");
  }
  // The shards of STEM.zt are STEM-NAME.zt.
  std::string root = std::ranges::min(names, {}, &std::string::size);
  const std::string prefix = root.substr(0, root.size() - 3) + "-";
  const auto belongs = [&](const auto& name) { return name == root || name.starts_with(prefix); };
  if (!std::ranges::all_of(names, belongs)) {
    fail(ErrorKind::InvalidInput, "the folder has several .zt files ({}); name one",
         join(names, 8));
  }
  return root;
}

std::optional<std::string> describe_impostor(const Store& file) {
  if (file.size() == 0) {
    return "the file is empty, as after a download that failed; fetch it again";
  }
  if (auto advice = advice_for_piece(file.path())) {
    return advice;
  }
  std::string head(std::min<std::uint64_t>(file.size(), 512), '\0');
  file.read(0, std::as_writable_bytes(std::span(head)));
  head = to_lower(head.erase(0, head.find_first_not_of(" \t\r\n\xef\xbb\xbf")));
  if (head.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer, not the file itself; fetch the real one with 'git lfs pull'";
  }
  if (head.starts_with("<!doctype html") || head.starts_with("<html")) {
    return "it is an HTML page, not a checkpoint; download the file itself (on a model hub, the "
           "link with /resolve/ in place of /blob/), signing in if the page asks for it";
  }
  return std::nullopt;
}

}  // namespace zt
