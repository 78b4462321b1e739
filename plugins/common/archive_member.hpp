// Hands a member of a zip or tar archive to the host.
#pragma once

#include <algorithm>
#include <mutex>

#include "common/stored_array.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::common {

class MemberReader final : public sdk::Reader {
 public:
  explicit MemberReader(StoredBytes bytes) : bytes_(std::move(bytes)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    if (const std::scoped_lock lock(mutex_); verify_first_) {
      bytes_.verify();
      verify_first_ = false;
    }
    bytes_.read(offset, out);
  }

  // The member's checksum covers all of it, and nobody may read all of it. So it is checked before
  // the first read after this call, and listing a checkpoint does not pay for that.
  void verify_before_next_read() {
    const std::scoped_lock lock(mutex_);
    verify_first_ = true;
  }

 private:
  StoredBytes bytes_;
  mutable std::mutex mutex_;
  mutable bool verify_first_ = false;
};

// Describes an archive whose member `weights` is a checkpoint, and whose others are side files.
// `members` are ZipMembers or TarMembers.
template <class Members>
void describe_archive(const sdk::Catalog& catalog, Members members, std::string_view weights) {
  if (std::ranges::none_of(members, [&](const auto& member) { return member.name == weights; })) {
    sdk::fail(ZT_ERROR_MALFORMED, "the archive has no member '", weights, "'");
  }
  std::ranges::sort(members, {}, &Members::value_type::name);
  for (const auto& [name, bytes] : members) {
    const auto reader = std::make_shared<MemberReader>(bytes);
    const sdk::Member member{name, reader, bytes.length};
    if (name == weights) {
      catalog.describe({.attributes = catalog.add_checkpoint(member)["attributes"]});
    } else {
      catalog.add_attachment(member);
    }
    reader->verify_before_next_read();
  }
}

}  // namespace zt::common
