/* Whole models and their tensors, as transforms, recipes and runtimes read and edit them.
 *
 * Nothing is read until the result is: a new tensor is a view of others, or is computed from them
 * by range. Elements are counted in row-major order over the whole tensor. */
#ifndef ZT_ABI_SOURCE_H
#define ZT_ABI_SOURCE_H

#include "zt/abi/job.h"
#include "zt/abi/tensor.h"

/* A validated model. It never changes, and lives as long as the job. */
typedef struct zt_source zt_source;

/* One tensor with its bytes. It never changes, and may be kept for as long as the job lives. */
typedef struct zt_tensor_handle zt_tensor_handle;

/* All of it lives as long as the source. */
typedef struct zt_source_info {
  size_t size;
  zt_str path; /* for messages */
  zt_str format;
  size_t tensor_count;
  const zt_value* attributes;  /* a map with text keys */
  const zt_value* attachments; /* their names, as an array */
  zt_str runtime;              /* Not in release 1.0. The one that it was prepared for, or absent */
} zt_source_info;

/* `count` elements of a tensor, from `first`. */
typedef struct zt_span {
  size_t size;
  const zt_tensor_handle* tensor;
  uint64_t first;
  uint64_t count;
} zt_span;

/* One part of a tensor, by its name. */
typedef struct zt_part_source {
  size_t size;
  const zt_tensor_handle* tensor;
  zt_str part;
} zt_part_source;

/* A tensor whose bytes a plugin computes, on the host's threads. Set `values` or `parts`. */
typedef struct zt_computation {
  size_t size;
  void* self;
  /* Its name, shape, layout and attributes, and its parts with their types and lengths. */
  const zt_tensor* tensor;
  /* All that it reads. The host checks their digests, fetches them ahead, and never replaces their
   * files. Put first the one that is read in step with the result. */
  const zt_span* const* inputs;
  size_t input_count;
  /* The elements that are computed together, such as a row. The last slab may be short, and then
   * fills the rest of each part. */
  uint64_t slab;

  /* Each is pure, and gets whole slabs from element `first`. */

  /* For a dense tensor of floats. The host rounds to its type, under the loss "range". */
  zt_error* (*values)(void* self, uint64_t first, size_t count, float* values);
  /* For any tensor: each slab fills the next `slab_bytes[p]` bytes of part p, in one call for all
   * parts. */
  const uint64_t* slab_bytes;
  zt_error* (*parts)(void* self, uint64_t first, size_t count, void* const* parts);

  /* Optional. Called once, after the last read, and also if zt_source_api.compute fails. */
  void (*release)(void* self);
} zt_computation;

typedef struct zt_source_api {
  size_t size;
  /* Opens, in any format and store, a path that the user gave to an option of the type
   * ZT_OPTION_INPUT. For one thread at a time. */
  zt_error* (*open)(const zt_job* job, zt_str path, const zt_source** out);
  void (*info)(const zt_source* source, zt_source_info* info);
  /* By position in the file's own order, or by name. NULL if there is none. */
  zt_tensor_handle* (*tensor_at)(const zt_source* source, size_t index);
  zt_tensor_handle* (*find_tensor)(const zt_source* source, zt_str name);
  /* NULL if there is none. */
  zt_file* (*find_attachment)(const zt_source* source, zt_str name);

  /* It lives as long as the handle, and so do the readers of its parts. */
  const zt_tensor* (*describe)(const zt_tensor_handle* tensor);
  /* Any range of the numbers that a tensor stands for, in any layout and type that has them. */
  zt_error* (*read_values)(const zt_tensor_handle* tensor, uint64_t first, size_t count,
                           float* values);
  /* A tensor that is the spans, one after another, under a name and a shape of its own. That
   * renames, reshapes, slices, concatenates, stacks and reorders rows, with no arithmetic. The
   * spans have one layout and type; in a quantized one each is whole blocks or rows, else
   * UNSUPPORTED. */
  zt_error* (*view)(zt_str name, const uint64_t* shape, size_t rank, const zt_span* const* spans,
                    size_t count, zt_tensor_handle** out);
  zt_error* (*compute)(const zt_job* job, const zt_computation* computation,
                       zt_tensor_handle** out);
  void (*release)(zt_tensor_handle* tensor);

  /* The files NAME.architecture among the plugins, as a map from path to text, in the order of
   * their priority. The host does not parse them. */
  zt_value* (*architecture_files)(const zt_job* job);

  /* The weights that zt_edit_api.set_importance gave a tensor, or NULL. */
  zt_tensor_handle* (*importance)(const zt_tensor_handle* tensor);
  /* The map of what the runtimes say in zt_runtime.hyperparameters, which must not call this. */
  zt_error* (*hyperparameters)(const zt_source* source, zt_value** out);

  /* A tensor as described, whose part i is the very bytes of `sources[i]`: a part of any tensor, of
   * the same length. That joins tensors into one layout, or takes one apart, with no copy. */
  zt_error* (*assemble)(const zt_job* job, const zt_tensor* tensor,
                        const zt_part_source* const* sources, zt_tensor_handle** out);
} zt_source_api;

/* The model that a step gives, which starts as a copy of its input. Valid during the call that got
 * it, on one thread at a time. */
typedef struct zt_edit zt_edit;

typedef struct zt_edit_api {
  size_t size;
  /* In the place of the tensor of its name, or else at the end. */
  zt_error* (*put_tensor)(zt_edit* edit, const zt_tensor_handle* tensor);
  /* NOT_FOUND if there is none. */
  zt_error* (*drop_tensor)(zt_edit* edit, zt_str name);
  /* NULL drops the attribute, or the attachment. `bytes` is TEXT or BYTES. */
  zt_error* (*set_attribute)(zt_edit* edit, zt_str key, const zt_value* value);
  zt_error* (*set_attachment)(zt_edit* edit, zt_str name, const zt_value* bytes);
  /* As zt_catalog_api.add_loss. Without `needs_consent` the loss is only reported. */
  zt_error* (*add_loss)(zt_edit* edit, zt_str kind, zt_str what, bool needs_consent);
  /* For zt_runtime.read_importance. The values of `weights` say how much an error matters in each
   * column of the tensor `name`, and are finite and not negative. Several runs of them, as for
   * stacked experts, each serve an equal share of the rows. NOT_FOUND if there is no tensor. */
  zt_error* (*set_importance)(zt_edit* edit, zt_str name, const zt_tensor_handle* weights);
} zt_edit_api;

#endif
