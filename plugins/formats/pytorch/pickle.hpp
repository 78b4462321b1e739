// Reads a pickle as a graph of inert nodes. Nothing is imported and nothing is called: a class or a
// function is only its name, and a call only what it would have been given.
#pragma once

#include <deque>

#include "common/stored_array.hpp"
#include "zt/sdk/job.hpp"

namespace zt::pytorch {

enum class Kind : std::uint8_t {
  None,
  Bool,
  Integer,
  HugeInteger,  // of more than 64 bits; its value is not kept
  Float,
  Text,
  Bytes,
  Sequence,    // a tuple, list or set
  Dict,        // items: keys and values in turn
  Global,      // text: "module.name"
  Call,        // items: the callable, its arguments as one node, then whatever was added later
  Persistent,  // items: the id, which is how PyTorch refers to a storage
};

struct Node {
  Kind kind = Kind::None;
  bool negative = false;
  std::uint64_t bits = 0;  // of a Bool, an Integer or a Float
  std::string_view text{};
  std::vector<const Node*> items{};
  const Node* state = nullptr;  // what __setstate__ would get

  // `what` names the node in the error.
  std::uint64_t as_count(std::string_view what) const;
  std::span<const Node* const> as_sequence(std::size_t least, std::string_view what) const;
  // Of a Call, the name of what it calls; otherwise empty.
  std::string_view callee() const;
};

// Nodes may be shared and may form cycles. Their memory counts against ZT_LIMIT_METADATA_BYTES.
struct Pickle {
  Pickle(const sdk::Job& job, const common::StoredBytes& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  std::deque<Node> nodes;
  std::deque<std::string> texts;
  const Node* root = nullptr;
  std::uint64_t length = 0;  // bytes may follow it
};

template <class... Pieces>
[[noreturn]] void fail_pickle(const Pieces&... pieces) {
  sdk::fail(ZT_ERROR_MALFORMED, "its pickle is damaged, or not from torch.save: ", pieces...);
}

}  // namespace zt::pytorch
