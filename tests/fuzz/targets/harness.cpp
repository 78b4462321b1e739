#include "fuzz/targets/harness.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "support/testing.hpp"
#include "zt/abi/plugin.h"
#include "zt/sdk/host.hpp"
#include "zt/verify.hpp"

namespace zt::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view mark = "\n@@@\n";
constexpr std::uint64_t most_read = 64U << 10;

const testing::Scratch& scratch() {
  static const testing::Scratch folder;
  return folder;
}

// Of a folder that is now empty.
std::string fresh(std::string_view name) {
  fs::remove_all(scratch().path(name));
  fs::create_directory(scratch().path(name));
  return scratch().path(name);
}

bool is_tame(std::string_view name) {
  constexpr std::size_t longest = 100;
  return !name.empty() && name.size() <= longest && !name.starts_with('/') &&
         name.find("..") == std::string_view::npos && name.find('\0') == std::string_view::npos;
}

void expect_same(const Source& found, const Source& source) {
  expect(found.catalog().tensors.size() == source.catalog().tensors.size(), "no tensor is lost");
  for (const Tensor& tensor : source.tensors()) {
    const Tensor copy = found.tensor(tensor.name());
    expect(copy.shape() == tensor.shape() && copy.layout() == tensor.layout(), "a shape is kept");
    for (const Part& part : tensor.parts()) {
      const Part other = copy.part(part.info().name);
      expect(other.info().dtype == part.info().dtype && other.info().type == part.info().type,
             "a type is kept");
      expect(testing::bytes_of(other) == testing::bytes_of(part), "a part's bytes are kept");
    }
  }
}

void check_round_trip(const Source& source, std::size_t choice) {
  constexpr auto outputs =
      std::to_array<std::pair<const char*, const char*>>({{"zt", "m.zt"},
                                                          {"safetensors", "m.safetensors"},
                                                          {"safetensors", ""},
                                                          {"gguf", "m.gguf"},
                                                          {"gguf", ""},
                                                          {"pytorch", "m.pt"},
                                                          {"npz", "m.npz"}});
  static_assert(outputs.size() == output_count);
  const auto& [format, name] = outputs[choice % outputs.size()];
  // A folder of several models opens as one only with the list of them, which a lone file lacks.
  const bool has_subfolders = std::string_view(format) == "safetensors" && *name == '\0' &&
                              source.catalog().origin["formats"][format]["components"].size() != 0;
  const std::string_view own = source.catalog().format;
  if (has_subfolders && own != "diffusers" && own != "sentence_transformers") {
    return;
  }
  std::string root = fresh("out/") + name;
  const auto write = [&, format = format] {
    const ConvertReport report = convert(source, root, {.format = format, .sync = false});
    root = has_subfolders ? root : report.files.at(0).path;
  };
  if (!refusal_of(write).empty()) {
    return;
  }
  Context roomy = context();
  roomy.limits = {};
  const std::string cause = refusal_of([&] { expect_same(Source::open(root, {}, roomy), source); });
  expect(cause.empty(), "what was written can be read: " + cause);
}

}  // namespace

std::vector<std::string> split(std::string_view input) {
  std::vector<std::string> pieces;
  for (std::size_t at = input.find(mark); at != std::string_view::npos; at = input.find(mark)) {
    pieces.emplace_back(input.substr(0, at));
    input.remove_prefix(at + mark.size());
  }
  pieces.emplace_back(input);
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces) {
  std::string input = pieces.at(0);
  for (const std::string& piece : std::span(pieces).subspan(1)) {
    input.append(mark).append(piece);
  }
  return input;
}

const Context& context() {
  static const Context shared{
      .plugins =
          Plugins({.linked = {zt_plugin_entry}, .files = {ZT_FUZZ_PLUGINS}, .search = false}),
      .limits = {.tensors = 256,
                 .keys = 256,
                 .string_bytes = 16U << 10,
                 .array_items = 4096,
                 .metadata_bytes = 256U << 10,
                 .decoded_bytes = 1U << 20,
                 .expanded_bytes = 1U << 20},
      .threads = 1,
      .allowed_losses = {"graph", "objects", "origin", "attachments", "attributes"}};
  return shared;
}

void expect(bool holds, std::string_view claim) {
  if (!holds) {
    throw Finding("it is not so that " + std::string(claim));
  }
}

std::string refusal_of(const std::function<void()>& body) {
  std::string cause;
  bool is_fault = false;
  try {
    body();
    return {};
  } catch (const Error& error) {
    cause = error.what();
    is_fault = error.kind() == ErrorKind::Plugin;
  } catch (const sdk::Error& error) {
    cause = error.cause;
    is_fault = error.kind == ZT_ERROR_PLUGIN;
  }
  if (is_fault || cause.empty()) {
    throw Finding("a refusal has no cause in the input: " + printable(cause));
  }
  return cause;
}

std::string lay_out(const Files& files) {
  const std::string folder = fresh("in/");
  for (const auto& [name, bytes] : files) {
    if (is_tame(name)) {
      std::error_code in_the_way;
      fs::create_directories(fs::path(folder + name).parent_path(), in_the_way);
      std::ofstream(folder + name, std::ios::binary) << bytes;
    }
  }
  return folder;
}

Files files_in(const std::string& folder) {
  Files files;
  for (const std::string& entry : scratch().entries()) {
    if (const std::string path = scratch().path(entry);
        path.starts_with(folder) && fs::is_regular_file(path)) {
      files.emplace_back(path.substr(folder.size()), scratch().read(entry));
    }
  }
  return files;
}

Files written(const Source& source, const std::string& name, ConvertOptions options) {
  const std::string folder = fresh("out/");
  options.sync = false;
  convert(source, folder + name, options);
  return files_in(folder);
}

Source open_bytes(std::string_view bytes, const std::string& format, OpenOptions options) {
  // Of the exact size, so that the sanitizer sees a read past the end.
  const auto copy = std::make_shared<const std::vector<char>>(bytes.begin(), bytes.end());
  options.format = format;
  return Source::open(Store::from_memory(std::as_bytes(std::span(*copy)), "m", copy), options,
                      context());
}

void check_reads(std::uint64_t length,
                 const std::function<void(std::uint64_t, MutableByteSpan)>& read) {
  const auto range = [&](std::uint64_t offset, std::uint64_t count) {
    std::string bytes(count, '\0');
    if (count != 0) {
      read(offset, std::as_writable_bytes(std::span(bytes)));
    }
    return bytes;
  };
  constexpr std::uint64_t sample = 301;
  const std::string start = range(0, length <= most_read ? length : sample);
  const std::size_t third = start.size() / 3;
  expect(range(third, third) == start.substr(third, third), "a range equals its slice");
  if (length > most_read) {
    range(length - sample, sample);
  }
}

void exercise(const Source& source, std::size_t choice) {
  expect(is_utf8(to_json(source.catalog().attributes)), "JSON is UTF-8");
  std::uint64_t total = 0;
  for (const Tensor& tensor : source.tensors()) {
    if (total > most_read || !tensor.info().unreadable.empty()) {
      continue;
    }
    for (const Part& part : tensor.parts()) {
      check_reads(part.info().length, std::bind_front(&Part::read, &part));
      total += std::min(part.info().length, most_read + 1);
    }
  }
  // GGUF pads every tensor to the alignment, as it should.
  if (total <= most_read && source.attribute("general.alignment").as_unsigned() <= most_read) {
    verify(source);
    check_round_trip(source, choice);
  }
}

}  // namespace zt::fuzz
