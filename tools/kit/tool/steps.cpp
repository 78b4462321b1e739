// The steps that run a plugin's formats and profiles.
#include "kit/tool/steps.hpp"

#include <fstream>

#include <fmt/ranges.h>
#include "base/digest.hpp"
#include "bridge/services.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/guarded_layout.hpp"
#include "kit/tool/layout_ranges.hpp"
#include "kit/tool/reading.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"
#include "zt/convert.hpp"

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
  require_same_tensors(Sample{context, format, written.path}.open(), written.model);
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
      const ReversedStreams reversed;
      const std::string again = write_model(alone, format, scratch + "/alone").path;
      if (digest_of_file(again) != digest_of_file(written->path)) {
        finding(
            "one model gave two different files; is every byte set, and does a `stream` that needs "
            "its pieces in order ask for that?");
      }
    });
  }
  const bool read =
      check(format + ": round trip", [&] { check_round_trip(context, format, *written); });
  return read ? std::optional(written->path) : std::nullopt;
}

// Every provider is asked about every input.
void check_other_formats(const Context& context, const std::string& format,
                         const std::string& scratch) {
  for (const std::string other : {"zt", "safetensors", "gguf"}) {
    if (other == format || find_entry(context.plugins, PluginKind::Sink, other) == nullptr) {
      continue;
    }
    const std::string folder = fmt::format("{}/other-{}", scratch, other);
    const std::string file = write_model(context, other, folder).path;
    std::ofstream(folder + "/config.json") << "{}";
    for (const std::string& path : {file, folder}) {
      report(Tag::Input, fmt::format("a {} {}", other, path == file ? "file" : "folder"));
      if (Source::open(path, {}, context).catalog().format == format) {
        finding("it takes a checkpoint of another format for its own");
      }
    }
  }
}

void check_sample(const Sample& sample, const std::string& label, const std::string& scratch) {
  const auto name = [&](std::string_view what) {
    return fmt::format("{}: {}{}", sample.format, what, label);
  };
  check(name("ranged reads"), [&] { check_ranges(sample); });
  check(name("many threads"), [&] { check_threads(sample); });
  check(name("limits"), [&] { check_limits(sample); });
  const std::string spare = fmt::format("{}/{:08x}", scratch, std::hash<std::string>()(label));
  check(name("truncated input"), [&] { check_truncation(sample, spare + "-cut"); });
  check(name("damaged input"), [&] { check_damage(sample, spare + "-damaged"); });
}

