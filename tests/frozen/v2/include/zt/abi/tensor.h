/* Tensors and their parts, as they cross the interface in both directions. */
#ifndef ZT_ABI_TENSOR_H
#define ZT_ABI_TENSOR_H

#include "zt/abi/file.h"

/* The twelve storage types of zTensor. */
typedef uint32_t zt_dtype;
enum {
  ZT_DTYPE_U8 = 0,
  ZT_DTYPE_U16 = 1,
  ZT_DTYPE_U32 = 2,
  ZT_DTYPE_U64 = 3,
  ZT_DTYPE_I8 = 4,
  ZT_DTYPE_I16 = 5,
  ZT_DTYPE_I32 = 6,
  ZT_DTYPE_I64 = 7,
  ZT_DTYPE_F16 = 8,
  ZT_DTYPE_BF16 = 9,
  ZT_DTYPE_F32 = 10,
  ZT_DTYPE_F64 = 11
};

/* Serves bytes by range: chunked, strided, decoded or computed ones. */
typedef struct zt_reader {
  size_t size;
  void* self;
  /* Fills the whole buffer. The range is within bounds, not empty, and of any alignment. */
  zt_error* (*read)(void* self, uint64_t offset, void* buffer, size_t length);
  /* Optional. Called once, after the last read. */
  void (*release)(void* self);
  /* Reading is cheapest in whole spans of this many bytes, counted from the start; 0 if any range
   * is as good. The host reads whole spans where it can. */
  uint64_t granule;
  /* Reading is cheap only where the last read ended. Calls then never overlap, and the host reads
   * in order, but any offset must still work. */
  bool sequential;
} zt_reader;

/* One run of bytes of a tensor.
 *
 * A provider sets `file` for a located part, `reader` for a served one, or both where the reader
 * gives the file's very bytes and checks them; only mapping then goes around it. It passes a
 * reader's ownership to the host, even when the call fails, and keeps its own handle of a file.
 * The host always sets `reader`, which gives decoded bytes, and also `file` where they are located.
 * Both are borrowed. */
typedef struct zt_part {
  size_t size;
  zt_str name;
  zt_dtype dtype;
  zt_str type;     /* a logical type's id, or absent */
  uint64_t length; /* in bytes, once decoded */
  zt_str digest;   /* "xxh3:HEX" or "sha256:HEX" of the decoded bytes, or absent */

  const zt_file* file;
  uint64_t offset;
  zt_str encoding;        /* of the bytes in `file`; absent if they are raw */
  uint64_t stored_length; /* of the bytes in `file`, where there is an encoding */

  const zt_reader* reader;
} zt_part;

typedef struct zt_tensor {
  size_t size;
  zt_str name;
  const uint64_t* shape; /* outermost dimension first */
  size_t rank;
  zt_str layout;              /* a layout's id. "dense" has the one part "data" */
  const zt_value* attributes; /* a map, or NULL */
  const zt_part* const* parts;
  size_t part_count;

  zt_str native_type;   /* what the format calls the type, such as "Q4_K" */
  bool native_reversed; /* the format writes dimensions innermost first */
  /* Why the bytes cannot be had. Such a tensor is listed, needs no parts, is not checked against
   * its layout, and stops only the work that would read it. Never set for a sink. */
  zt_str unreadable;
  /* What the format's sink needs to put this tensor back as it was, or NULL. It follows a rename
   * and goes with a dropped tensor. See zt_checkpoint.origin. */
  const zt_value* origin;
} zt_tensor;

#endif
