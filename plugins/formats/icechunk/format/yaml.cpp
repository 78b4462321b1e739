#include "icechunk/format/yaml.hpp"

#include <yaml.h>

namespace zt::icechunk {
namespace {

using sdk::Value;

Value tagged(const yaml_char_t* tag, const Value& value) {
  const std::string_view name = tag != nullptr ? reinterpret_cast<const char*>(tag) : "";
  return name.starts_with('!') ? Value::map({{std::string(name.substr(1)), value}}) : value;
}

class YamlReader {
 public:
  YamlReader(const sdk::Job& job, std::string_view text) : job_(job) {
    if (yaml_parser_initialize(&parser_) == 0) {
      throw std::bad_alloc();
    }
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()),
                                 text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() { yaml_parser_delete(&parser_); }

  Value first_document() {
    next();  // the stream's start
    return next()->type == YAML_DOCUMENT_START_EVENT ? node(*next(), 0) : Value();
  }

 private:
  using Event = std::shared_ptr<yaml_event_t>;

  Event next() {
    const auto owner = std::make_shared<yaml_event_t>();
    if (yaml_parser_parse(&parser_, owner.get()) == 0) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is no YAML, in line ", parser_.problem_mark.line + 1);
    }
    return {owner.get(), [owner](yaml_event_t* event) { yaml_event_delete(event); }};
  }

  Value node(const yaml_event_t& start, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of settings");
    job_.check_limit(ZT_LIMIT_KEYS, ++count_, "the count of settings");
    switch (start.type) {
      case YAML_SCALAR_EVENT:
        return tagged(start.data.scalar.tag, scalar(start));
      case YAML_SEQUENCE_START_EVENT:
        return tagged(start.data.sequence_start.tag, sequence(depth + 1));
      case YAML_MAPPING_START_EVENT:
        return tagged(start.data.mapping_start.tag, mapping(depth + 1));
      default:
        sdk::fail(ZT_ERROR_UNSUPPORTED, "it has a YAML alias, in line ", start.start_mark.line + 1);
    }
  }

  static Value scalar(const yaml_event_t& event) {
    const std::string_view text(reinterpret_cast<const char*>(event.data.scalar.value),
                                event.data.scalar.length);
    const bool plain = event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (plain && (text.empty() || text == "null" || text == "~")) {
      return {};
    }
    return plain && (text == "true" || text == "false") ? Value::boolean(text == "true")
                                                        : Value::text(text);
  }

  Value sequence(std::uint64_t depth) {
    std::vector<Value> items;
    for (Event item = next(); item->type != YAML_SEQUENCE_END_EVENT; item = next()) {
      items.push_back(node(*item, depth));
    }
    return Value::array(items);
  }

  Value mapping(std::uint64_t depth) {
    Value::Entries entries;
    for (Event key = next(); key->type != YAML_MAPPING_END_EVENT; key = next()) {
      const Value name = node(*key, depth);
      entries.emplace_back(name.is_text() ? std::string(name.as_text()) : name.to_json(),
                           node(*next(), depth));
    }
    return Value::map(entries);
  }

  const sdk::Job& job_;
  yaml_parser_t parser_{};
  std::uint64_t count_ = 0;
};

}  // namespace

Value decode_yaml(const sdk::Job& job, std::string_view text) {
  return text.empty() ? Value() : YamlReader(job, text).first_document();
}

}  // namespace zt::icechunk
