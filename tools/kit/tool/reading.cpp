#include "kit/tool/reading.hpp"

#include <filesystem>
#include <fstream>
#include <random>

#include <sys/resource.h>
#include "base/context.hpp"
#include "base/text.hpp"
#include "bridge/services.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/subject.hpp"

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

// While it lives, the process cannot allocate much more than it has.
class MemoryCap {
 public:
  MemoryCap() {
    ::getrlimit(RLIMIT_DATA, &before_);
    std::uint64_t data_pages = 0;
    std::ifstream sizes("/proc/self/statm");
    for (int field = 0; field < 6; ++field) {
      sizes >> data_pages;
    }
    const rlimit cap{
        std::min<rlim_t>((data_pages * ::sysconf(_SC_PAGESIZE)) + spare_memory, before_.rlim_cur),
        before_.rlim_max};
    ::setrlimit(RLIMIT_DATA, sizes ? &cap : &before_);
  }
  ~MemoryCap() { ::setrlimit(RLIMIT_DATA, &before_); }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;

 private:
  static constexpr std::uint64_t spare_memory = 768U << 20;

  rlimit before_{};
};

// Under which a sound provider stays far below that cap. One thread sees all failures to allocate.
Context with_low_limits(Context context) {
  context.limits.tensors = context.limits.keys = 100'000;
  context.limits.array_items = 1U << 20;
  context.limits.string_bytes = context.limits.metadata_bytes = largest_copy;
  context.limits.decoded_bytes = 4 * largest_copy;
  context.threads = 1;
  return context;
}

// A bad file may be refused, but not for want of memory.
void try_bad_input(std::string_view input, const std::function<void()>& body) {
  report(Tag::Input, input);
  if (fails_to_allocate([&] { allow_refusal(body); })) {
    finding(
        "it tried to allocate far more than the limits allow; call check_limit before you allocate "
        "on a count from a file");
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
  Sample copy{with_low_limits(sample.context), sample.format,
              spare / fs::path(sample.path).filename()};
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
  const MemoryCap cap;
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

void check_limits(const Sample& sample) {
  constexpr unsigned most_calls = 64;
  unsigned calls = 0;
  for (; calls < most_calls; ++calls) {
    const RefusedLimit limit(calls);
    // It may give up on just one tensor, or put the refusal off until that is read.
    const bool opened = or_nothing([&] {
      const Source source = sample.open();
      if (limit.refused()) {
        std::ranges::for_each(parts_of(source), head_of);
      }
      return std::ranges::all_of(source.catalog().tensors, &std::string::empty,
                                 &TensorInfo::unreadable);
    });
    if (!limit.refused()) {
      break;
    }
    if (opened) {
      finding("it goes on although check_limit refused {}; return that error", *limit.refused());
    }
  }
  // The host's services for JSON and whole files apply that limit too.
  Sample limited = sample;
  limited.context.limits.metadata_bytes = 1;
  if (calls == 0 && !catch_error(ErrorKind::LimitExceeded, [&] { limited.open(); })) {
    finding(
        "it never calls check_limit, so a file decides how much is allocated; check the size of "
        "the index and each count in it");
  }
}

void check_truncation(const Sample& sample, const std::string& spare) {
  const Sample copy = copy_of(sample, spare);
  const Source whole = sample.open();
  spoil_each(
      copy, [](std::string& bytes, std::size_t length) { bytes.resize(length); },
      [&](const std::string& file, std::size_t length) {
        // Only padding may be missing from what is still served.
        try_bad_input(fmt::format("{} cut to {} bytes", file, length),
                      [&] { require_among(copy.open(), whole); });
      });
}

void check_damage(const Sample& sample, const std::string& spare) {
  const Sample copy = copy_of(sample, spare);
  spoil_each(
      copy, [](std::string& bytes, std::size_t at) { bytes[at] = static_cast<char>(~bytes[at]); },
      [&](const std::string& file, std::size_t at) {
        try_bad_input(fmt::format("byte {} of {} inverted", at, file),
                      [&] { read_all(copy.open()); });
      });
}

void check_junk(const Context& given_context, const std::string& format) {
  const Context context = with_low_limits(given_context);
  const MemoryCap cap;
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
          try_bad_input(fmt::format("{} bytes: the magic, then {:02x} and the like", size,
                                    static_cast<std::uint8_t>(bytes.back())),
                        [&] { read_all(Source::open(file, {.format = given}, context)); });
        }
      }
    }
  }
}

}  // namespace zt::kit
