/* A job is the host's side of one use of a plugin's code: the user's options and limits,
 * the threads, and the vocabulary. It lives until the call that got it has returned and every
 * reader, object, upload and computed tensor made in that call has been released. */
#ifndef ZT_ABI_JOB_H
#define ZT_ABI_JOB_H

#include "zt/abi/value.h"

typedef struct zt_job zt_job;

typedef uint32_t zt_limit;
enum {
  ZT_LIMIT_TENSORS = 0,
  ZT_LIMIT_KEYS = 1,           /* in one map of metadata */
  ZT_LIMIT_STRING_BYTES = 2,   /* in one string */
  ZT_LIMIT_ARRAY_ITEMS = 3,    /* in one array */
  ZT_LIMIT_METADATA_BYTES = 4, /* in one header, index or manifest, once decompressed */
  ZT_LIMIT_RANK = 5,
  ZT_LIMIT_DEPTH = 6,        /* of nested values */
  ZT_LIMIT_DECODED_BYTES = 7 /* of tensor data that must be in memory at once, such as a chunk */
};

typedef struct zt_job_api {
  size_t size;
  /* A map of the declared options that the user set or that have a default, with their types.
   * Borrowed from the job. */
  const zt_value* (*options)(const zt_job* job);

  uint64_t (*limit)(const zt_job* job, zt_limit limit);
  /* Fails if `amount` is past the limit. Call it before you allocate or loop on a count from a
   * file. `what` names the thing counted: "the key 'general.name'". */
  zt_error* (*check_limit)(const zt_job* job, zt_limit limit, uint64_t amount, zt_str what);

  /* Tells the user something that does not stop the work. */
  void (*warn)(const zt_job* job, zt_str message);
  /* Fails with CANCELLED once the user has asked to stop. Every read does this too. */
  zt_error* (*check_cancelled)(const zt_job* job);

  /* Calls `body` for each index below `count`, on the job's threads, and returns when all calls
   * have. After an error no further call starts. Inside another parallel call it runs in turn. */
  zt_error* (*parallel_for)(const zt_job* job, size_t count,
                            zt_error* (*body)(void* self, size_t index), void* self);

  /* Parses JSON within the job's limits. Order and 64-bit integers are kept. A byte order mark
   * and Python's NaN and Infinity are accepted. A key that is repeated with another value is
   * Malformed. */
  zt_error* (*parse_json)(const zt_job* job, zt_str text, zt_json_flags flags, zt_value** out);

  /* Describes a layout or a logical type as a map, or gives NULL if the vocabulary lacks it:
   *   id, kind ("layout", "type" or "encoding"), aliases {FORMAT: NAME}
   *   a logical type: dtype, bits (per element)
   *   a block layout: block_elements, parts [{name, dtype, type, block_bytes}], and attributes:
   *                   the map of those that have one possible value */
  zt_value* (*describe_profile)(const zt_job* job, zt_str id);
  /* The same for the profile that `format` calls `alias`: ("gguf", "12") is gguf.q4_k/1. */
  zt_value* (*find_profile)(const zt_job* job, zt_str format, zt_str alias);

  /* Not in release 1.0. The parts that a layout's descriptor gives to a tensor of that shape, as
   * the array [{name, dtype, type, length}], each with its first dtype. `attributes` is a map or
   * NULL; the layout's fixed ones need not be in it. MALFORMED if the shape does not fit the
   * layout, and UNSUPPORTED if the descriptor leaves a part open. */
  zt_error* (*describe_parts)(const zt_job* job, zt_str layout, const uint64_t* shape, size_t rank,
                              const zt_value* attributes, zt_value** out);

  /* Not in release 1.0. Fails unless the user trusts `url`, a place that a checkpoint names. */
  zt_error* (*check_url)(const zt_job* job, zt_str url);
} zt_job_api;

#endif
