#include "profiles/encoding.hpp"

#include "base/fail.hpp"
#include "bridge/services.hpp"

namespace zt {
namespace {

// A frame is held in memory whole, on every thread.
constexpr std::uint64_t longest_frame = std::uint64_t{1} << 30;

// The encoded bytes of a part, lent to an encoding.
class StoredBytes final : public Reader {
 public:
  explicit StoredBytes(Location location) : location_(std::move(location)) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    if (!within(offset, out.size(), location_.length)) {
      fail(ErrorKind::Malformed, "they refer to {} bytes at offset {}, but there are only {}",
           out.size(), offset, location_.length);
    }
    location_.store->read(location_.offset + offset, out);
  }
  const zt_reader* slots() const { return &slots_; }

 private:
  Location location_;
  zt_reader slots_ = bridge::export_reader(*this);
};

class Decoder final : public Reader {
 public:
  Decoder(const Vocabulary& vocabulary, const PartInfo& part)
      : vocabulary_(vocabulary), id_(part.encoding), stored_(part.location), length_(part.length) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    try {
      opened()->read(offset, out);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Malformed || !error.path().empty()) {
        throw;
      }
      reject("Encoding", "its stored bytes break a rule of {}: {}", id_, error.cause());
    }
  }
  // The read that follows a failure in these two meets it again, and reports it with its tensor.
  std::uint64_t granule() const override {
    return or_nothing([&] { return opened()->granule(); });
  }
  bool sequential() const override {
    return or_nothing([&] { return opened()->sequential(); });
  }
  void finish() const override {
    const std::scoped_lock lock(mutex_);
    reader_.reset();
  }

 private:
  std::shared_ptr<const Reader> opened() const {
    const std::scoped_lock lock(mutex_);
    return reader_ ? reader_ : reader_ = open();
  }

  std::shared_ptr<const Reader> open() const {
    const Profile& profile = require_profile(vocabulary_, PluginKind::Encoding, id_);
    const auto slots = profile.with(&zt_encoding::open);
    if (!slots) {
      fail_without_code(vocabulary_, profile, "decode");
    }
    const auto stored = std::make_shared<const StoredBytes>(stored_);
    const zt_reader* reader = nullptr;
    bridge::check(slots->open(slots->self, stored->slots(), stored_.length, length_, &reader));
    require_of_plugin(reader != nullptr, "the `open` of {} gave no reader", id_);
    return bridge::import_reader(reader, stored);
  }

  Vocabulary vocabulary_;
  std::string id_;
  Location stored_;
  std::uint64_t length_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Reader> reader_;
};

}  // namespace

std::shared_ptr<const Reader> open_decoder(const Context& context, const PartInfo& part) {
  return std::make_shared<Decoder>(vocabulary_of(context), part);
}

Encoder::Encoder(const ChosenEncoding& encoding, const PartInfo& part)
    : id_(encoding.profile.id()) {
  auto exported = bridge::sized<zt_part>();
  exported.name = bridge::str(part.name);
  exported.dtype = static_cast<zt_dtype>(part.dtype);
  exported.type = part.type.empty() ? zt_str{} : bridge::str(part.type);
  exported.length = part.length;
  const zt_value options{encoding.options};
  const zt_encoder* given = nullptr;
  bridge::check(encoding.slots.begin(encoding.slots.self, &exported, &options, &given));
  slots_ = given != nullptr ? bridge::own(given) : nullptr;
  require_of_plugin(slots_ && slots_->encode != nullptr && frame_length() <= longest_frame &&
                        max_encoded_length() <= 2 * longest_frame,
                    "the `begin` of {} must give an encoder with frames of at most 1 GiB", id_);
}

std::size_t Encoder::encode(std::uint64_t frame, ByteSpan bytes, MutableByteSpan out) const {
  std::size_t written = 0;
  bridge::check(
      slots_->encode(slots_->self, frame, bridge::str(sdk::as_text(bytes)), out.data(), &written));
  require_of_plugin(written <= max_encoded_length(),
                    "{} wrote a frame of {} bytes, past its max_encoded_length of {}", id_, written,
                    max_encoded_length());
  return written;
}

std::string Encoder::finish(std::span<const std::uint64_t> encoded_lengths) const {
  zt_value* trailer = nullptr;
  if (slots_->finish != nullptr) {
    bridge::check(
        slots_->finish(slots_->self, encoded_lengths.data(), encoded_lengths.size(), &trailer));
  }
  return std::string(bridge::take(trailer).as_text().value_or(""));
}

ChosenEncoding choose_encoding(const Context& context, const ProfileChoice& choice) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const Profile& profile = choose_profile(vocabulary, PluginKind::Encoding, choice.name);
  const auto slots = profile.with(&zt_encoding::begin);
  if (!slots) {
    fail_without_code(vocabulary, profile, "write");
  }
  return {profile, *slots,
          resolve_options(profile.code.back()->options, choice.options, profile.id())};
}

}  // namespace zt
