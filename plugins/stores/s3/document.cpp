#include "s3/document.hpp"

#include <algorithm>

namespace zt::s3 {
namespace {

// Far past any real answer, and it keeps a strange one from taking much memory.
constexpr std::ptrdiff_t most_tags = 200'000;

}  // namespace

Document::Document(std::string_view xml) {
  // A key may be nothing but spaces.
  constexpr unsigned options = pugi::parse_default | pugi::parse_ws_pcdata_single;
  if (std::ranges::count(xml, '<') > most_tags ||
      !tree_.load_buffer(xml.data(), xml.size(), options)) {
    tree_.reset();
  }
}

std::vector<std::string> Document::all(std::string_view path) const {
  std::vector<std::string> texts;
  for (const pugi::xpath_node& found : tree_.select_nodes(std::string(path).c_str())) {
    texts.emplace_back(found.node().text().get());
  }
  return texts;
}

std::string Document::first(std::string_view path) const {
  return tree_.select_node(std::string(path).c_str()).node().text().get();
}

}  // namespace zt::s3
