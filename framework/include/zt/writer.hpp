// Making a .zt file, one tensor at a time. To write a whole Source, use convert().
#pragma once

#include "zt/manifest.hpp"
#include "zt/transform.hpp"

namespace zt {

enum class WriterForm : std::uint8_t {
  // Equal tensors give equal files. Tensors come in bytewise order of name, names are in NFC, and
  // there is no other alignment, no encoding and no shard.
  Canonical,
  Free,
  // Blobs without a manifest. A root links to what add() returned.
  DataShard,
};

struct WriterOptions {
  WriterForm form = WriterForm::Canonical;  // append() always writes Free
  std::uint64_t alignment = 0;  // a multiple of 4096. 0: 65536, or that of the file appended to
  bool force = false;           // replace an existing file
  bool sync = true;             // make the file durable in finish()
};

// For one thread at a time. Parts with equal bytes share a blob, and every part gets an xxh3
// digest. A tensor that breaks a metadata or data rule is refused, and a call that throws leaves
// the writer as it was, unless it is finish().
class ZT_API Writer {
 public:
  // Takes the next bytes of a part, which it does not keep.
  using Emit = std::function<void(ByteSpan)>;
  using Producer = std::function<void(const PartInfo&, const Emit&)>;

  // Nothing appears at `path` before finish(), and then all of it does at once.
  static Writer create(std::string_view path, const WriterOptions& options = {},
                       const Context& context = {});
  // Adds to a file in place, after its last byte. Until finish() the file has no footer at its end:
  // destroying the writer restores it, and a crash does not. Conflict if another writer has it.
  static Writer append(std::string_view path, const WriterOptions& options = {},
                       const Context& context = {});

  Writer(Writer&& other) noexcept;
  Writer& operator=(Writer&& other) noexcept;
  ~Writer();

  // A map with text keys. It replaces the file's attributes.
  void set_attributes(const Value& attributes);

  // Each of these writes a tensor now, and gives its entry in the manifest.
  ManifestObject add(std::string name, std::vector<std::uint64_t> shape, DType dtype,
                     ByteSpan bytes);
  // The parts are located or served, as those of Tensor::info() are.
  ManifestObject add(const TensorInfo& tensor, const ProfileChoice& encoding = {});
  // The parts have only their names, types and lengths. `produce` is called for each, in the order
  // of their names, and emits exactly its bytes in pieces of any size.
  ManifestObject add_streamed(const TensorInfo& tensor, const Producer& produce);

  // Any .zt file may be a shard; identify_shard() gives its entry.
  void add_shard(const Shard& shard);
  // Adds a tensor without its bytes. `object` is as the shard's own manifest or writer gave it,
  // under any name.
  void link(ManifestObject object, std::string_view shard);

  // Gives the file's size. The writer is of no further use.
  std::uint64_t finish();

 private:
  class Impl;
  explicit Writer(std::unique_ptr<Impl> impl);
  Impl& impl() const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace zt
