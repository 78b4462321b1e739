#include "commands/in_place.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "zt/manifest.hpp"

namespace zt::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const Catalog& catalog, std::string cause) {
  throw Error(ErrorKind::InvalidInput, std::move(cause)).in_file(catalog.path);
}

// The .zt sink's own, without an encoding.
constexpr std::uint64_t usual_alignment = 65536;

// The files of a root that are not named after it are other models.
std::uint64_t largest_shard(const Catalog& catalog) {
  const std::string prefix = fs::path(catalog.root).replace_extension().string() + '-';
  std::uint64_t largest = 0;
  for (const auto& file : catalog.files) {
    largest = std::max(largest, file->path().starts_with(prefix) ? file->size() : 0);
  }
  return largest;
}

// Nothing in a .zt says how it was asked to be cut, encoded, aligned or hashed.
void keep_zt_form(const Catalog& catalog, const Manifest& manifest, ConvertOptions& options) {
  std::uint64_t offsets = 0;
  std::string encoding;
  for (const ManifestObject& object : manifest.objects) {
    for (const ManifestPart& part : object.parts) {
      offsets |= part.offset;
      encoding = encoding.empty() ? part.encoding : encoding;
    }
  }
  if (options.encode.name.empty()) {
    options.encode.name = encoding;
    const std::uint64_t alignment = offsets & (~offsets + 1);
    if (options.alignment == 0 && (alignment != usual_alignment || !encoding.empty())) {
      options.alignment = alignment;
    }
  }
  options.max_shard_size =
      options.max_shard_size != 0 ? options.max_shard_size : largest_shard(catalog);
  const auto has_sha256 = [](const Shard& shard) { return shard.digest.starts_with("sha256:"); };
  if (options.max_shard_size != 0 && std::ranges::any_of(manifest.shards, has_sha256) &&
      std::ranges::count(options.options, "shard_digest", &Options::value_type::first) == 0) {
    options.options.emplace_back("shard_digest", "sha256");
  }
}

// These two also read a lone .npy, a plain pickle and torch.save's old form, and write only zips.
bool changes_container(const Catalog& catalog) {
  const auto is_no_zip = [&](const auto& file) {
    std::array<char, 2> magic{};
    file->read(0, std::as_writable_bytes(std::span(magic)));
    return file->path() != catalog.index && magic != std::array{'P', 'K'};
  };
  return (catalog.format == "npz" || catalog.format == "pytorch") &&
         std::ranges::any_of(catalog.files, is_no_zip);
}

// Whether the set would come back as other files even with no edit, as the slices of ranks would.
// A refusal is left to the real plan, since the edit may lift it.
bool changes_files(const Source& source, const std::string& folder, ConvertOptions options) try {
  Context quiet = source.context();
  quiet.warn = nullptr;
  options.dry_run = true;
  options.max_shard_size = 0;
  const ConvertReport trial = convert(Source(source.catalog(), quiet), folder, options);
  return std::ranges::any_of(source.catalog().files, [&](const auto& file) {
    const auto name = [](const WrittenFile& planned) { return fs::path(planned.path).filename(); };
    return std::ranges::count(trial.files, fs::path(file->path()).filename(), name) == 0;
  });
} catch (const Error&) {
  return false;
}

void check_editable(const Source& source, const ConvertOptions& options) {
  const Catalog& catalog = source.catalog();
  if (catalog.kind == SourceKind::Repository) {
    refuse(catalog, "a repository is not edited in place: commit REPO@REF to REPO");
  }
  if (!options.format.empty() && options.format != catalog.format) {
    refuse(catalog, "an edit in place keeps the format, which is " + catalog.format);
  }
  if (catalog.format == "zt" && source.manifest() == nullptr) {
    refuse(catalog, "it is a data shard, which describes no model; name its root");
  }
  if (changes_container(catalog)) {
    refuse(catalog,
           "this form is only read, and an edit in place would make a zip of it; give an OUTPUT");
  }
}

// A set is written under the names in its origin record, where a change of type would alter them.
Source with_names_of(const Source& original, const Source& edited) {
  Catalog catalog = edited.catalog();
  catalog.origin = original.catalog().origin;
  return Source(std::move(catalog), edited.context());
}

}  // namespace

ConvertReport edit_in_place(const Request& request) {
  const std::string& path = request.operands[0];
  if (path.find("://") != std::string::npos) {
    misuse("--in-place takes a path on a local disk, and no URL");
  }
  ConvertOptions options = request.writing;
  if (!options.dry_run) {
    recover(path);
  }
  const Source source = request.open_unedited(path);
  const Catalog& catalog = source.catalog();
  check_editable(source, options);
  options.format = catalog.format;
  const bool is_zt = source.manifest() != nullptr;
  if (is_zt) {
    keep_zt_form(catalog, *source.manifest(), options);
  }
  const bool is_set = catalog.files.size() > 1 && !is_zt;
  const std::string parent = catalog.root.substr(0, catalog.root.rfind('/') + 1);
  const std::string folder = parent.empty() ? "./" : parent;
  if (is_set && changes_files(source, folder, options)) {
    refuse(catalog,
           "its files are cut in a way that is only read, so an edit in place would not keep "
           "them; give an OUTPUT");
  }
  const std::string target = is_set ? folder : catalog.root;
  const Source edited = transform_for(source, request.transforms, target, options);
  return convert(is_set ? with_names_of(source, edited) : edited, target, options);
}

}  // namespace zt::cli
