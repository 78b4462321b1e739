#include "gguf/encode.hpp"

namespace zt::gguf {
namespace {

static_assert(std::endian::native == std::endian::little);

class Encoder {
 public:
  std::string take() && { return std::move(out_); }

  void raw(const void* bytes, std::size_t size) {
    if (size != 0) {
      out_.append(static_cast<const char*>(bytes), size);
    }
  }
  void u32(std::uint32_t number) { raw(&number, sizeof number); }
  void u64(std::uint64_t number) { raw(&number, sizeof number); }
  void string(std::string_view text) {
    u64(text.size());
    out_ += text;
  }

  void key(std::string_view name, const sdk::Value& value) {
    string(name);
    const zt_value_view view = value.view();
    u32(value_type_id(view.kind));
    if (view.kind == ZT_KIND_ARRAY) {
      array(name, value);
    } else if (const std::size_t width = value_type(view.kind).width; width != 0) {
      raw(&view.bits, width);
    } else {
      string(value.as_text());
    }
  }

  void entry(const TableEntry& tensor) {
    string(tensor.name);
    u32(static_cast<std::uint32_t>(tensor.shape.size()));
    for (auto size = tensor.shape.rbegin(); size != tensor.shape.rend(); ++size) {
      u64(*size);
    }
    u32(tensor.type);
    u64(tensor.offset);
  }

 private:
  void array(std::string_view name, const sdk::Value& value) {
    const zt_value_view view = value.view();
    if (view.kind != ZT_KIND_ARRAY) {
      sdk::fail(sdk::Remedy{"unset", std::string(name)}, ZT_ERROR_UNSUPPORTED, "the items of '",
                name, "' differ in type, which GGUF cannot hold");
    }
    const zt_kind kind = view.item_kind == ZT_KIND_NULL ? zt_kind{ZT_KIND_ARRAY} : view.item_kind;
    u32(value_type_id(kind));
    u64(view.count);
    if (kind == ZT_KIND_ARRAY) {
      for (std::size_t i = 0; i < view.count; ++i) {
        array(name, value.item(i));
      }
    } else if (const std::size_t width = value_type(kind).width; width != 0) {
      raw(view.items, view.count * width);
    } else {
      strings(view);
    }
  }

  void strings(const zt_value_view& view) {
    std::uint64_t begin = 0;
    for (const std::uint64_t end : std::span(view.ends, view.count)) {
      string({static_cast<const char*>(view.items) + begin, end - begin});
      begin = end;
    }
  }

  std::string out_;
};

}  // namespace

std::string encode_header(std::uint32_t version, const sdk::Value::Entries& keys,
                          std::span<const TableEntry> table) {
  Encoder out;
  out.raw(magic.data(), magic.size());
  out.u32(version);
  out.u64(table.size());
  out.u64(keys.size());
  for (const auto& [name, value] : keys) {
    out.key(name, value);
  }
  for (const TableEntry& entry : table) {
    out.entry(entry);
  }
  return std::move(out).take();
}

}  // namespace zt::gguf
