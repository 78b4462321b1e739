// The description of a checkpoint, in zTensor's model. A Source is a catalog that was validated.
#pragma once

#include "zt/store.hpp"

namespace zt {

// The storage types. Logical types, such as bool and FP8, give further meaning to these.
enum class DType : std::uint8_t { U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64 };

ZT_API std::string_view to_string(DType dtype);
ZT_API std::optional<DType> parse_dtype(std::string_view name);
ZT_API std::size_t width(DType dtype);  // in bytes

// One run of bytes of a tensor. It is located, or served by a reader.
struct PartInfo {
  std::string name = "data";
  DType dtype = DType::U8;
  std::string type{};        // a logical type's id, or empty
  std::uint64_t length = 0;  // in bytes, once decoded
  std::string digest{};      // "xxh3:HEX" or "sha256:HEX" of the decoded bytes, or empty
  Location location{};       // of the stored bytes; it has no store for a served part
  std::string encoding{};    // of the stored bytes; empty if they are raw
  // Gives the decoded bytes; a Source adds one for an encoding. For raw ones, it only checks them.
  std::shared_ptr<const Reader> reader{};
};

struct TensorInfo;
class Error;

// `count` elements of a tensor from `first`, in row-major order.
struct TensorInput {
  std::shared_ptr<const TensorInfo> tensor{};
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

struct TensorInfo {
  std::string name{};
  std::vector<std::uint64_t> shape{};  // outermost dimension first
  std::string layout = "dense";
  Value attributes{};  // a map, or null
  std::vector<PartInfo> parts{};

  std::string native_type{};     // what the file's format calls the type, such as "Q4_K"
  bool native_reversed = false;  // that format writes dimensions innermost first
  // Why the bytes cannot be had, or empty. Such a tensor stops only the work that would read it.
  std::string unreadable{};
  // What it is made from, whose digests and data rules are checked with it. The first is read in
  // step with it.
  std::vector<TensorInput> inputs{};
  Value origin{};  // opaque: this tensor's share of the origin record
  std::shared_ptr<const Error>
      refusal{};  // for an unreadable one, if there is more to say than why
  // For its quantizer, as zt_edit_api.set_importance describes it; or null. It is never stored.
  std::shared_ptr<const TensorInfo> importance{};
};

// Named bytes that are no tensor, such as config.json.
struct Attachment {
  std::string name{};  // a relative path
  Location location{};
};

// Content that a conversion would leave behind, and the word that allows it.
struct Loss {
  std::string kind{};
  std::string what{};
  bool needs_consent = true;  // else it is only reported
};

// A file or subfolder of a model's folder that is no attachment.
struct OtherFile {
  enum class Kind : std::uint8_t {
    LeftBehind,  // hidden, a log, another copy of the weights, or not chosen
    Unknown,     // a folder output copies it; any other needs consent to leave it
    Unusable,    // it may be needed and cannot be taken, so every output needs that consent
  };

  std::string name{};   // a relative path; a subfolder's ends in '/'
  Location location{};  // it has no store unless this is a file that can be read
  Kind kind = Kind::LeftBehind;
  std::string remark{};  // why, where the name does not tell
};

class InputFiles;

enum class SourceKind : std::uint8_t { File, Sharded, Folder, Repository, Merged };

ZT_API std::string_view to_string(SourceKind kind);

struct Catalog {
  std::string format{};
  SourceKind kind = SourceKind::File;
  std::string path{};   // as the user gave it
  std::string root{};   // the file that leads to the others, or a repository's folder
  std::string index{};  // the root, if it holds no tensor and only names the shards; else empty
  std::vector<std::shared_ptr<const Store>> files{};  // the root first

  std::vector<TensorInfo> tensors{};  // in the file's own order
  Value attributes = Value::map();    // text keys, in the file's own order
  std::vector<Attachment> attachments{};
  std::vector<Loss> losses{};
  bool views = false;  // located parts may overlap in part
  Value origin{};      // opaque: the origin record, less each tensor's share
  std::vector<OtherFile> other_files{};
  std::string runtime{};  // the one that transform() was asked to prepare it for, or empty
  // Opaque: the files that reading it uses, which no output may replace.
  std::vector<std::shared_ptr<const InputFiles>> input_files{};
  // What it was opened with, but for the stores' options.
  std::vector<std::pair<std::string, std::string>> input_options{};
};

}  // namespace zt
