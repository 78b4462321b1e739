// The XML that S3 answers with.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace zt::s3 {

class Document {
 public:
  // What is not well-formed gives a document with no elements.
  explicit Document(std::string_view xml);

  // The texts of the elements at a path such as "ListBucketResult/Contents/Key".
  std::vector<std::string> all(std::string_view path) const;
  // The first of those, or an empty string.
  std::string first(std::string_view path) const;
  bool has(std::string_view path) const { return !all(path).empty(); }

 private:
  pugi::xml_document tree_;
};

}  // namespace zt::s3
