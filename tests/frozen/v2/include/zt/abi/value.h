/* Metadata values. A zt_value is an immutable handle, cheap to copy. */
#ifndef ZT_ABI_VALUE_H
#define ZT_ABI_VALUE_H

#include "zt/abi/base.h"

typedef uint32_t zt_kind;
enum {
  ZT_KIND_NULL = 0,
  ZT_KIND_BOOL = 1,
  ZT_KIND_INTEGER = 2, /* of no stated width, as in CBOR and JSON: from -2^64 to 2^64 - 1 */
  ZT_KIND_I8 = 3,
  ZT_KIND_I16 = 4,
  ZT_KIND_I32 = 5,
  ZT_KIND_I64 = 6,
  ZT_KIND_U8 = 7,
  ZT_KIND_U16 = 8,
  ZT_KIND_U32 = 9,
  ZT_KIND_U64 = 10,
  ZT_KIND_FLOAT = 11, /* of no stated width; held as a double */
  ZT_KIND_F32 = 12,
  ZT_KIND_F64 = 13,
  ZT_KIND_TEXT = 14, /* meant as UTF-8; bytes that are not are kept as they are */
  ZT_KIND_BYTES = 15,
  ZT_KIND_ARRAY = 16,
  ZT_KIND_MAP = 17 /* ordered; keys are distinct values, nearly always text */
};

typedef struct zt_value zt_value;

/* The content of a value.
 *
 * An array whose items all have one kind from BOOL to BYTES is packed: `item_kind` says which, even
 * when it is empty, and `items` holds them side by side, at any alignment. A BOOL takes one byte,
 * an INTEGER is an int64_t and a FLOAT a double. TEXT and BYTES items are joined, and item i ends
 * `ends[i]` bytes from the start. Any other array has the item kind NULL; use `item` on it. */
typedef struct zt_value_view {
  size_t size;
  zt_kind kind;
  bool negative; /* integers: the value is `bits` - 2^64 */
  uint64_t bits; /* BOOL: 0 or 1. Integers: two's complement. F32: a float's. Else a double's */
  zt_str bytes;  /* TEXT and BYTES */
  size_t count;  /* ARRAY and MAP */
  zt_kind item_kind;
  const void* items;
  const uint64_t* ends;
} zt_value_view;

typedef uint32_t zt_json_flags;
enum {
  /* Spell what JSON cannot hold (bytes, NaN, keys that are not text) as an object with one key
   * that starts with '$', and read such objects back. Without it, writing them is an error. */
  ZT_JSON_TAGGED = 1,
  ZT_JSON_INDENTED = 2, /* writing: two spaces a level, not the most compact form */
  ZT_JSON_ASCII = 4     /* writing: escape what is not ASCII */
};

typedef struct zt_value_api {
  size_t size;
  /* Copies a scalar, a string or a packed array. */
  zt_error* (*make)(const zt_value_view* view, zt_value** out);
  /* Packs the items if it can. */
  zt_error* (*make_array)(const zt_value* const* items, size_t count, zt_value** out);
  /* A repeated key is Malformed. */
  zt_error* (*make_map)(const zt_value* const* keys, const zt_value* const* items, size_t count,
                        zt_value** out);
  /* The pointers in `view` live as long as `value`. Here and below, NULL stands for null. */
  void (*view)(const zt_value* value, zt_value_view* view);
  /* An array's or a map's item, or a map's key, by position. NULL past the end. */
  zt_value* (*item)(const zt_value* value, size_t index);
  zt_value* (*key)(const zt_value* value, size_t index);
  /* A map's item under a text key, in constant time. NULL if there is none. */
  zt_value* (*find)(const zt_value* value, zt_str key);
  /* Whether both have the same kinds, bits and order throughout. */
  bool (*equal)(const zt_value* a, const zt_value* b);
  /* Gives a TEXT value. To parse JSON, see zt_job_api. */
  zt_error* (*to_json)(const zt_value* value, zt_json_flags flags, zt_value** out);
  zt_value* (*copy)(const zt_value* value);
  void (*release)(zt_value* value);
} zt_value_api;

#endif
