// A node's zarr.json, with its attributes apart from our record. Every node that we write has that
// record: the attribute `ztconvert`, a map with a version. docs/formats/icechunk.md specifies it.
#pragma once

#include "icechunk/format/path.hpp"
#include "zt/sdk/job.hpp"

namespace zt::icechunk {

struct Document {
  sdk::Value json;
  sdk::Value record;  // null if another program wrote the node
  sdk::Value::Entries attributes;

  bool is_ours() const { return !record.is_null(); }
  // Whether it is the group of one tensor.
  bool has_parts() const { return record.contains("layout"); }
};

// Unsupported for a record of a later version.
Document parse_document(const sdk::Job& job, std::string_view zarr_json);
// For a node that is about to be replaced. One that cannot be parsed gives a null `json`, and
// counts as another program's.
Document parse_document_leniently(const sdk::Job& job, std::string_view zarr_json);

// Of the tensor at a node.
std::string name_of(const Path& path, const Document& document);

// The attributes to store. `record` is without its version.
sdk::Value with_record(const sdk::Value& attributes, sdk::Value::Entries record);
std::string document_text(const sdk::Value& json);

}  // namespace zt::icechunk
