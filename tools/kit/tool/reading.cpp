#include "kit/tool/reading.hpp"

#include <filesystem>
#include <fstream>
#include <random>

#include "base/context.hpp"
#include "base/text.hpp"
#include "bridge/marshal.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"

namespace zt::kit {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_parts = 16;
constexpr std::size_t most_files = 12;
constexpr std::uint64_t largest_copy = 16U << 20;
// However slow one trial is, a check ends well before it would be taken for a hang.
constexpr std::chrono::seconds trial_time(4);

std::vector<Part> some_parts(const Source& source) {
  std::vector<Part> parts = parts_of(source);
  parts.erase(parts.begin() + std::min(std::ssize(parts), std::ptrdiff_t{most_parts}), parts.end());
  return parts;
}

// A bad file may be refused, but not as a fault of the plugin.
void allow_refusal(std::string_view input, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Plugin) {
      finding("{}: {}", input, error.cause());
    }
  }
}

void read_all(const Source& source) { std::ranges::for_each(some_parts(source), head_of); }

std::vector<fs::path> files_of(const fs::path& checkpoint) {
  if (!fs::is_directory(checkpoint)) {
    return {checkpoint};
  }
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(checkpoint)) {
    if (entry.is_regular_file()) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

Sample copy_of(const Sample& sample, const fs::path& spare) {
  std::uint64_t bytes = 0;
  for (const fs::path& file : files_of(sample.path)) {
    bytes += fs::file_size(file);
  }
  if (bytes > largest_copy) {
    throw Skip{"name a sample of under 16 MiB"};
  }
  fs::remove_all(spare);
  fs::create_directories(spare);
  Sample copy{sample.context, sample.format, spare / fs::path(sample.path).filename()};
  fs::copy(sample.path, copy.path, fs::copy_options::recursive);
  try {
    copy.open();
  } catch (const Error&) {
    throw Skip{"the sample needs files beside it; name its folder"};
  }
  return copy;
}

// Where headers and footers are, and a few places between, in an order that has all sorts early.
std::vector<std::size_t> places_in(std::size_t size) {
  std::set<std::size_t> places;
  for (std::size_t i = 0; i < std::min<std::size_t>(size, 256); ++i) {
    places.insert({i, size - 1 - (i / 4), size * (i / 16) / 16});
  }
  std::vector<std::size_t> result(places.begin(), places.end());
  std::ranges::shuffle(result, std::mt19937(size));
  return result;
}

// Calls `trial` for each place in each file of a copy, while `spoil` has changed that file.
void spoil_each(const Sample& copy, void (*spoil)(std::string&, std::size_t),
                const std::function<void(const std::string& file, std::size_t place)>& trial) {
  std::vector<fs::path> files = files_of(copy.path);
  files.resize(std::min(files.size(), most_files));
  for (const fs::path& file : files) {
    std::string whole(fs::file_size(file), '\0');
    std::ifstream(file).read(whole.data(), std::ssize(whole));
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(trial_time) / files.size();
    for (const std::size_t place : places_in(whole.size())) {
      std::string bytes = whole;
      spoil(bytes, place);
      // A new file: a file system may write one out at once that is truncated and filled again.
      fs::remove(file);
      std::ofstream(file) << bytes;
      trial(file.filename(), place);
      if (std::chrono::steady_clock::now() > end) {
        break;
      }
    }
    fs::remove(file);
    std::ofstream(file) << whole;
  }
}

struct Magic {
  std::uint64_t offset = 0;
  std::string bytes{};
};

std::vector<Magic> magics_of(const Entry& provider) {
  std::vector<Magic> magics;
  for (const zt_magic* magic : bridge::list_of(provider.load<zt_provider>().magics)) {
    magics.push_back({magic->offset, std::string(bridge::view(magic->bytes))});
  }
  return magics;
}

}  // namespace

void check_ranges(const Sample& sample) {
  for (const Part& part : some_parts(sample.open())) {
    compare_ranges(part, head_of(part), part.info().length);
  }
}

void check_threads(const Sample& sample) {
  const std::vector<Part> shared = some_parts(sample.open());
  std::vector<std::string> wholes(shared.size());
  std::ranges::transform(shared, wholes.begin(), head_of);
  run_workers(8, [&](unsigned worker) {
    const std::vector<Part> own = some_parts(sample.open());
    for (std::size_t i = 0; i < shared.size(); ++i) {
      compare_ranges(worker % 4 == 0 ? own.at(i) : shared[i], wholes[i], worker);
    }
  });
}

void check_truncation(const Sample& sample, const std::string& spare) {
  const Sample copy = copy_of(sample, spare);
  const Source whole = sample.open();
  spoil_each(
      copy, [](std::string& bytes, std::size_t length) { bytes.resize(length); },
      [&](const std::string& file, std::size_t length) {
        // Only padding may be missing from what is still served.
        allow_refusal(fmt::format("with {} cut to {} bytes", file, length),
                      [&] { require_among(copy.open(), whole); });
      });
}

void check_damage(const Sample& sample, const std::string& spare) {
  const Sample copy = copy_of(sample, spare);
  spoil_each(
      copy, [](std::string& bytes, std::size_t at) { bytes[at] = static_cast<char>(~bytes[at]); },
      [&](const std::string& file, std::size_t at) {
        allow_refusal(fmt::format("with byte {} of {} inverted", at, file),
                      [&] { read_all(copy.open()); });
      });
}

void check_junk(const Context& context, const std::string& format) {
  constexpr std::size_t length = 4096;
  std::vector<Magic> magics = magics_of(*find_entry(context.plugins, PluginKind::Provider, format));
  std::erase_if(magics, [](const Magic& magic) { return magic.offset >= length; });
  magics.emplace_back();
  for (const Magic& magic : magics) {
    for (std::string bytes : {std::string(length, '\0'), std::string(length, '\xff'),
                              noise(length, 1), noise(length, 2)}) {
      bytes.replace(magic.offset, magic.bytes.size(), magic.bytes);
      const std::size_t magic_end = magic.offset + magic.bytes.size();
      for (const std::size_t size : {magic_end, magic_end + 9, bytes.size()}) {
        const auto file = Store::from_memory(as_bytes(std::string_view(bytes).substr(0, size)));
        // Without a format, its probe is asked too.
        for (const std::string& given : {format, std::string()}) {
          allow_refusal(fmt::format("with {} bytes of junk", size),
                        [&] { read_all(Source::open(file, {.format = given}, context)); });
        }
      }
    }
  }
}

}  // namespace zt::kit
