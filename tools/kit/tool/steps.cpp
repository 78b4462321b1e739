// The steps that run a plugin's formats and profiles.
#include "kit/tool/steps.hpp"

#include "base/digest.hpp"
#include "bridge/marshal.hpp"
#include "kit/tool/blocks.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/reading.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test.hpp"

namespace zt::kit {
namespace {

std::string digest_of_file(const std::string& path) {
  const auto file = Store::open(path);
  std::vector<std::byte> bytes(file->size());
  file->read(0, bytes);
  return digest_of(DigestAlgorithm::Xxh3, bytes);
}

void check_round_trip(const Context& context, const std::string& format, const Written& written) {
  if (find_entry(context.plugins, PluginKind::Provider, format) == nullptr) {
    throw Skip{"no plugin reads this format"};
  }
  const Source back = Sample{context, format, written.path}.open();
  require_same_tensors(back, written.model);
  const zt_holds holds =
      find_entry(context.plugins, PluginKind::Sink, format)->load<zt_sink>().holds;
  const Value& expected = written.model.catalog().attributes;
  if ((holds & ZT_HOLDS_ATTRIBUTES) != 0 && back.catalog().attributes != expected) {
    finding("the attributes {} came back as {}; does the sink's `holds` promise too much?",
            to_json(expected), to_json(back.catalog().attributes));
  }
}

// Gives the path of a file that the sink wrote and the provider read back, if there is one.
std::optional<std::string> check_sink(const Context& context, const std::string& format,
                                      const std::string& scratch) {
  std::optional<Written> written;
  if (!check(format + ": writing",
             [&] { written = write_model(context, format, scratch + "/threads"); })) {
    return std::nullopt;
  }
  // A repository's commits have ids and times of their own.
  if (!find_entry(context.plugins, PluginKind::Sink, format)->load<zt_sink>().repository) {
    check(format + ": same output on one thread", [&] {
      Context alone = context;
      alone.threads = 1;
      const std::string again = write_model(alone, format, scratch + "/alone").path;
      if (digest_of_file(again) != digest_of_file(written->path)) {
        finding("one model gave two different files");
      }
    });
  }
  const bool read =
      check(format + ": round trip", [&] { check_round_trip(context, format, *written); });
  return read ? std::optional(written->path) : std::nullopt;
}

void check_sample(const Sample& sample, const std::string& label, const std::string& scratch) {
  const auto name = [&](std::string_view what) {
    return fmt::format("{}: {}{}", sample.format, what, label);
  };
  check(name("ranged reads"), [&] { check_ranges(sample); });
  check(name("many threads"), [&] { check_threads(sample); });
  check(name("truncated input"), [&] { check_truncation(sample, scratch + "/spare"); });
  check(name("damaged input"), [&] { check_damage(sample, scratch + "/spare"); });
}

// A plugin with several formats gets each sample in the one that its content points to.
void check_given_sample(const Subject& subject, const Sample& sample) {
  const std::set<std::string> formats = formats_of(subject.module().summary());
  const bool opens = check(fmt::format("{}: opening {}", sample.format, sample.path), [&] {
    if (formats.size() > 1) {
      const std::string found = Source::open(sample.path, {}, sample.context).catalog().format;
      if (found != sample.format && formats.contains(found)) {
        throw Skip{"it is in the format " + found};
      }
    }
    sample.open();
  });
  if (opens) {
    check_sample(sample, " (" + sample.path + ")", subject.scratch);
  }
}

// Without slots if the plugin has no code for a layout of this id.
zt_layout layout_code(const host::Module& module, const std::string& id) {
  const auto layouts = bridge::list_of(module.load().layouts);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (profile_id(module.summary()["layouts"].item(i)) == id) {
      return bridge::read_struct(layouts[i]);
    }
  }
  return {};
}

}  // namespace

void check_format(const Subject& subject, const std::string& format) {
  const Context context = subject.open();
  const std::optional<std::string> written = check_sink(context, format, subject.scratch);
  if (find_entry(context.plugins, PluginKind::Provider, format) == nullptr) {
    return;
  }
  check(format + ": junk", [&] { check_junk(context, format); });
  if (written) {
    check_sample({context, format, *written}, "", subject.scratch);
  } else if (subject.samples.empty()) {
    check(format + ": reading", [] { throw Skip{"name a sample checkpoint after the plugin"}; });
  }
  for (const std::string& path : subject.samples) {
    check_given_sample(subject, {context, format, path});
  }
}

void check_profile(const Subject& subject, const std::string& id) {
  const Context context = subject.open();
  const zt_layout layout = layout_code(subject.module(), id);
  const Value description = context.plugins.vocabulary().describe(id);
  if (has_block_code(layout, description) &&
      !check(id + ": staying within its blocks", [&] { check_block_sizes(layout, description); })) {
    return;
  }
  for (const ProfileFinding& result : test_profile(context, id)) {
    report(Tag::Begin, fmt::format("{}: {}", id, result.check));
    report(result.failure.empty() ? Tag::Passed : Tag::Failed, result.failure);
  }
}

void check_larger_host(const Subject& subject) {
  check(larger_host_step, [&] {
    const Context context = subject.open();
    for (const std::string& format : formats_of(subject.module().summary())) {
      if (find_entry(context.plugins, PluginKind::Provider, format) != nullptr) {
        check_junk(context, format);
      }
      if (find_entry(context.plugins, PluginKind::Sink, format) != nullptr) {
        write_model(context, format, subject.scratch + "/" + format);
      }
    }
  });
}

}  // namespace zt::kit
