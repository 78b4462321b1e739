// What the readers and writers of the four FlatBuffers share. Only format/ includes it.
#pragma once

#include <cstring>

#include "common_generated.h"
#include "icechunk/format/envelope.hpp"

namespace zt::icechunk::wire {

// Offsets may share a target, so a small buffer can stand for a vast tree. This holds the size of
// that tree to the limit on metadata. The buffer has been verified.
void check_unfolded_size(const sdk::Job& job, const Payload& payload,
                         const flatbuffers::TypeTable& root);

// The root of a payload that passes the verifier.
template <class Root>
const Root& verified(const sdk::Job& job, const Payload& payload) {
  flatbuffers::Verifier::Options options;
  // Only shared tables can outnumber the offsets that there is room for.
  options.max_tables = static_cast<flatbuffers::uoffset_t>(payload.size() / 4);
  constexpr std::size_t smallest = 12;  // a root offset, a table and its vtable
  if (payload.size() < smallest ||
      !flatbuffers::Verifier(payload.data(), payload.size(), options).VerifyBuffer<Root>(nullptr)) {
    sdk::fail(ZT_ERROR_MALFORMED, "its FlatBuffer is damaged");
  }
  check_unfolded_size(job, payload, *Root::MiniReflectTypeTable());
  return *flatbuffers::GetRoot<Root>(payload.data());
}

template <class Root>
std::string finish(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Root> root,
                   FileType type) {
  builder.Finish(root, "Ichk");
  return wrap({builder.GetBufferPointer(), builder.GetSize()}, type);
}

// Between Id12 or Id8 and an ObjectId, either way.
template <class To, class From>
To id_cast(const From& id) {
  return std::bit_cast<To>(id);
}

// A file's name is its id, so another id within means that it was overwritten.
template <class Id>
void expect_id(const Id12& found, const Id& wanted) {
  if (id_cast<Id>(found) != wanted) {
    sdk::fail(ZT_ERROR_MALFORMED, "it holds the object ", id_cast<Id>(found).text());
  }
}

// The verifier does not check the alignment of the structs in a vector.
template <class Struct>
std::vector<Struct> copy_of(const flatbuffers::Vector<const Struct*>& items) {
  std::vector<Struct> copy(items.size());
  if (!copy.empty()) {
    std::memcpy(static_cast<void*>(copy.data()), items.Data(), copy.size() * sizeof(Struct));
  }
  return copy;
}

// An absent vector is empty.
inline std::string_view text_of(const flatbuffers::Vector<std::uint8_t>* bytes) {
  return bytes == nullptr ? ""
                          : sdk::as_text(std::as_bytes(std::span(bytes->data(), bytes->size())));
}

inline auto add_bytes(flatbuffers::FlatBufferBuilder& builder, std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

// A vector of the tables that `add` makes of each item.
template <class Items, class Add>
auto add_each(flatbuffers::FlatBufferBuilder& builder, const Items& items, Add add) {
  std::vector<decltype(add(*std::begin(items)))> tables;
  tables.reserve(std::size(items));
  for (const auto& item : items) {
    tables.push_back(add(item));
  }
  return builder.CreateVector(tables);
}

}  // namespace zt::icechunk::wire
