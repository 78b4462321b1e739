/* Profiles: layouts, logical types and encodings.
 *
 * A profile has a `descriptor`, in the Protobuf text format of vocab-registry/profile.proto, and
 * code for what a descriptor cannot say. To add code to a profile that is described elsewhere, give
 * its `id` and no descriptor. Every callback is optional. The host has checked the descriptor's
 * rules before it calls one, and names the file, tensor and rule in its errors.
 *
 * Elements are counted in row-major order over the whole tensor. Buffers of float are aligned for
 * it; others have any alignment. */
#ifndef ZT_ABI_PROFILE_H
#define ZT_ABI_PROFILE_H

#include "zt/abi/tensor.h"

/* Quantizes one tensor. It lives until `release`. */
typedef struct zt_quantizer {
  size_t size;
  void* self;
  /* The result's attributes, and its parts with their types and lengths. The rest is ignored. */
  const zt_tensor* tensor;
  /* The elements that are quantized together: a block, a row or several rows. Each slab fills the
   * next `slab_bytes[p]` bytes of part p. A part with 0 there belongs to the whole tensor, and
   * `summarize` fills it. After release 1.0 the last slab may be short, and then fills the rest of
   * each part. */
  uint64_t slab;
  const uint64_t* slab_bytes;
  /* Optional: sees every slab once, in order, on one thread, before the calls below. */
  zt_error* (*scan)(void* self, const float* values, size_t count);
  zt_error* (*summarize)(void* self, size_t part, void* out);
  /* Pure. Takes whole slabs of finite values from element `first`, and fills all parts. */
  zt_error* (*quantize)(void* self, uint64_t first, const float* values, size_t count,
                        void* const* parts);
  void (*release)(void* self);
  /* Optional: the same, where each value comes with a weight that says how much its error matters.
   * With this and no `quantize`, a tensor that has no such weights is refused. */
  zt_error* (*quantize_weighted)(void* self, uint64_t first, const float* values,
                                 const float* importance, size_t count, void* const* parts);
} zt_quantizer;

typedef struct zt_layout {
  size_t size;
  void* self;
  const char* id;
  const char* descriptor;
  const zt_option* const* options; /* set with --quantize ID,NAME=VALUE */

  /* Metadata rules, on open and on write. The parts cannot be read. */
  zt_error* (*check)(void* self, const zt_tensor* tensor);
  /* Data rules, on verify and on write. */
  zt_error* (*check_data)(void* self, const zt_tensor* tensor);

  /* For a layout whose descriptor gives its blocks, these two are enough. Both are pure. `parts`
   * follows the descriptor's order, and the values to quantize are finite. */
  zt_error* (*quantize_blocks)(void* self, const float* values, size_t blocks, void* const* parts);
  zt_error* (*dequantize_blocks)(void* self, const void* const* parts, size_t blocks,
                                 float* values);

  /* For any other layout. `tensor` has only its name and shape. UNSUPPORTED declines it. */
  zt_error* (*plan)(void* self, const zt_tensor* tensor, const zt_value* options,
                    const zt_quantizer** out);
  /* Gives any range of elements, reading what it needs from the parts. */
  zt_error* (*dequantize)(void* self, const zt_tensor* tensor, uint64_t first, size_t count,
                          float* values);

  /* As `quantize_blocks`, where each value comes with a weight that says how much its error
   * matters. With this and no `quantize_blocks`, a tensor that has no such weights is refused. */
  zt_error* (*quantize_blocks_weighted)(void* self, const float* values, const float* importance,
                                        size_t blocks, void* const* parts);
  /* In place of that, where a block depends on the rest of its row: takes whole rows. */
  zt_error* (*quantize_rows_weighted)(void* self, const float* values, const float* importance,
                                      size_t rows, size_t row_elements, void* const* parts);

  /* Not in release 1.0. As the two for blocks, for a layout whose descriptor gives each row bytes
   * of its own in every part. Each call has one row, and `parts` points at that row's bytes. */
  zt_error* (*quantize_row)(void* self, const float* values, size_t columns, void* const* parts);
  zt_error* (*dequantize_row)(void* self, const void* const* parts, size_t columns, float* values);
} zt_layout;

/* Every call starts on an element that starts on a byte. */
typedef struct zt_logical_type {
  size_t size;
  void* self;
  const char* id;
  const char* descriptor;
  /* Value rules, on verify and on write. */
  zt_error* (*check)(void* self, const void* elements, size_t count);
  zt_error* (*to_f32)(void* self, const void* elements, size_t count, float* values);
  zt_error* (*from_f32)(void* self, const float* values, size_t count, void* elements);
} zt_logical_type;

/* Encodes one part as its frames, then a trailer. It lives until `release`. */
typedef struct zt_encoder {
  size_t size;
  void* self;
  /* The decoded bytes in each frame but the last. An empty part has no frame. With 0 the part is
   * one stream: the host gives `encode` pieces of at most 1 MiB, in order, one at a time. */
  uint64_t frame_length;
  /* The most that one call of `encode` writes. */
  uint64_t max_encoded_length;
  zt_error* (*encode)(void* self, uint64_t frame, zt_str bytes, void* out, size_t* written);
  /* Optional: gives the trailer as a BYTES value, from what each call of `encode` wrote. */
  zt_error* (*finish)(void* self, const uint64_t* encoded_lengths, size_t count, zt_value** out);
  void (*release)(void* self);
} zt_encoder;

/* Lossless. The stored bytes describe themselves, and may be hostile. */
typedef struct zt_encoding {
  size_t size;
  void* self;
  const char* id;
  const char* descriptor;
  const zt_option* const* options; /* set with --encode ID,NAME=VALUE */
  /* `part` has its types and its length. */
  zt_error* (*begin)(void* self, const zt_part* part, const zt_value* options,
                     const zt_encoder** out);
  /* Gives a reader of exactly `length` decoded bytes, which lives until its `release`. `stored`
   * outlives it. */
  zt_error* (*open)(void* self, const zt_reader* stored, uint64_t stored_length, uint64_t length,
                    const zt_reader** out);
} zt_encoding;

#endif
