// An HDF5 file's datasets, named by their paths. It has no probe, so that only a file with its
// magic or extension loads libhdf5.
#include "zt/sdk/plugin.hpp"

#include <unordered_set>

#include "common/blame.hpp"
#include "common/single_file.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/dataset.hpp"

namespace zt::hdf5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

herr_t refuse_external_link(const char*, const char*, const char*, const char*, unsigned*, hid_t,
                            void*) {
  return -1;
}

struct Link {
  std::string name;
  H5L_type_t type;
  haddr_t address;  // of a hard link's object
};

std::vector<Link> links_of(hid_t group) {
  std::vector<Link> links;
  const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* list) {
    return callback([&] {
      static_cast<decltype(links)*>(list)->push_back({name, link->type, link->u.address});
    });
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &links));
  return links;
}

// Enters each group once, so that links can make neither a cycle nor an explosion.
class Walk {
 public:
  Walk(const sdk::Job& job, sdk::File file, const sdk::Catalog& catalog)
      : job_(job), file_(std::move(file)), catalog_(catalog) {
    check(H5Pset_elink_cb(link_access_, refuse_external_link, nullptr));
  }

  void run() {
    const Id root(H5Oopen(opened_, "/", link_access_));
    entered_.insert(info_of(root).addr);
    enter(root, "", 0);
    catalog_.describe({.attributes = sdk::Value::map(attributes_)});
    if (!left_out_.empty()) {
      catalog_.add_loss("objects", "the links and attributes that cannot be read: " +
                                       common::quoted_list(left_out_, 20));
    }
  }

 private:
  static H5O_info_t info_of(hid_t object) {
    H5O_info_t info{};
    check(H5Oget_info2(object, &info, H5O_INFO_BASIC));
    return info;
  }

  void enter(hid_t group, const std::string& prefix, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of groups");
    add_attributes(group, prefix);
    for (const Link& link : links_of(group)) {
      const std::string path = prefix + link.name;
      job_.check_limit(ZT_LIMIT_STRING_BYTES, path.size(), "a name");
      hold(path.size());
      common::in_tensor(path, [&] { follow(group, link, path, depth); });
    }
  }

  // A second link to a dataset is a tied name. A soft one may lead nowhere, or out of the file.
  void follow(hid_t group, const Link& link, const std::string& path, std::uint64_t depth) {
    const bool hard = link.type == H5L_TYPE_HARD;
    const hid_t opened = hard ? H5Oopen_by_addr(opened_, link.address)
                         : link.type == H5L_TYPE_SOFT
                             ? H5Oopen(group, link.name.c_str(), link_access_)
                             : -1;
    if (opened < 0 && !hard) {
      left_out_.push_back(path);
      return;
    }
    const Id object(opened);
    const H5O_info_t info = info_of(object);
    if (info.type == H5O_TYPE_DATASET) {
      add_dataset(object, info.addr, path);
    } else if (info.type == H5O_TYPE_GROUP && hard && entered_.insert(info.addr).second) {
      enter(object, path + "/", depth + 1);
    } else if (info.type == H5O_TYPE_NAMED_DATATYPE) {
      add_attributes(object, path + "/");
    } else {
      left_out_.push_back(path);
    }
  }

  void add_dataset(const Id& object, haddr_t address, const std::string& path) {
    const sdk::Value::Entries values = attributes_of(object, path + "/");
    sdk::Tensor tensor = read_dataset(job_, {file_, datasets_, address}, object,
                                      values.empty() ? sdk::Value() : sdk::Value::map(values));
    tensor.name = path;
    catalog_.add(tensor);
  }

  void add_attributes(hid_t object, const std::string& prefix) {
    for (auto& [name, value] : attributes_of(object, prefix)) {
      hold(prefix.size());
      attributes_.emplace_back(prefix + name, std::move(value));
    }
  }

  sdk::Value::Entries attributes_of(hid_t object, const std::string& prefix) {
    Attributes found = read_attributes(job_, object, held_);
    for (const std::string& name : found.others) {
      hold(prefix.size());
      left_out_.push_back(prefix + name);
    }
    return std::move(found.values);
  }

  void hold(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the size of the names");
  }

  sdk::Job job_;
  sdk::File file_;
  sdk::Catalog catalog_;
  Id opened_ = open_file(file_);
  std::shared_ptr<OpenDatasets> datasets_ = std::make_shared<OpenDatasets>(opened_);
  Id link_access_{H5Pcreate(H5P_LINK_ACCESS)};
  std::unordered_set<haddr_t> entered_;
  sdk::Value::Entries attributes_;
  std::vector<std::string> left_out_;
  std::uint64_t held_ = 0;
};

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const Turn turn;
  Walk(job, common::file_of(input), catalog).run();
}

void describe(sdk::Plugin& plugin) {
  // The signature may follow a user block, whose length is a power of two.
  plugin.add(
      sdk::Provider{.name = "hdf5",
                    .extensions = {".h5", ".hdf5", ".hdf"},
                    .magics = {{signature}, {signature, 512}, {signature, 1024}, {signature, 2048}},
                    .open = open});
}

}  // namespace
}  // namespace zt::hdf5

ZT_PLUGIN("hdf5", ZT_VERSION, zt::hdf5::describe)
