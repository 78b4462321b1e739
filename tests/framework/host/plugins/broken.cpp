// The example container and two small profiles, with the one fault that the file's name picks.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "tray_entry.hpp"
#include "zt/sdk/plugin.hpp"

namespace {

namespace sdk = zt::sdk;

bool has(std::string_view fault) {
  static const std::string path = [] {
    Dl_info self{};
    ::dladdr("", &self);
    return std::string(self.dli_fname);
  }();
  return path.ends_with(sdk::concat("/", fault, ".so"));
}

// An encoding that stores each byte inverted.
struct Invert : sdk::Encoder {
  std::uint64_t frame_length() const override { return 4096; }
  std::uint64_t max_encoded_length() const override { return 4096; }
  std::size_t encode(std::uint64_t /*frame*/, sdk::Bytes bytes, sdk::MutableBytes out) override {
    const std::byte kept{static_cast<std::uint8_t>(has("lossy") ? 0xfe : 0xff)};
    std::ranges::transform(bytes, out.begin(), [&](std::byte byte) { return ~byte & kept; });
    return bytes.size();
  }
  std::string finish(std::span<const std::uint64_t> /*lengths*/) override { return {}; }
};

std::unique_ptr<sdk::Encoder> begin_inverting(const sdk::Part& /*part*/,
                                              const sdk::Value& /*options*/) {
  return std::make_unique<Invert>();
}

struct Revert : sdk::Reader {
  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    stored->read(has("bad_ranges") ? offset / 2 * 2 : offset, out);
    std::ranges::transform(out, out.begin(), [](std::byte byte) { return ~byte; });
  }
  std::shared_ptr<const sdk::Reader> stored;
};

std::unique_ptr<sdk::Reader> open_inverted(std::shared_ptr<const sdk::Reader> stored,
                                           std::uint64_t stored_length, std::uint64_t length) {
  if (stored_length != length) {
    sdk::fail(ZT_ERROR_MALFORMED, "the stored bytes are not as many as the decoded ones");
  }
  auto reader = std::make_unique<Revert>();
  reader->stored = std::move(stored);
  return reader;
}

// Pairs of multiples of 1/256, one byte each.
constexpr const char* fractions = R"(
  id: "broken.fractions/1"
  layout { block_elements: 2 parts { name: "data" dtype: "i8" block_bytes: 2 } }
  vectors { name: "pair" shape: [2] parts { name: "data" hex: "40fe" } values: [0.25, -0.0078125] })";

void narrow(const float* values, std::size_t blocks, void* const* parts) {
  auto* codes = static_cast<std::int8_t*>(parts[0]);
  std::transform(
      values, values + (2 * blocks) - (has("fills_too_little") ? 1 : 0), codes, [](float value) {
        return static_cast<std::int8_t>(std::clamp(std::round(value * 256), -127.0F, 127.0F));
      });
  if (has("fills_too_much")) {
    std::signal(SIGSEGV, SIG_DFL);
    codes[2 * blocks] = 0;
  }
}

void widen(const void* const* parts, std::size_t blocks, float* values) {
  const std::span codes(static_cast<const std::int8_t*>(parts[0]), 2 * blocks);
  std::ranges::transform(codes, values,
                         [](std::int8_t code) { return static_cast<float>(code) / 256; });
  values[0] += has("wrong_answer") ? 1.0F : 0.0F;
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = has("bad_descriptor") ? "id: 7" : fractions,
                         .quantize_blocks = narrow,
                         .dequantize_blocks = widen});
  // An encoding takes long to check.
  if (has("broken") || has("lossy") || has("bad_ranges") || has("bad_default")) {
    plugin.add(sdk::Encoding{
        .descriptor = R"(id: "broken.invert/1" encoding {})",
        .options = {{"level", ZT_OPTION_INTEGER, has("bad_default") ? "high" : "1", "unused"}},
        .begin = begin_inverting,
        .open = open_inverted});
  }
  if (has("feature")) {
    plugin.require("time-travel");
  }
}

void add_tensor_past_the_end(const zt_input& input, zt_catalog* catalog) {
  const sdk::File file = sdk::File::borrow(input.file);
  sdk::Catalog(catalog).add({.name = "beyond",
                             .shape = {8},
                             .parts = {{.length = 8, .file = file, .offset = file.length()}}});
}

zt_error* open(void* self, const zt_job* job, const zt_input* input, zt_catalog* catalog) {
  if (has("exception")) {
    throw std::runtime_error("thrown across the interface");
  }
  if (has("crash")) {
    std::signal(SIGSEGV, SIG_DFL);  // past a sanitizer's handler
    std::raise(SIGSEGV);
  }
  if (has("exit")) {
    ::_exit(0);
  }
  while (has("hang")) {
    ::pause();
  }
  zt_error* error = tray_entry(&sdk::host())->providers[0]->open(self, job, input, catalog);
  if (error == nullptr && has("out_of_bounds")) {
    return sdk::detail::guard([&] { add_tensor_past_the_end(*input, catalog); });
  }
  if (error != nullptr && has("abort_on_bad_input")) {
    std::abort();
  }
  return error;
}

struct Descriptors {
  explicit Descriptors(const zt_host* host)
      : plugin(*sdk::enter<describe>(host, "broken", "1")),
        provider(*tray_entry(host)->providers[0]) {
    provider.open = open;
    if (has("greedy")) {
      provider.container = true;
      provider.probe = [](void*, const zt_job*, const zt_input*, bool* matches) -> zt_error* {
        *matches = true;
        return nullptr;
      };
    }
    provider.size = has("short_provider") ? offsetof(zt_provider, options) : provider.size;
    plugin.providers = providers.data();
    plugin.sinks = tray_entry(host)->sinks;
    plugin.size = has("no_size") ? 0 : plugin.size;
    plugin.abi_major += has("newer_major") ? 1 : 0;
  }

  zt_plugin plugin;
  zt_provider provider;
  std::array<const zt_provider*, 2> providers{&provider};
};

// As a vendor's binary would, which has no sanitizer to stop it.
[[gnu::no_sanitize_address, gnu::noinline]] void read_unwatched(const void* address) {
  static_cast<void>(static_cast<char>(*static_cast<const volatile char*>(address)));
}

}  // namespace

extern "C" const zt_plugin* zt_plugin_entry(const zt_host* host) {
  static std::atomic<int> calls;
  if (has("declines") || (has("only_once") && ++calls > 1) ||
      (has("exact_host") && host->size > sizeof(zt_host))) {
    return nullptr;
  }
  if (has("entry_throws")) {
    throw std::runtime_error("thrown from the entry");
  }
  if (has("later_slot")) {
    std::signal(SIGSEGV, SIG_DFL);
    read_unwatched(host->job + 1);  // past version 1
  }
  static const Descriptors descriptors(host);
  return &descriptors.plugin;
}
