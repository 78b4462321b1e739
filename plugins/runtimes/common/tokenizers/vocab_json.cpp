#include "vocab_json.hpp"

#include <charconv>

#include "merges.hpp"
#include "rapidjson.hpp"

namespace zt::tokenizers {
namespace {

// RapidJSON's parser recurses. A tokenizer's pipeline takes about eight levels.
constexpr int deepest = 64;

template <class Number>
Number parse_number(std::string_view text, std::string_view token, std::string_view what) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the token ", in_quotes(token), " has the bad ", what, " ",
              in_quotes(text));
  }
  return number;
}

// The lists are {"a": 0} or [["a", -1.5]] for tokens, and ["a b"] or [["a", "b"]] for merges.
class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  enum class List { None, Vocab, Merges };

  // `root` is the list that the whole text is, if any.
  Handler(const sdk::Job& job, const std::string& text, std::size_t start, Tokenizer& tokenizer,
          List root)
      : job_(job),
        text_(text),
        stream_(text.c_str() + start),
        start_(start),
        tokenizer_(tokenizer),
        next_(root) {}

  // Gives the text without the items of the lists.
  std::string parse() {
    constexpr unsigned flags = rapidjson::kParseNumbersAsStringsFlag;
    const rapidjson::ParseResult result = rapidjson::Reader().Parse<flags>(stream_, *this);
    if (result.IsError()) {
      std::string_view reason = rapidjson::GetParseError_En(result.Code());
      reason.remove_suffix(reason.ends_with('.') ? 1 : 0);
      sdk::fail(ZT_ERROR_MALFORMED, "bad JSON at its byte ", start_ + result.Offset(), ": ",
                reason);
    }
    return rest_.append(text_, copied_);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): RapidJSON calls them by name
  bool Default() { return expect(list_ == List::None); }
  bool StartObject() { return open(true); }
  bool StartArray() { return open(false); }
  bool EndObject(rapidjson::SizeType /*count*/) { return close(); }
  bool EndArray(rapidjson::SizeType /*count*/) { return close(); }

  bool Key(const char* bytes, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view key(bytes, length);
    if (list_ != List::None) {
      first_ = key;
      return true;
    }
    in_model_ = depth_ == 1 ? key == "model" : in_model_;
    next_ = List::None;
    if (in_model_ && depth_ == 2 && (key == "vocab" || key == "merges")) {
      next_ = key == "vocab" ? List::Vocab : List::Merges;
    }
    return true;
  }

  bool String(const char* bytes, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view text(bytes, length);
    if (list_ == List::None) {
      return true;
    }
    if (in_pair() && ++items_ == 1) {
      first_ = text;
      return true;
    }
    expect(list_ == List::Merges);
    if (!in_pair()) {
      add_merge(job_, tokenizer_.merges, text);
    } else if (first_.find(' ') == std::string::npos && text.find(' ') == std::string::npos) {
      // BPE sees no plain space, so a merge that has one never applies.
      add_merge(job_, tokenizer_.merges, first_, ' ', text);
    }
    return true;
  }

  bool RawNumber(const char* bytes, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view text(bytes, length);
    if (list_ == List::None) {
      return true;
    }
    expect(list_ == List::Vocab && (is_object_ || (in_pair() && ++items_ == 2)));
    if (is_object_) {
      tokenizer_.vocabulary.add(parse_number<std::uint64_t>(text, first_, "id"), first_);
    } else {
      tokenizer_.vocabulary.append(first_, parse_number<float>(text, first_, "score"));
    }
    return true;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool in_pair() const { return depth_ > list_depth_; }
  // The parser has taken the bracket by the time that it reports one.
  std::size_t position() const { return start_ + stream_.Tell(); }

  bool expect(bool holds) const {
    if (!holds) {
      sdk::fail(ZT_ERROR_MALFORMED, "the ", list_ == List::Vocab ? "vocabulary" : "list of merges",
                " has an item of the wrong shape near byte ", position());
    }
    return true;
  }

  bool open(bool is_object) {
    if (list_ != List::None) {
      expect(!is_object && !is_object_ && !in_pair());
      items_ = 0;
    } else if (next_ != List::None) {
      list_ = std::exchange(next_, List::None);
      list_depth_ = depth_ + 1;
      is_object_ = is_object;
      expect(!is_object || list_ == List::Vocab);
      if (std::exchange(seen_[list_ == List::Vocab ? 0 : 1], true)) {
        sdk::fail(ZT_ERROR_MALFORMED, "the model lists its vocabulary or merges twice");
      }
      rest_.append(text_, copied_, position() - copied_);
    }
    if (++depth_ > deepest) {
      sdk::fail(ZT_ERROR_MALFORMED, "the JSON is more than ", deepest, " levels deep");
    }
    return true;
  }

  bool close() {
    if (list_ != List::None && in_pair()) {
      expect(items_ == 2);
    } else if (list_ != List::None) {
      list_ = List::None;
      copied_ = position() - 1;
    }
    next_ = List::None;
    --depth_;
    return true;
  }

  sdk::Job job_;
  const std::string& text_;
  rapidjson::StringStream stream_;
  std::size_t start_;
  Tokenizer& tokenizer_;
  std::string rest_;
  std::size_t copied_ = 0;  // the text before this is in `rest_`, or left out

  int depth_ = 0;
  bool in_model_ = false;
  List next_;  // that the value to come is
  List list_ = List::None;
  std::array<bool, 2> seen_{};
  int list_depth_ = 0;
  bool is_object_ = false;
  int items_ = 0;      // of the open pair
  std::string first_;  // of them, or the last key
};

sdk::Value parse(const sdk::Job& job, const std::string& text, Tokenizer& tokenizer,
                 Handler::List root) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const std::size_t start = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  return job.parse_json(Handler(job, text, start, tokenizer, root).parse());
}

}  // namespace

sdk::Value parse_tokenizer_json(const sdk::Job& job, const std::string& text,
                                Tokenizer& tokenizer) {
  return parse(job, text, tokenizer, Handler::List::None);
}

void parse_vocab_json(const sdk::Job& job, const std::string& text, Tokenizer& tokenizer) {
  if (!parse(job, text, tokenizer, Handler::List::Vocab).is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, "it must hold an object of tokens and their ids");
  }
}

}  // namespace zt::tokenizers
