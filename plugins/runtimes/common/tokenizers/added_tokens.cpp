#include "added_tokens.hpp"

#include <algorithm>
#include <charconv>

namespace zt::tokenizers {
namespace {

using sdk::Value;

struct AddedToken {
  std::uint64_t id = 0;
  std::string text;
  bool special = false;
  bool lstrip = false;
  bool rstrip = false;
};

AddedToken read_added(std::uint64_t id, const Value& entry) {
  return {id, std::string(entry["content"].as_text("the content of an added token")),
          sdk::is_set(entry["special"]), sdk::is_set(entry["lstrip"]),
          sdk::is_set(entry["rstrip"])};
}

std::vector<AddedToken> added_in_settings(const Folder& folder) {
  std::vector<AddedToken> tokens;
  for (const auto& [key, entry] : sdk::entries_of(folder.setting("added_tokens_decoder"))) {
    std::uint64_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size()) {
      sdk::fail(ZT_ERROR_MALFORMED, "added_tokens_decoder has the bad id ", in_quotes(key));
    }
    tokens.push_back(read_added(id, entry));
  }
  if (tokens.empty()) {
    for (const auto& [text, id] : sdk::entries_of(folder.read_json("added_tokens.json"))) {
      tokens.push_back({id.as_unsigned("an id in added_tokens.json"), text});
    }
  }
  return tokens;
}

// False if the model has no row for it.
bool add_token(const AddedToken& token, Conflict conflict, Vocabulary& vocabulary) {
  const TokenType type = token.special ? TokenType::Control : TokenType::UserDefined;
  if (const auto id = vocabulary.find(token.text)) {
    TokenType& present = vocabulary.types()[*id];
    present = is_special(present) ? present : type;
    return true;
  }
  if (token.id >= vocabulary.capacity()) {
    return false;
  }
  if (conflict == Conflict::Rename && token.id < vocabulary.size()) {
    vocabulary.erase(static_cast<TokenId>(token.id));
  }
  vocabulary.add(token.id, token.text, type);
  return true;
}

// llama.cpp strips after all added tokens or after none, and before none.
void choose_stripping(const Folder& folder, const std::vector<AddedToken>& tokens,
                      Tokenizer& tokenizer) {
  if (tokenizer.kind == Kind::WordPiece || tokenizer.remove_extra_whitespaces) {
    return;
  }
  const auto exists = [&](std::string_view text) { return tokenizer.vocabulary.find(text); };
  const auto strips_as_phi3 = [](const AddedToken& token) {
    return token.text == "</s>" || token.rstrip != contains(never_stripping, token.text);
  };
  tokenizer.strips_after_added =
      exists("</s>") &&
      std::ranges::all_of(never_stripping, [&](auto text) { return exists(text).has_value(); }) &&
      std::ranges::any_of(tokens, &AddedToken::rstrip) &&
      std::ranges::count_if(tokens, strips_as_phi3) * 2 > std::ssize(tokens);
  const auto differs = std::ranges::find_if(tokens, [&](const AddedToken& token) {
    return token.lstrip || (tokenizer.strips_after_added ? !strips_as_phi3(token) : token.rstrip);
  });
  if (differs != tokens.end()) {
    folder.job().warn("llama.cpp will not treat the spaces around the token ",
                      in_quotes(differs->text), " as Transformers does");
  }
}

}  // namespace

void add_tokens(const Folder& folder, const Value& listed, Conflict conflict,
                Tokenizer& tokenizer) {
  std::vector<AddedToken> tokens;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const Value entry = listed.item(i);
    tokens.push_back(read_added(entry["id"].as_unsigned("the id of an added token"), entry));
  }
  std::ranges::move(added_in_settings(folder), std::back_inserter(tokens));

  std::vector<std::string> left_out;
  for (const AddedToken& token : tokens) {
    if (!add_token(token, conflict, tokenizer.vocabulary)) {
      left_out.push_back(token.text);
    }
  }
  if (!left_out.empty()) {
    std::ranges::sort(left_out);
    left_out.erase(std::unique(left_out.begin(), left_out.end()), left_out.end());
    folder.job().warn("the model has no embedding for the added tokens ",
                      sdk::quoted_list(left_out, 3), ", which are left out");
  }
  choose_stripping(folder, tokens, tokenizer);
}

}  // namespace zt::tokenizers
