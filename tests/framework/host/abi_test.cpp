// The binary interface of version 1, on a 64-bit machine. Plugins that are already shipped rely on
// every number here: add to them, and never change one. A new field must not sit in the padding at
// the end of a struct, where `size` cannot tell whether it is there.
#include "support/testing.hpp"
#include "zt/abi/plugin.h"

namespace {

struct Pin {
  const char* name;
  std::size_t actual;
  std::size_t pinned;
};

void check_pins(const std::string& owner, std::initializer_list<Pin> pins) {
  for (const Pin& pin : pins) {
    CHECK_MESSAGE(pin.actual == pin.pinned, owner, " ", std::string(pin.name));
  }
}

struct AnyField {
  template <class Type>
  operator Type() const {
    return {};
  }
};

// The most values that the struct can be initialized with.
template <class Struct, class... Fields>
constexpr std::size_t count_fields() {
  if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) {
    return count_fields<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// A struct may grow past `bytes`, and each field needs a pin.
#define STRUCT(type, bytes, ...)                                             \
  TEST_CASE(#type " keeps its layout" * doctest::skip(sizeof(void*) != 8)) { \
    using Struct = type;                                                     \
    const std::initializer_list<Pin> pins = {__VA_ARGS__};                   \
    CHECK(sizeof(Struct) >= (bytes));                                        \
    CHECK(pins.size() == count_fields<Struct>());                            \
    check_pins(#type, pins);                                                 \
  }
#define AT(field, offset) {#field, offsetof(Struct, field), offset}
#define IS(constant, value) {#constant, constant, value}

STRUCT(zt_str, 16, AT(data, 0), AT(size, 8))
STRUCT(zt_error_info, 128, AT(size, 0), AT(kind, 8), AT(cause, 16), AT(rule, 32), AT(path, 48),
       AT(tensor, 64), AT(has_offset, 80), AT(offset, 88), AT(option, 96), AT(value, 112))
STRUCT(zt_error_api, 32, AT(size, 0), AT(make, 8), AT(view, 16), AT(release, 24))
STRUCT(zt_option, 56, AT(size, 0), AT(name, 8), AT(type, 16), AT(default_value, 24), AT(help, 32),
       AT(choices, 40), AT(repeats, 48), AT(minimum, 56), AT(maximum, 64))
STRUCT(zt_value_view, 72, AT(size, 0), AT(kind, 8), AT(negative, 12), AT(bits, 16), AT(bytes, 24),
       AT(count, 40), AT(item_kind, 48), AT(items, 56), AT(ends, 64))
STRUCT(zt_value_api, 96, AT(size, 0), AT(make, 8), AT(make_array, 16), AT(make_map, 24),
       AT(view, 32), AT(item, 40), AT(key, 48), AT(find, 56), AT(equal, 64), AT(to_json, 72),
       AT(copy, 80), AT(release, 88))
STRUCT(zt_job_api, 80, AT(size, 0), AT(options, 8), AT(limit, 16), AT(check_limit, 24),
       AT(warn, 32), AT(check_cancelled, 40), AT(parallel_for, 48), AT(parse_json, 56),
       AT(describe_profile, 64), AT(find_profile, 72), AT(describe_parts, 80), AT(check_url, 88))
STRUCT(zt_file_info, 72, AT(size, 0), AT(length, 8), AT(path, 16), AT(url, 32), AT(etag, 48),
       AT(modified, 64), AT(access, 72))
STRUCT(zt_file_api, 96, AT(size, 0), AT(open, 8), AT(open_url, 16), AT(info, 24), AT(read, 32),
       AT(prefetch, 40), AT(release, 48), AT(list, 56), AT(get, 64), AT(put, 72), AT(remove, 80),
       AT(list_details, 88), AT(open_url_with, 96), AT(list_parent, 104))
STRUCT(zt_reader, 48, AT(size, 0), AT(self, 8), AT(read, 16), AT(release, 24), AT(granule, 32),
       AT(sequential, 40))
STRUCT(zt_part, 120, AT(size, 0), AT(name, 8), AT(dtype, 24), AT(type, 32), AT(length, 48),
       AT(digest, 56), AT(file, 72), AT(offset, 80), AT(encoding, 88), AT(stored_length, 104),
       AT(reader, 112))
STRUCT(zt_tensor, 128, AT(size, 0), AT(name, 8), AT(shape, 24), AT(rank, 32), AT(layout, 40),
       AT(attributes, 56), AT(parts, 64), AT(part_count, 72), AT(native_type, 80),
       AT(native_reversed, 96), AT(unreadable, 104), AT(origin, 120))
STRUCT(zt_input, 40, AT(size, 0), AT(folder, 8), AT(name, 16), AT(file, 32))
STRUCT(zt_checkpoint, 56, AT(size, 0), AT(kind, 8), AT(attributes, 16), AT(files, 24),
       AT(file_count, 32), AT(indexed, 40), AT(views, 41), AT(origin, 48), AT(origin_format, 56),
       AT(subfolders, 72), AT(redirect, 80))
STRUCT(zt_member, 40, AT(size, 0), AT(name, 8), AT(reader, 24), AT(length, 32))
STRUCT(zt_catalog_api, 32, AT(size, 0), AT(describe, 8), AT(add_tensor, 16), AT(add_loss, 24),
       AT(add_checkpoint, 32), AT(add_attachment, 40))
STRUCT(zt_magic, 32, AT(size, 0), AT(offset, 8), AT(bytes, 16))
STRUCT(zt_provider, 80, AT(size, 0), AT(self, 8), AT(name, 16), AT(extensions, 24), AT(markers, 32),
       AT(magics, 40), AT(options, 48), AT(probe, 56), AT(open, 64), AT(find_interface, 72),
       AT(container, 80), AT(recognize, 88), AT(secondary, 96))
STRUCT(zt_history, 32, AT(size, 0), AT(log, 8), AT(tag, 16), AT(prune, 24))
STRUCT(zt_model, 48, AT(size, 0), AT(tensors, 8), AT(tensor_count, 16), AT(attributes, 24),
       AT(origin, 32), AT(homecoming, 40), AT(source, 48))
STRUCT(zt_target, 80, AT(size, 0), AT(output, 8), AT(name, 16), AT(max_shard_size, 32),
       AT(alignment, 40), AT(folder, 48), AT(source_root, 56), AT(source_unchanged, 72))
STRUCT(zt_stream_item, 32, AT(size, 0), AT(tensor, 8), AT(part, 16), AT(piece, 24), AT(digest, 32))
STRUCT(zt_output_api, 56, AT(size, 0), AT(add_file, 8), AT(place_bytes, 16), AT(place_part, 24),
       AT(lose, 32), AT(stream, 40), AT(append, 48), AT(write_bytes, 56))
STRUCT(zt_sink, 80, AT(size, 0), AT(self, 8), AT(name, 16), AT(extensions, 24), AT(options, 32),
       AT(holds, 40), AT(shards, 44), AT(aligns, 45), AT(repository, 46),
       AT(default_attributes, 48), AT(plan, 56), AT(write, 64), AT(parse_name, 72))
STRUCT(zt_quantizer, 80, AT(size, 0), AT(self, 8), AT(tensor, 16), AT(slab, 24), AT(slab_bytes, 32),
       AT(scan, 40), AT(summarize, 48), AT(quantize, 56), AT(release, 64),
       AT(quantize_weighted, 72))
STRUCT(zt_layout, 104, AT(size, 0), AT(self, 8), AT(id, 16), AT(descriptor, 24), AT(options, 32),
       AT(check, 40), AT(check_data, 48), AT(quantize_blocks, 56), AT(dequantize_blocks, 64),
       AT(plan, 72), AT(dequantize, 80), AT(quantize_blocks_weighted, 88),
       AT(quantize_rows_weighted, 96), AT(quantize_row, 104), AT(dequantize_row, 112))
STRUCT(zt_logical_type, 56, AT(size, 0), AT(self, 8), AT(id, 16), AT(descriptor, 24), AT(check, 32),
       AT(to_f32, 40), AT(from_f32, 48))
STRUCT(zt_encoder, 56, AT(size, 0), AT(self, 8), AT(frame_length, 16), AT(max_encoded_length, 24),
       AT(encode, 32), AT(finish, 40), AT(release, 48))
STRUCT(zt_encoding, 56, AT(size, 0), AT(self, 8), AT(id, 16), AT(descriptor, 24), AT(options, 32),
       AT(begin, 40), AT(open, 48))
STRUCT(zt_object, 64, AT(size, 0), AT(self, 8), AT(length, 16), AT(etag, 24), AT(modified, 40),
       AT(read, 48), AT(release, 56), AT(stream, 64), AT(skipped_head, 72), AT(digest, 80),
       AT(access, 96))
STRUCT(zt_upload, 56, AT(size, 0), AT(self, 8), AT(part_length, 16), AT(send, 24), AT(publish, 32),
       AT(release, 40), AT(set_upper_bound, 48), AT(suspend, 56))
STRUCT(zt_store, 88, AT(size, 0), AT(self, 8), AT(scheme, 16), AT(options, 24), AT(open, 32),
       AT(list, 40), AT(put, 48), AT(remove, 56), AT(create, 64), AT(list_details, 72), AT(pin, 80),
       AT(resume, 88))
STRUCT(zt_source_info, 64, AT(size, 0), AT(path, 8), AT(format, 24), AT(tensor_count, 40),
       AT(attributes, 48), AT(attachments, 56), AT(runtime, 64))
STRUCT(zt_part_source, 32, AT(size, 0), AT(tensor, 8), AT(part, 16))
STRUCT(zt_span, 32, AT(size, 0), AT(tensor, 8), AT(first, 16), AT(count, 24))
STRUCT(zt_computation, 80, AT(size, 0), AT(self, 8), AT(tensor, 16), AT(inputs, 24),
       AT(input_count, 32), AT(slab, 40), AT(values, 48), AT(slab_bytes, 56), AT(parts, 64),
       AT(release, 72))
STRUCT(zt_source_api, 96, AT(size, 0), AT(open, 8), AT(info, 16), AT(tensor_at, 24),
       AT(find_tensor, 32), AT(find_attachment, 40), AT(describe, 48), AT(read_values, 56),
       AT(view, 64), AT(compute, 72), AT(release, 80), AT(architecture_files, 88),
       AT(importance, 96), AT(hyperparameters, 104), AT(assemble, 112))
STRUCT(zt_edit_api, 48, AT(size, 0), AT(put_tensor, 8), AT(drop_tensor, 16), AT(set_attribute, 24),
       AT(set_attachment, 32), AT(add_loss, 40), AT(set_importance, 48))
STRUCT(zt_transform, 40, AT(size, 0), AT(self, 8), AT(name, 16), AT(options, 24), AT(apply, 32),
       AT(lifts, 40))
STRUCT(zt_recipe, 40, AT(size, 0), AT(self, 8), AT(name, 16), AT(options, 24), AT(choose, 32))
STRUCT(zt_change, 48, AT(size, 0), AT(merges, 8), AT(retypes, 9), AT(float_type, 16),
       AT(recipe, 32))
STRUCT(zt_runtime, 144, AT(size, 0), AT(self, 8), AT(name, 16), AT(options, 24), AT(format, 32),
       AT(claims, 40), AT(prepare, 48), AT(finish, 56), AT(check_change, 64), AT(keep_wide, 72),
       AT(update_types, 80), AT(classify_files, 88), AT(hyperparameters, 96), AT(experts, 104),
       AT(update_keys, 112), AT(architectures, 120), AT(check_edit, 128), AT(outputs, 136),
       AT(read_importance, 144))

STRUCT(zt_host, 80, AT(size, 0), AT(abi_major, 8), AT(error, 16), AT(value, 24), AT(job, 32),
       AT(file, 40), AT(catalog, 48), AT(output, 56), AT(source, 64), AT(edit, 72))
STRUCT(zt_plugin, 112, AT(size, 0), AT(abi_major, 8), AT(name, 16), AT(version, 24),
       AT(required_features, 32), AT(providers, 40), AT(sinks, 48), AT(layouts, 56), AT(types, 64),
       AT(encodings, 72), AT(stores, 80), AT(transforms, 88), AT(recipes, 96), AT(runtimes, 104))

TEST_CASE("constants keep their values") {
  CHECK(ZT_ABI_MAJOR == 1);
  CHECK(std::string(ZT_HISTORY_INTERFACE) == "zt.history/1");
  check_pins("zt_error_kind",
             {IS(ZT_ERROR_MALFORMED, 1), IS(ZT_ERROR_UNSUPPORTED, 2), IS(ZT_ERROR_NOT_FOUND, 3),
              IS(ZT_ERROR_LIMIT_EXCEEDED, 4), IS(ZT_ERROR_INVALID_INPUT, 5), IS(ZT_ERROR_IO, 6),
              IS(ZT_ERROR_CONFLICT, 7), IS(ZT_ERROR_CANCELLED, 8), IS(ZT_ERROR_PLUGIN, 9)});
  check_pins("zt_option_type",
             {IS(ZT_OPTION_TEXT, 0), IS(ZT_OPTION_BOOL, 1), IS(ZT_OPTION_INTEGER, 2),
              IS(ZT_OPTION_SIZE, 3), IS(ZT_OPTION_FLOAT, 4), IS(ZT_OPTION_INPUT, 5)});
  check_pins("zt_outputs",
             {IS(ZT_OUTPUTS_NONE, 0), IS(ZT_OUTPUTS_FOLDERS, 1), IS(ZT_OUTPUTS_ALL, 2)});
  check_pins("zt_file_role", {IS(ZT_ROLE_UNKNOWN, 0), IS(ZT_ROLE_CONFIG, 1), IS(ZT_ROLE_LOADED, 2),
                              IS(ZT_ROLE_OWN, 3), IS(ZT_ROLE_TRAINER, 4), IS(ZT_ROLE_WEIGHTS, 5),
                              IS(ZT_ROLE_COPY, 6), IS(ZT_ROLE_UNRELATED, 7)});
  check_pins("zt_kind",
             {IS(ZT_KIND_NULL, 0), IS(ZT_KIND_BOOL, 1), IS(ZT_KIND_INTEGER, 2), IS(ZT_KIND_I8, 3),
              IS(ZT_KIND_I16, 4), IS(ZT_KIND_I32, 5), IS(ZT_KIND_I64, 6), IS(ZT_KIND_U8, 7),
              IS(ZT_KIND_U16, 8), IS(ZT_KIND_U32, 9), IS(ZT_KIND_U64, 10), IS(ZT_KIND_FLOAT, 11),
              IS(ZT_KIND_F32, 12), IS(ZT_KIND_F64, 13), IS(ZT_KIND_TEXT, 14), IS(ZT_KIND_BYTES, 15),
              IS(ZT_KIND_ARRAY, 16), IS(ZT_KIND_MAP, 17)});
  check_pins("zt_json_flags",
             {IS(ZT_JSON_TAGGED, 1), IS(ZT_JSON_INDENTED, 2), IS(ZT_JSON_ASCII, 4)});
  check_pins("zt_limit",
             {IS(ZT_LIMIT_TENSORS, 0), IS(ZT_LIMIT_KEYS, 1), IS(ZT_LIMIT_STRING_BYTES, 2),
              IS(ZT_LIMIT_ARRAY_ITEMS, 3), IS(ZT_LIMIT_METADATA_BYTES, 4), IS(ZT_LIMIT_RANK, 5),
              IS(ZT_LIMIT_DEPTH, 6), IS(ZT_LIMIT_DECODED_BYTES, 7)});
  check_pins("zt_put_condition",
             {IS(ZT_PUT_ALWAYS, 0), IS(ZT_PUT_IF_ABSENT, 1), IS(ZT_PUT_IF_VERSION, 2)});
  check_pins("zt_put_result", {IS(ZT_PUT_DONE, 0), IS(ZT_PUT_CONFLICT, 1), IS(ZT_PUT_UNKNOWN, 2)});
  check_pins("zt_dtype", {IS(ZT_DTYPE_U8, 0), IS(ZT_DTYPE_U16, 1), IS(ZT_DTYPE_U32, 2),
                          IS(ZT_DTYPE_U64, 3), IS(ZT_DTYPE_I8, 4), IS(ZT_DTYPE_I16, 5),
                          IS(ZT_DTYPE_I32, 6), IS(ZT_DTYPE_I64, 7), IS(ZT_DTYPE_F16, 8),
                          IS(ZT_DTYPE_BF16, 9), IS(ZT_DTYPE_F32, 10), IS(ZT_DTYPE_F64, 11)});
  check_pins("zt_source_kind",
             {IS(ZT_SOURCE_FILE, 0), IS(ZT_SOURCE_SHARDED, 1), IS(ZT_SOURCE_REPOSITORY, 2)});
  check_pins("zt_suspicion", {IS(ZT_SUSPICION_SIDE_FILE, 0), IS(ZT_SUSPICION_REFUSED, 1),
                              IS(ZT_SUSPICION_UNCLAIMED, 2)});
  check_pins("zt_holds", {IS(ZT_HOLDS_NUMBERS, 1), IS(ZT_HOLDS_ANY_VALUE, 2),
                          IS(ZT_HOLDS_EXACT_TYPES, 4), IS(ZT_HOLDS_KEY_ORDER, 8),
                          IS(ZT_HOLDS_TENSOR_ORDER, 16), IS(ZT_HOLDS_TENSOR_ATTRIBUTES, 32),
                          IS(ZT_HOLDS_PARTS, 64), IS(ZT_HOLDS_ATTRIBUTES, 128),
                          IS(ZT_HOLDS_ALIASED_PARTS, 256), IS(ZT_HOLDS_FILES, 512)});
}

}  // namespace