// A plugin with several formats gets each sample in the one that its content points to.
void check_given_sample(const Subject& subject, const Sample& sample) {
  const std::set<std::string> formats = formats_of(subject.module().summary());
  const bool opens = check(fmt::format("{}: opening {}", sample.format, sample.path), [&] {
    if (formats.size() > 1) {
      const std::string found = or_nothing(
          [&] { return Source::open(sample.path, {}, sample.context).catalog().format; });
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

// Code that the host cannot call would pass every check.
void require_callable(const LayoutSpec& layout, const zt_layout& code) {
  if ((code.quantize_row != nullptr || code.dequantize_row != nullptr) && !locates_rows(layout)) {
    finding(
        "callbacks for rows need parts that are all required, have one dtype each, and are "
        "`by_row` with one row in a band and no attribute; else use `plan` and `dequantize`");
  }
  if ((code.quantize_blocks != nullptr || code.dequantize_blocks != nullptr) &&
      layout.block_elements() == 0) {
    finding("callbacks for blocks need block_elements in the descriptor");
  }
}

// A file may hold any bytes, and the layout's rules are all that stands before its code.
void try_any_bytes(const Context& context, const std::string& id, bool decodes) {
  const std::vector<TensorInfo> samples = samples_of(context, id, true);
  if (samples.empty()) {
    throw Skip{"give the descriptor a vector"};
  }
  for (TensorInfo tensor : samples) {
    for (const int fill : {0x00, 0xff, -1}) {
      report(Tag::Input, fmt::format("shape [{}], {} bytes", fmt::join(tensor.shape, ", "),
                                     fill < 0 ? "random" : fmt::format("{:#04x}", fill)));
      for (PartInfo& part : tensor.parts) {
        part = holding(part, fill < 0 ? noise(part.length, 1)
                                      : std::string(part.length, static_cast<char>(fill)));
      }
      const auto values = [&](Fence fence) {
        return all_values(with_guarded_layout(context, id, fence), tensor);
      };
      allow_refusal([&] {
        apply_all_rules(vocabulary_of(context), tensor);
        if (decodes) {
          const std::vector<float> found = values(Fence::Back);
          expect_same_values(found, values(Fence::Front));
          check_views(context, tensor, found);
        }
      });
    }
  }
}

// Without the origin record, a tensor that is not stored under its alias is a loss.
void check_alias(Context context, const std::string& id, const Alias& alias,
                 const std::string& scratch) {
  const auto& [format, name] = alias;
  if (const std::string owner = text_of(Vocabulary().describe_alias(format, name)["id"]);
      !owner.empty() && owner != id) {
    finding("'{}' already means {}, so other programs would misread its files", name, owner);
  }
  const std::vector<TensorInfo> samples = samples_of(context, id, false);
  if (samples.empty()) {
    throw Skip{"give the descriptor a vector"};
  }
  context.allowed_losses.clear();
  const Source model({.tensors = {samples[0]}}, context);
  try {
    convert(model, scratch + "alias",
            {.format = format, .force = true, .origin = false, .sync = false});
  } catch (const Error& error) {
    finding(
        "{} cannot store it by its alias, which must be a free type id or name of that format, "
        "with parts and attributes that follow from the shape alone: {}",
        format, error.cause());
  }
  if (find_entry(context.plugins, PluginKind::Provider, format) != nullptr) {
    require_same_tensors(Sample{context, format, scratch + "alias"}.open(), model);
  }
}

void check_layout(const Subject& subject, const Context& context, const Profile& profile) {
  const std::string& id = profile.id();
  const zt_layout code = layout_code(subject.module(), id);
  if (code.size != 0 &&
      !check(id + ": callbacks", [&] { require_callable(profile.layout(), code); })) {
    return;
  }
  if (code.plan != nullptr || code.quantize_row != nullptr || code.quantize_blocks != nullptr ||
      code.quantize_blocks_weighted != nullptr || code.quantize_rows_weighted != nullptr) {
    check_quantizer(subject, context, id, code);
  }
  const bool decodes = code.dequantize != nullptr || code.dequantize_row != nullptr ||
                       code.dequantize_blocks != nullptr;
  if (decodes || code.check_data != nullptr) {
    check(id + ": any bytes", [&] { try_any_bytes(context, id, decodes); });
  }
  for (const Alias& alias : profile.descriptor->aliases) {
    if (!profile.owner->file.empty() &&
        find_entry(context.plugins, PluginKind::Sink, alias.first) != nullptr) {
      check(fmt::format("{}: its {} alias", id, alias.first),
            [&] { check_alias(context, id, alias, subject.scratch + "/" + alias.first + "-"); });
    }
  }
}

}  // namespace

void check_format(const Subject& subject, const std::string& format) {
  const Context context = subject.open();
  const std::optional<std::string> written = check_sink(context, format, subject.scratch);
  if (const Entry* sink = find_entry(context.plugins, PluginKind::Sink, format)) {
    check_what_a_sink_holds(subject, context, *sink);
  }
  if (find_entry(context.plugins, PluginKind::Provider, format) == nullptr) {
    return;
  }
  check(format + ": junk", [&] { check_junk(context, format); });
  check(format + ": other formats", [&] { check_other_formats(context, format, subject.scratch); });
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
  Context context = subject.open();
  if (const Profile* layout = find_profile(vocabulary_of(context), PluginKind::Layout, id)) {
    check_layout(subject, context, *layout);
    context = with_guarded_layout(context, id, Fence::Back);
  }
  for (const ProfileFinding& result : test_profile(context, id)) {
    report(Tag::Begin, fmt::format("{}: {}", id, result.check));
    report(result.failure.empty() ? Tag::Passed : Tag::Failed, result.failure);
  }
}

void check_other_host(const Subject& subject, const std::string& step) {
  check_with_note(step, [&] {
    std::string note;
    const Context context = subject.open();
    for (const std::string& format : formats_of(subject.module().summary())) {
      if (find_entry(context.plugins, PluginKind::Provider, format) != nullptr) {
        check_junk(context, format);
      }
      if (find_entry(context.plugins, PluginKind::Sink, format) != nullptr) {
        try {
          write_model(context, format, subject.scratch + "/" + format);
        } catch (const Skip& skip) {
          note = skip.reason;  // it may need a service that release 1.0 lacks
        }
      }
    }
    return note;
  });
}

}  // namespace zt::kit
