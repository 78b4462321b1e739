#include "kit/tool/self_test/trial.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/values.hpp"
#include "profiles/rules.hpp"

namespace zt {
namespace {

std::uint64_t scramble(std::uint64_t number) { return xxh3(std::as_bytes(std::span(&number, 1))); }

void expect_refusal(std::string_view rule, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.rule() != rule) {
      throw;
    }
    return;
  }
  fail(ErrorKind::Plugin, "it was accepted, but should break the rule {}", rule);
}

}  // namespace

void Trial::check(std::string name, const std::function<void()>& body) {
  ProfileFinding& finding = findings.emplace_back(ProfileFinding{std::move(name)});
  try {
    body();
  } catch (const Error& error) {
    finding.failure = error.cause().empty() ? "it failed without a message" : error.cause();
  } catch (const std::exception& error) {
    finding.failure = fmt::format("an exception escaped: {}", error.what());
  }
}

void Trial::check_vectors(const std::function<void(const KnownAnswer&)>& body) {
  for (const KnownAnswer& vector : known_answers(*profile.descriptor)) {
    check(fmt::format("known answer '{}'", vector.name), [&] {
      if (vector.breaks.empty()) {
        body(vector);
      } else {
        expect_refusal(vector.breaks, [&] { body(vector); });
      }
    });
  }
}

std::string from_hex(std::string_view hex) {
  std::string digits(hex);
  std::erase_if(digits, absl::ascii_isspace);
  if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
    fail(ErrorKind::Plugin, "'{}' is not bytes in hexadecimal", digits);
  }
  return absl::HexStringToBytes(digits);
}

PartInfo holding(PartInfo part, std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  part.location = {Store::from_memory(as_bytes(*owner), {}, owner), 0, owner->size()};
  part.length = part.encoding.empty() ? owner->size() : part.length;
  part.reader = nullptr;
  return part;
}

std::string bytes_of(const TensorInfo& tensor, const PartInfo& part) {
  std::string bytes(part.length, '\0');
  read_part(tensor, part, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::shared_ptr<const TensorInfo> dense_f32(std::vector<std::uint64_t> shape,
                                            std::span<const float> values) {
  if (element_count(shape) != values.size()) {
    fail(ErrorKind::Plugin, "{} inputs do not fill the shape", values.size());
  }
  const std::string bytes(as_text(std::as_bytes(values)));
  return std::make_shared<const TensorInfo>(
      TensorInfo{.name = "sample",
                 .shape = std::move(shape),
                 .parts = {holding({.dtype = DType::F32}, bytes)}});
}

std::vector<float> sample_weights(std::size_t count) {
  std::vector<float> weights(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::uint64_t bits = scramble(i); bits != 0; bits >>= 16) {
      weights[i] += static_cast<float>(static_cast<std::int16_t>(bits)) / 0x8000;
    }
  }
  return weights;
}

void apply_all_rules(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  vocabulary.check(tensor);
  check_layout_data(vocabulary, tensor);
  for (const PartInfo& part : tensor.parts) {
    if (const ValueRule rule = value_rule(vocabulary, tensor, part); rule.check) {
      rule.check(0, as_bytes(bytes_of(tensor, part)));
    }
  }
}

std::vector<float> all_values(const Context& context, const TensorInfo& tensor) {
  std::vector<float> values(element_count(tensor.shape).value_or(0));
  open_values(context, tensor)->read(0, values);
  return values;
}

void expect_bytes(std::string_view what, std::string_view found, std::string_view expected) {
  if (found.size() != expected.size()) {
    fail(ErrorKind::Plugin, "{}: {} bytes, not {}", what, found.size(), expected.size());
  }
  if (const auto [is, should] = std::ranges::mismatch(found, expected); is != found.end()) {
    fail(ErrorKind::Plugin, "{}: byte {} is {:02x}, not {:02x}", what, is - found.begin(),
         static_cast<std::uint8_t>(*is), static_cast<std::uint8_t>(*should));
  }
}

void expect_values(std::span<const float> found, std::span<const float> expected) {
  if (found.size() != expected.size()) {
    fail(ErrorKind::Plugin, "there are {} values, not {}", found.size(), expected.size());
  }
  const auto [is, should] = std::ranges::mismatch(found, expected, [](float a, float b) {
    return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  });
  if (is != found.end()) {
    fail(ErrorKind::Plugin, "value {} is {}, not {}", is - found.begin(), *is, *should);
  }
}

void expect_ranges(ByteSpan whole, std::size_t unit,
                   const std::function<void(std::uint64_t offset, MutableByteSpan)>& read) {
  constexpr unsigned threads = 4;
  constexpr unsigned rounds = 12;
  const std::size_t count = whole.size() / unit;
  run_workers(threads, [&](unsigned worker) {
    for (unsigned round = 0; round < rounds && count != 0; ++round) {
      const std::uint64_t random = scramble((worker * rounds) + round);
      const std::size_t first = random % count;
      const std::size_t longest = round % 2 == 0 ? count : 40;
      const std::size_t size = 1 + ((random >> 32) % std::min(longest, count - first));
      const Scratch range(size * unit);
      read(first * unit, range.bytes());
      expect_bytes(fmt::format("a read at {} against the whole", first), as_text(range.bytes()),
                   as_text(whole.subspan(first * unit, size * unit)));
    }
  });
}

void expect_ranges(const Context& context, const TensorInfo& tensor, std::span<const float> whole) {
  const auto values = open_values(context, tensor);
  expect_ranges(std::as_bytes(whole), sizeof(float),
                [&](std::uint64_t offset, MutableByteSpan out) {
                  values->read(offset / sizeof(float),
                               {reinterpret_cast<float*>(out.data()), out.size() / sizeof(float)});
                });
}

std::vector<ProfileFinding> test_profile(const Context& context, std::string_view id) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  for (const auto& [kind, run] :
       {std::pair(PluginKind::Layout, &try_layout), std::pair(PluginKind::Type, &try_type),
        std::pair(PluginKind::Encoding, &try_encoding)}) {
    if (const Profile* profile = find_profile(vocabulary, kind, id)) {
      Trial trial{context, vocabulary, *profile};
      run(trial);
      return std::move(trial.findings);
    }
  }
  fail(ErrorKind::NotFound, "there is no profile '{}'", id);
}

}  // namespace zt
