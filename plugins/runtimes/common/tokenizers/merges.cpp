#include "merges.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

namespace zt::tokenizers {
namespace {

// SentencePiece allows 512 characters. Cutting a token takes time by the square of its length.
constexpr std::size_t longest_piece = 2048;

// The token that a merge makes. `joined` is scratch space.
TokenId merged_token(const Vocabulary& vocabulary, std::string_view merge, std::string& joined) {
  if (const std::size_t space = merge.find(' '); space != std::string_view::npos) {
    const std::string_view left = merge.substr(0, space);
    const std::string_view right = merge.substr(space + 1);
    const auto id = vocabulary.find(joined.assign(left).append(right));
    if (id && right.find(' ') == std::string_view::npos && vocabulary.find(left) &&
        vocabulary.find(right)) {
      return *id;
    }
  }
  sdk::fail(ZT_ERROR_MALFORMED, "the merge ", in_quotes(merge),
            " does not join two tokens of the vocabulary into a third");
}

struct Cut {
  float score = 0;
  TokenId id = 0;
  std::uint16_t left_bytes = 0;
  std::uint16_t right_bytes = 0;
};

void add_cuts(const Vocabulary& vocabulary, TokenId id, std::vector<Cut>& cuts) {
  const std::string_view text = vocabulary.text(id);
  if (text.size() > longest_piece) {
    sdk::fail(ZT_ERROR_MALFORMED, "the token ", id, " is longer than SentencePiece allows");
  }
  if (text.find(' ') != std::string_view::npos) {  // no normalized text holds it
    return;
  }
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool starts_character = (text[at] & 0xc0) != 0x80;
    if (starts_character && vocabulary.find(text.substr(at)) &&
        vocabulary.find(text.substr(0, at))) {
      cuts.push_back({vocabulary.scores()[id], id, static_cast<std::uint16_t>(at),
                      static_cast<std::uint16_t>(text.size() - at)});
    }
  }
}

}  // namespace

std::vector<TokenId> check_merges(const sdk::Job& job, const Tokenizer& tokenizer) {
  constexpr std::size_t batch = 16384;
  std::vector<TokenId> made(tokenizer.merges.size());
  job.parallel_for((made.size() + batch - 1) / batch, [&](std::size_t index) {
    std::string joined;
    const std::size_t end = std::min(made.size(), (index + 1) * batch);
    for (std::size_t rank = index * batch; rank < end; ++rank) {
      made[rank] = merged_token(tokenizer.vocabulary, tokenizer.merges[rank], joined);
    }
  });
  return made;
}

void merges_to_scores(const sdk::Job& job, Tokenizer& tokenizer) {
  const std::vector<TokenId> made = check_merges(job, tokenizer);
  tokenizer.merges = Texts();
  const std::span<float> scores = tokenizer.vocabulary.scores();
  std::ranges::fill(scores, -static_cast<float>(made.size()));
  for (std::size_t rank = made.size(); rank-- > 0;) {
    scores[made[rank]] = 0 - static_cast<float>(rank);
  }
}

Texts merges_from_scores(const sdk::Job& job, const Vocabulary& vocabulary) {
  const std::uint64_t most_cuts = job.limit(ZT_LIMIT_ARRAY_ITEMS);
  std::vector<Cut> cuts;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.types()[id] == TokenType::Normal) {
      add_cuts(vocabulary, id, cuts);
      if (cuts.size() > most_cuts) {
        job.check_limit(ZT_LIMIT_ARRAY_ITEMS, cuts.size(), "the count of merges");
      }
    }
  }
  // Some writers give all tokens one score. SentencePiece's ids are in the order of its scores.
  if (std::ranges::adjacent_find(cuts, std::not_equal_to(), &Cut::score) == cuts.end()) {
    for (Cut& cut : cuts) {
      cut.score = -static_cast<float>(cut.id);
    }
  }
  // Among equal scores llama.cpp takes the leftmost pair, which is mostly the one that has grown.
  std::ranges::sort(cuts, [](const Cut& a, const Cut& b) {
    return std::tie(b.score, b.left_bytes, b.right_bytes, a.id) <
           std::tie(a.score, a.left_bytes, a.right_bytes, b.id);
  });

  Texts merges;
  for (const Cut& cut : cuts) {
    const std::string_view text = vocabulary.text(cut.id);
    add_merge(job, merges, text.substr(0, cut.left_bytes), ' ', text.substr(cut.left_bytes));
  }
  return merges;
}

}  // namespace zt::tokenizers
