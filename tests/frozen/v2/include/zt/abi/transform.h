/* Transforms and recipes: the plugins that edit a model on its way. */
#ifndef ZT_ABI_TRANSFORM_H
#define ZT_ABI_TRANSFORM_H

#include "zt/abi/source.h"

/* Describes the result in `edit`. It refuses now what it can, and leaves the arithmetic to views
 * and computed tensors, since a listing or a dry run calls it too. */
typedef zt_error* (*zt_step)(void* self, const zt_job* job, const zt_source* source, zt_edit* edit);

typedef struct zt_transform {
  size_t size;
  void* self;
  const char* name;                /* as in --apply NAME */
  const zt_option* const* options; /* set with --apply NAME,KEY=VALUE */
  zt_step apply;
  /* It joins weights with the tensors that hold their scales, and leaves any other model alone. The
   * host then also applies it unasked, before a transform or a change of runtime or type. */
  bool lifts;
} zt_transform;

/* Sees the whole model, and picks each tensor's layout. The host does the quantizing. */
typedef struct zt_recipe {
  size_t size;
  void* self;
  const char* name;                /* in lower case, as in --quantize NAME */
  const zt_option* const* options; /* set with --quantize NAME,KEY=VALUE */
  /* Gives an array with an item for each tensor, by position: null to leave it as it is, or a map
   * of these:
   * - profile: a layout's id, or a float type
   * - options, optional: the layout's, as a map of text
   * - importance, optional: a packed F32 array of weights as for zt_edit_api.set_importance, in the
   *   place of those that the tensor has
   * - needs_importance, optional: true refuses the tensor if it has no weights
   *
   * Or gives NULL, if for this model the name means the layout of that name. */
  zt_error* (*choose)(void* self, const zt_job* job, const zt_source* source, zt_value** out);
} zt_recipe;

#endif
