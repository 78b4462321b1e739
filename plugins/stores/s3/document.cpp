#include "s3/document.hpp"

#include <expat.h>

#include <algorithm>
#include <memory>

namespace zt::s3 {

struct Document::Builder {
  // Far past any real answer, and they keep a strange one from taking much memory.
  static constexpr std::size_t longest_path = 256;
  static constexpr std::size_t most_elements = 100'000;

  // Runs a handler, which says whether to go on. No exception may pass through Expat.
  template <class Step>
  static void handle(void* self, const Step& step) noexcept {
    auto& builder = *static_cast<Builder*>(self);
    try {
      builder.stopped = builder.stopped || !step(builder);
    } catch (const std::exception&) {
      builder.stopped = true;
    }
    if (builder.stopped) {
      XML_StopParser(builder.parser.get(), XML_FALSE);
    }
  }

  static void on_start(void* self, const char* name, const char** /*attributes*/) {
    handle(self, [&](Builder& b) {
      b.open.push_back({b.open.empty() ? name : b.open.back().path + "/" + name, ""});
      return b.open.back().path.size() <= longest_path && b.closed.size() < most_elements;
    });
  }
  static void on_text(void* self, const char* text, int length) {
    handle(self, [&](Builder& b) {
      b.open.back().text.append(text, length);
      return true;
    });
  }
  static void on_end(void* self, const char* /*name*/) {
    handle(self, [](Builder& b) {
      b.closed.push_back(std::move(b.open.back()));
      b.open.pop_back();
      return true;
    });
  }

  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser{XML_ParserCreate(nullptr),
                                                                      XML_ParserFree};
  std::vector<Element> open;
  std::vector<Element> closed;
  bool stopped = false;
};

Document::Document(std::string_view xml) {
  // S3 sends white space while it works on a long request.
  xml.remove_prefix(std::min(xml.find_first_not_of(" \t\r\n"), xml.size()));
  Builder builder;
  XML_Parser parser = builder.parser.get();
  if (parser == nullptr) {
    throw std::bad_alloc();
  }
  XML_SetUserData(parser, &builder);
  XML_SetElementHandler(parser, Builder::on_start, Builder::on_end);
  XML_SetCharacterDataHandler(parser, Builder::on_text);
  if (XML_Parse(parser, xml.data(), static_cast<int>(xml.size()), XML_TRUE) == XML_STATUS_OK) {
    elements_ = std::move(builder.closed);
  }
}

std::vector<std::string> Document::all(std::string_view path) const {
  std::vector<std::string> texts;
  for (const Element& element : elements_) {
    if (element.path == path) {
      texts.push_back(element.text);
    }
  }
  return texts;
}

std::string Document::first(std::string_view path) const {
  const auto found = std::ranges::find(elements_, path, &Element::path);
  return found != elements_.end() ? found->text : "";
}

}  // namespace zt::s3
