#include "vocabulary.hpp"

#include <absl/container/flat_hash_set.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

namespace zt::tokenizers {
namespace {

// Lower than any trained score, so that Unigram never prefers a placeholder.
constexpr float unused_score = -10000;

struct TextsById {
  struct Range {
    std::uint32_t begin = 0;
    std::uint32_t length = 0;
  };

  std::string_view operator()(TokenId id) const {
    return {bytes.data() + ranges[id].begin, ranges[id].length};
  }
  std::string_view operator()(std::string_view text) const { return text; }

  std::string bytes;
  std::vector<Range> ranges;
};

// Hashes and compares an id as its text, so that the set holds four bytes for a token.
struct ByText {
  using is_transparent = void;

  template <class Key>
  std::size_t operator()(const Key& key) const {
    const std::string_view text = (*texts)(key);
    return absl::Hash<absl::string_view>()({text.data(), text.size()});
  }
  template <class Left, class Right>
  bool operator()(const Left& left, const Right& right) const {
    return (*texts)(left) == (*texts)(right);
  }

  const TextsById* texts = nullptr;
};

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    const auto length = *bytes < 0x80 ? 1 : utf8proc_iterate(bytes, std::ssize(text), &code_point);
    if (length <= 0) {
      return false;
    }
    text.remove_prefix(length);
  }
  return true;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t most = 200;
  if (text.size() <= most) {
    return sdk::concat("'", text, "'");
  }
  std::size_t end = most;
  while (end > 0 && (text[end] & 0xc0) == 0x80) {
    --end;
  }
  return sdk::concat("'", text.substr(0, end), "...'");
}

std::string placeholder(TokenId id) { return sdk::concat("[PAD", id, "]"); }

std::string byte_token(unsigned byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {'<', '0', 'x', digits[byte / 16], digits[byte % 16], '>'};
}

Texts::Texts(const sdk::Value& array, std::string_view what) {
  const zt_value_view view = array.view();
  if (view.kind != ZT_KIND_ARRAY || (view.count > 0 && view.item_kind != ZT_KIND_TEXT)) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " must be an array of text");
  }
  if (view.count > 0) {
    ends_.assign(view.ends, view.ends + view.count);
    bytes_ = std::string_view(static_cast<const char*>(view.items), ends_.back());
  }
}

struct Vocabulary::Index {
  TextsById texts;
  absl::flat_hash_set<TokenId, ByText, ByText> ids{0, ByText{&texts}, ByText{&texts}};
};

Vocabulary::Vocabulary(std::uint64_t capacity)
    : capacity_(std::min<std::uint64_t>(capacity, INT32_MAX)), index_(std::make_unique<Index>()) {}
Vocabulary::Vocabulary(Vocabulary&&) noexcept = default;
Vocabulary& Vocabulary::operator=(Vocabulary&&) noexcept = default;
Vocabulary::~Vocabulary() = default;

std::string_view Vocabulary::text(TokenId id) const { return index_->texts(id); }

std::optional<TokenId> Vocabulary::find(std::string_view text) const {
  const auto found = index_->ids.find(text);
  return found == index_->ids.end() ? std::nullopt : std::optional(*found);
}

void Vocabulary::reserve(std::size_t count) {
  index_->ids.reserve(count);
  index_->texts.ranges.reserve(count);
  types_.reserve(count);
  scores_.reserve(count);
}

void Vocabulary::resize(std::uint64_t count) {
  if (count > capacity_) {
    sdk::fail(ZT_ERROR_MALFORMED, "the tokenizer has more tokens than the model's ", capacity_);
  }
  for (std::uint64_t id = count; id < size(); ++id) {
    erase(static_cast<TokenId>(id));
  }
  index_->texts.ranges.resize(count);
  types_.resize(count, TokenType::Unused);
  scores_.resize(count, unused_score);
}

void Vocabulary::add(std::uint64_t id, std::string_view text, TokenType type, float score) {
  if (id >= size()) {
    resize(std::min(id, capacity_) + 1);
  }
  if (text.empty()) {
    return;
  }
  if (!is_utf8(text) || !std::isfinite(score)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the token ", id, " must be UTF-8 and have a finite score");
  }
  const auto token = static_cast<TokenId>(id);
  TextsById& texts = index_->texts;
  if (!texts(token).empty()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the tokens ", in_quotes(texts(token)), " and ", in_quotes(text),
              " both have the id ", id);
  }
  if (text.size() > UINT32_MAX - texts.bytes.size()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the tokens take 4 GiB or more");
  }
  texts.ranges[id] = {static_cast<std::uint32_t>(texts.bytes.size()),
                      static_cast<std::uint32_t>(text.size())};
  texts.bytes += text;
  if (const auto [other, is_new] = index_->ids.insert(token); !is_new) {
    sdk::fail(ZT_ERROR_MALFORMED, "the token ", in_quotes(texts(token)), " has two ids, ", *other,
              " and ", id);
  }
  types_[id] = type;
  scores_[id] = score;
}

void Vocabulary::append(std::string_view text, float score) {
  if (const auto earlier = find(text)) {
    erase(*earlier);
  }
  add(size(), text, TokenType::Normal, score);
}

void Vocabulary::erase(TokenId id) {
  index_->ids.erase(id);
  index_->texts.ranges[id] = {};
  types_[id] = TokenType::Unused;
  scores_[id] = unused_score;
}

}  // namespace zt::tokenizers
