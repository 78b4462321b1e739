// Reads a pickle as a graph of inert nodes. Nothing is imported and nothing is called: a class or a
// function is only its name, and a call only what it would have been given.
#pragma once

#include <deque>

#include "common/stored_array.hpp"
#include "zt/sdk/job.hpp"

namespace zt::pickle {

// A longer string stays in the file, since it may be an array's elements. It is no key and no name.
inline constexpr std::size_t longest_name = 4096;

enum class Kind : std::uint8_t {
  None,
  Bool,
  Integer,
  HugeInteger,  // of more than 64 bits; its value is not kept
  Float,
  Text,  // also Python 2's str, which may hold any bytes
  Bytes,
  Sequence,    // a tuple, list or set
  Dict,        // items: keys and values in turn
  Global,      // text: "module.name"
  Call,        // items: the callable, its arguments as one node, then whatever was added later
  Persistent,  // items: the id, which is how PyTorch refers to a storage
};

// How a pickle writes a string. The last two are protocol 0's, for text and for Python 2's str.
enum class Spelling : std::uint8_t { Raw, Utf8, UnicodeEscapes, ByteEscapes };

struct LongString {
  common::StoredBytes bytes;
  Spelling spelling;
};

struct Node;
using Nodes = std::span<const Node* const>;

struct Node {
  Kind kind = Kind::None;
  bool negative = false;
  bool is_tuple = false;
  bool has_entries = false;  // a Call that was filled as a dict is
  std::uint64_t bits = 0;    // of a Bool, an Integer or a Float
  std::string_view text{};
  const LongString* stored = nullptr;  // in place of `text`
  std::vector<const Node*> items{};
  const Node* state = nullptr;  // what __setstate__ would get

  // `what` names the node in the error.
  std::uint64_t as_count(std::string_view what) const;
  Nodes as_sequence(std::size_t least, std::string_view what) const;
};

// Nodes may be shared and may form cycles. Their memory counts against ZT_LIMIT_METADATA_BYTES.
struct Pickle {
  Pickle(const sdk::Job& job, const common::StoredBytes& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  sdk::File file;
  std::deque<Node> nodes;
  std::deque<std::string> texts;
  std::deque<LongString> long_strings;
  const Node* root = nullptr;
  std::uint64_t length = 0;  // bytes may follow it
};

// Reads the pickle at the start of `rest`, and moves `rest` past it.
std::unique_ptr<const Pickle> take_pickle(const sdk::Job& job, common::StoredBytes& rest);

template <class... Pieces>
[[noreturn]] void fail_pickle(const Pieces&... pieces) {
  sdk::fail(ZT_ERROR_MALFORMED, "its pickle is damaged, or holds no checkpoint: ", pieces...);
}

}  // namespace zt::pickle
