#include "folder.hpp"

namespace zt::tokenizers {

Folder::Folder(const sdk::Job& job, const sdk::Source& source, ToGgufOptions options)
    : job_(job), source_(source), options_(std::move(options)) {
  job.check_limit(ZT_LIMIT_ARRAY_ITEMS, options_.rows, "the size of the vocabulary");
  const auto read_map = [&](std::string_view name) {
    sdk::Value map = read_json(name);
    if (!map.is_null() && !map.is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, name, " must hold an object");
    }
    return map;
  };
  settings_ = {read_map("tokenizer_config.json"), read_map("special_tokens_map.json")};
  // Transformers prefers the second file unless the first is of the kind that lists added tokens.
  if (!settings_[0].contains("added_tokens_decoder")) {
    std::swap(settings_[0], settings_[1]);
  }
}

std::optional<std::string> Folder::read(std::string_view name) const {
  return source_.attachment(job_, name);
}

sdk::Value Folder::read_json(std::string_view name) const {
  const auto text = read(name);
  return text ? in_file(name, [&] { return job_.parse_json(*text); }) : sdk::Value();
}

sdk::Value Folder::setting(std::string_view name) const {
  return settings_[settings_[0].contains(name) ? 0 : 1][name];
}

std::string Folder::tokenizer_class() const {
  const std::string model_type = sdk::text_or(options_.config["model_type"], "");
  const std::string name = sdk::text_or(
      setting("tokenizer_class"), sdk::text_or(options_.config["tokenizer_class"], model_type));
  return name.substr(0, name.find("Tokenizer"));
}

Tokenizer Folder::new_tokenizer(Kind kind) const {
  const std::uint64_t rows = options_.rows;
  Tokenizer tokenizer{Vocabulary(rows > 0 ? rows : job_.limit(ZT_LIMIT_ARRAY_ITEMS)), kind};
  tokenizer.vocabulary.reserve(rows);
  return tokenizer;
}

void Folder::mismatch(std::string_view cause, std::string_view pre) const {
  if (options_.pre.empty()) {
    sdk::fail({"for", sdk::concat("llama.cpp,pre=", pre)}, ZT_ERROR_UNSUPPORTED, cause);
  }
  job_.warn(cause);
}

}  // namespace zt::tokenizers
