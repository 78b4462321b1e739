#include "icechunk/repository/chunk_store.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <limits>

#include "icechunk/mapping/names.hpp"

namespace zt::icechunk {
namespace {

std::string_view bare_etag(std::string_view etag) {
  const bool is_quoted = etag.size() >= 2 && etag.starts_with('"') && etag.ends_with('"');
  return is_quoted ? etag.substr(1, etag.size() - 2) : etag;
}

void expect_unchanged(const sdk::File& file, const VirtualChunk& chunk) {
  const auto refuse = [&](const auto&... difference) {
    sdk::fail(sdk::Remedy{"input_options", "check-virtual=false"}, ZT_ERROR_MALFORMED, chunk.url,
              " has changed since the repository referred to it: ", difference...,
              ". If its bytes are the same, the check can be skipped");
  };
  if (!chunk.etag.empty() && bare_etag(chunk.etag) != bare_etag(file.etag())) {
    refuse("its etag was '", bare_etag(chunk.etag), "' and is '", bare_etag(file.etag()), "'");
  }
  const std::int64_t modified = file.info().modified;
  if (chunk.modified != 0 && modified == 0) {
    refuse("its time of modification is no longer known");
  }
  if (chunk.modified != 0 && modified > chunk.modified) {
    refuse("it was modified ", modified - chunk.modified, " seconds after the recorded time");
  }
}

bool covers(const ManifestLink& link, const ChunkIndex& index) {
  for (std::size_t d = 0; d < std::min(index.size(), link.extents.size()); ++d) {
    if (index[d] < link.extents[d].begin || index[d] >= link.extents[d].end) {
      return false;
    }
  }
  return true;
}

// The dimension along which the manifests are split most.
std::size_t most_split_axis(const Node& array) {
  std::vector<std::set<std::uint32_t>> begins(array.shape.size());
  for (const ManifestLink& link : array.manifests) {
    for (std::size_t d = 0; d < std::min(begins.size(), link.extents.size()); ++d) {
      begins[d].insert(link.extents[d].begin);
    }
  }
  const auto count = [](const auto& distinct) { return distinct.size(); };
  return std::ranges::max_element(begins, {}, count) - begins.begin();
}

}  // namespace

ChunkIndex to_chunk_index(common::ExtentsView index) {
  ChunkIndex narrow(index.size());
  for (std::size_t d = 0; d < index.size(); ++d) {
    if (!std::in_range<std::uint32_t>(index[d])) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "Icechunk counts the chunks of a dimension in 32 bits");
    }
    narrow[d] = static_cast<std::uint32_t>(index[d]);
  }
  return narrow;
}

ChunkStore::ChunkStore(Repository repository, bool checks_sources)
    : repository_(std::move(repository)),
      checks_sources_(checks_sources),
      manifests_(repository_.objects().job().limit(ZT_LIMIT_METADATA_BYTES)) {}

std::shared_ptr<const Manifest> ChunkStore::manifest(const ManifestId& id) {
  const std::string key = id.text();
  if (auto kept = manifests_.find(key)) {
    return *kept;
  }
  const std::scoped_lock lock(loading_);
  if (auto kept = manifests_.find(key)) {
    return *kept;
  }
  auto loaded = std::make_shared<const Manifest>(repository_.objects().manifest(id));
  manifests_.keep(key, loaded, loaded->size_in_memory());
  return loaded;
}

zarr::Blob ChunkStore::open(const ChunkRef& ref) {
  if (const auto* native = std::get_if<NativeChunk>(&ref)) {
    return {open_file(file_of(native->file), false), native->range.offset, native->range.length};
  }
  if (const auto* outside = std::get_if<VirtualChunk>(&ref)) {
    return open_virtual(*outside);
  }
  return zarr::Blob(std::get<InlineChunk>(ref).bytes);
}

sdk::File ChunkStore::open_file(const std::string& name, bool is_url) {
  const std::string key = is_url ? " " + name : name;
  if (auto kept = files_.find(key)) {
    return *kept;
  }
  const sdk::Folder& folder = repository_.objects().folder();
  sdk::File file = is_url ? folder.open_url(name, access_to(name)) : folder.open(name);
  files_.keep(key, file, name.size());
  return file;
}

const Config& ChunkStore::config() {
  const std::scoped_lock lock(loading_);
  return config_ ? *config_ : config_.emplace(repository_.config());
}

// The library matches a container's prefix with the URL less its escapes.
std::string ChunkStore::access_to(const std::string& url) {
  if (!absl::StartsWithIgnoreCase(url, "s3://")) {
    return {};
  }
  const std::string lowered = "s3" + url.substr(2);
  sdk::Value access = config().access_to(unescape(lowered));
  access = access.is_map() ? access : config().access_to(lowered);
  return access.is_map() ? access.to_json() : "";
}

zarr::Blob ChunkStore::open_virtual(const VirtualChunk& chunk) {
  const std::string url =
      Config::is_relative(chunk.url) ? config().absolute_url(chunk.url) : chunk.url;
  const sdk::File file = open_file(url, true);
  if (checks_sources_) {
    expect_unchanged(file, chunk);
  }
  return {file, chunk.range.offset, chunk.range.length};
}

ArrayChunks::ArrayChunks(std::shared_ptr<ChunkStore> store, const Node& array)
    : store_(std::move(store)),
      id_(array.id),
      links_(array.manifests),
      axis_(most_split_axis(array)) {
  std::ranges::sort(links_, {}, [&](const ManifestLink& link) { return span_of(link).begin; });
  for (const ManifestLink& link : links_) {
    reach_.push_back(std::max(span_of(link).end, reach_.empty() ? 0 : reach_.back()));
  }
}

IndexRange ArrayChunks::span_of(const ManifestLink& link) const {
  return axis_ < link.extents.size() ? link.extents[axis_]
                                     : IndexRange{0, std::numeric_limits<std::uint32_t>::max()};
}

std::optional<ChunkRef> ArrayChunks::find(const ChunkIndex& index) const {
  const std::uint32_t along = axis_ < index.size() ? index[axis_] : 0;
  const ManifestLink* holder = nullptr;
  for (std::size_t i = std::ranges::upper_bound(reach_, along) - reach_.begin();
       i < links_.size() && span_of(links_[i]).begin <= along; ++i) {
    if (covers(links_[i], index) && std::exchange(holder, &links_[i]) != nullptr) {
      sdk::fail(ZT_ERROR_MALFORMED, "the snapshot gives two manifests for it");
    }
  }
  if (holder == nullptr) {
    return std::nullopt;
  }
  const auto manifest = store_->manifest(holder->id);
  return with_file_context(file_of(holder->id), [&] { return manifest->find(id_, index); });
}

}  // namespace zt::icechunk
