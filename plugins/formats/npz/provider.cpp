#include <algorithm>

#include "common/numpy_types.hpp"
#include "common/pickle/flatten.hpp"
#include "common/single_file.hpp"
#include "common/zip.hpp"
#include "npz/header.hpp"
#include "npz/npz.hpp"

namespace zt::npz {
namespace {

std::string_view code_of(const Header& header) {
  return std::string_view(header.descr).substr(header.descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

const common::ElementType* type_of(const Header& header) {
  const bool is_bfloat16 =
      code_of(header) == common::numpy_bfloat16.name && header.descr.find_first_of("<>") == 0;
  return is_bfloat16 ? &common::numpy_bfloat16
                     : common::find_type(common::numpy_types, code_of(header));
}

sdk::Tensor tensor_of(const sdk::Job& job, const std::string& name, const Header& header,
                      const common::StoredBytes& elements) {
  constexpr std::size_t longest_shown = 80;
  sdk::Tensor tensor{
      .name = name, .shape = header.shape, .native_type = header.descr.substr(0, longest_shown)};
  const common::ElementType* type = type_of(header);
  if (type == nullptr) {
    tensor.unreadable = code_of(header).starts_with('O')
                            ? "it is an object array, whose elements are pickled Python objects"
                            : sdk::concat("its NumPy type ", tensor.native_type, " is no tensor's");
    return tensor;
  }
  tensor.parts = {common::array_part(
      {elements, *type, header.shape,
       header.fortran_order ? common::column_major_strides(header.shape, type->width())
                            : common::Extents(),
       header.descr.starts_with('>')})};
  if (const std::uint64_t spare = elements.length - tensor.parts[0].length; spare != 0) {
    job.warn(elements.file.path(), ": ignoring ", spare, " spare bytes after '", name, "'");
  }
  return tensor;
}

class ArrayReader {
 public:
  ArrayReader(const sdk::Job& job, const sdk::Catalog& catalog) : job_(job), catalog_(catalog) {}

  // False if the bytes are no .npy file.
  bool add(const std::string& name, const common::StoredBytes& bytes, bool is_member) {
    return sdk::in_tensor(name, [&] {
      const std::optional<Header> header = read_header(job_, bytes);
      if (header && header->shape.empty() && code_of(*header).starts_with('O')) {
        add_object(name, bytes.after(header->length), is_member);
      } else if (header) {
        catalog_.add(tensor_of(job_, name, *header, bytes.after(header->length)));
        contents_.tensor_names.push_back(name);
      }
      return header.has_value();
    });
  }

  void add_attributes(const common::StoredBytes& member) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, member.length, "the attributes");
    member.verify();
    const std::optional<Header> header = read_header(job_, member);
    const sdk::Value map =
        job_.parse_json(member.text(header ? header->length : 0, member.length), ZT_JSON_TAGGED);
    if (!map.is_map()) {
      sdk::fail(ZT_ERROR_MALFORMED, "its attributes are no JSON object");
    }
    contents_.attributes = sdk::entries_of(map);
  }

  void finish(const sdk::File& file) const {
    contents_.declare_losses(catalog_);
    catalog_.describe(
        {.attributes = contents_.attribute_map(), .files = {file}, .views = has_pickle_});
  }

 private:
  // numpy.save wraps anything that is no array, such as a dict, in an array of that one object.
  void add_object(const std::string& name, common::StoredBytes bytes, bool is_member) {
    bytes.verify();
    bytes.checksum = nullptr;
    has_pickle_ = true;
    contents_.append(job_, pickle::flatten(job_, {std::make_unique<pickle::Pickle>(job_, bytes)},
                                           {name, is_member, [&](const sdk::Tensor& tensor) {
                                              catalog_.add(tensor);
                                            }}));
  }

  sdk::Job job_;
  sdk::Catalog catalog_;
  pickle::Contents contents_;
  bool has_pickle_ = false;
};

void add_members(const sdk::Job& job, const sdk::File& file, const sdk::Catalog& catalog,
                 ArrayReader& reader) {
  const std::vector<common::ZipMember> members = common::zip_members(job, file);
  if (common::first_zip_name(file) == attributes_member &&
      std::ranges::count(members, attributes_member, &common::ZipMember::name) == 0) {
    reader.add_attributes(common::first_zip_member(job, file).bytes);
  }
  std::vector<std::string> others;
  for (const auto& [name, bytes] : members) {
    const bool is_npy = name.ends_with(npy_extension);
    if (reader.add(name.substr(0, name.size() - (is_npy ? npy_extension.size() : 0)), bytes,
                   true)) {
      continue;
    }
    if (is_npy) {
      sdk::fail(ZT_ERROR_MALFORMED, "the zip member '", name, "' lacks the magic of a .npy file");
    }
    others.push_back(name);
  }
  if (!others.empty()) {
    catalog.add_loss("objects", sdk::concat("the zip members that are no arrays (",
                                            sdk::quoted_list(others, 20), ")"));
  }
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const sdk::File file = input.file ? input.file : input.folder.open(default_name);
  ArrayReader reader(job, catalog);
  if (!reader.add(common::stem_of(input.name), {file, 0, file.length()}, false)) {
    add_members(job, file, catalog, reader);
  }
  reader.finish(file);
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  const sdk::File file = input.file ? input.file : input.folder.find(default_name);
  return file && (!input.file || common::first_zip_name(file).ends_with(npy_extension));
}

}  // namespace

sdk::Provider provider() {
  return {.name = "npz",
          .extensions = {".npz", ".npy"},
          .magics = {{npy_magic}, {common::zip_magic}, {common::empty_zip_magic}},
          .options = {common::zip_option()},
          .probe = probe,
          .open = open,
          .secondary = true};
}

}  // namespace zt::npz
