// An HDF5 file's datasets, named by their paths. Only a file with its signature or
// extension starts the helper.
#include "zt/sdk/plugin.hpp"

#include <unordered_set>

#include "common/single_file.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/dataset.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::hdf5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

// Enters each group once, so that links can make neither a cycle nor an explosion.
class GroupWalker {
 public:
  GroupWalker(const sdk::Job& job, const sdk::File& file, const sdk::Catalog& catalog)
      : job_(job), helper_(std::make_shared<HelperClient>(job, file)), catalog_(catalog) {}

  void run() {
    const Address root = helper_->root();
    add_attributes(helper_->call(DescribeObject{root}), "");
    enter(root, "", 0);
    catalog_.describe({.attributes = sdk::Value::map(attributes_)});
    if (!left_out_.empty()) {
      catalog_.add_loss("objects", "the links and attributes that cannot be read: " +
                                       sdk::quoted_list(left_out_, 20));
    }
  }

 private:
  void enter(Address group, const std::string& prefix, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of groups");
    entered_.insert(group);
    for (const LinkInfo& link : helper_->call(ListGroup{group})) {
      const std::string path = prefix + link.name;
      job_.check_limit(ZT_LIMIT_STRING_BYTES, path.size(), "a name");
      count_metadata_bytes(path.size());
      sdk::in_tensor(path, [&] { follow(link, path, depth); });
    }
  }

  // A second link to a dataset is a tied name.
  void follow(const LinkInfo& link, const std::string& path, std::uint64_t depth) {
    if (!link.target || entered_.contains(*link.target)) {
      left_out_.push_back(path);
      return;
    }
    ObjectInfo object = helper_->call(DescribeObject{*link.target});
    if (object.kind == ObjectKind::Dataset) {
      add_dataset(std::move(object), *link.target, path);
    } else if (object.kind == ObjectKind::Group && link.hard) {
      add_attributes(std::move(object), path + "/");
      enter(*link.target, path + "/", depth + 1);
    } else if (object.kind == ObjectKind::NamedType) {
      add_attributes(std::move(object), path + "/");
    } else {
      left_out_.push_back(path);
    }
  }

  void add_dataset(ObjectInfo object, Address address, const std::string& path) {
    const sdk::Value::Entries values = values_of(std::move(object.attributes), path + "/");
    sdk::Tensor tensor = convert_dataset(job_, helper_, address, object.dataset,
                                         values.empty() ? sdk::Value() : sdk::Value::map(values));
    tensor.name = path;
    catalog_.add(tensor);
  }

  void add_attributes(ObjectInfo object, const std::string& prefix) {
    for (auto& [name, value] : values_of(std::move(object.attributes), prefix)) {
      count_metadata_bytes(prefix.size());
      attributes_.emplace_back(prefix + name, std::move(value));
    }
  }

  sdk::Value::Entries values_of(std::vector<AttributeInfo> attributes, const std::string& prefix) {
    Attributes found = convert_attributes(job_, std::move(attributes), held_);
    for (const std::string& name : found.others) {
      count_metadata_bytes(prefix.size());
      left_out_.push_back(prefix + name);
    }
    return std::move(found.values);
  }

  void count_metadata_bytes(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the size of the names");
  }

  sdk::Job job_;
  std::shared_ptr<HelperClient> helper_;
  sdk::Catalog catalog_;
  std::unordered_set<Address> entered_;
  sdk::Value::Entries attributes_;
  std::vector<std::string> left_out_;
  std::uint64_t held_ = 0;
};

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  GroupWalker(job, common::file_of(input), catalog).run();
}

// The signature may follow a user block, whose length is 512 times a power of two.
bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  const std::uint64_t length = input.file ? input.file.length() : 0;
  std::string found(signature.size(), '\0');
  for (std::uint64_t offset = 0; found != signature && sdk::within(offset, found.size(), length);
       offset = offset == 0 ? 512 : sdk::checked_mul(offset, 2).value_or(length)) {
    input.file.read(offset, std::as_writable_bytes(std::span(found)));
  }
  return found == signature;
}

void describe(sdk::Plugin& plugin) {
  // A magic further on would cost every remote file a request.
  plugin.add(
      sdk::Provider{.name = "hdf5",
                    .extensions = {".h5", ".hdf5", ".hdf"},
                    .magics = {{signature}, {signature, 512}, {signature, 1024}, {signature, 2048}},
                    .probe = probe,
                    .open = open});
}

}  // namespace
}  // namespace zt::hdf5

ZT_PLUGIN("hdf5", ZT_VERSION, zt::hdf5::describe)
