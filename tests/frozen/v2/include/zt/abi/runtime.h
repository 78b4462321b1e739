/* A runtime is a program that runs models. A format says where bytes lie; a runtime says what they
 * mean: which names, types, keys and side files it needs. Every slot is optional. */
#ifndef ZT_ABI_RUNTIME_H
#define ZT_ABI_RUNTIME_H

#include "zt/abi/transform.h"

/* What a file in a model's folder is for. */
typedef uint32_t zt_file_role;
enum {
  ZT_ROLE_UNKNOWN = 0,
  ZT_ROLE_CONFIG = 1,   /* it says what the model is, so a folder has one */
  ZT_ROLE_LOADED = 2,   /* read with the weights; or a subfolder of such files */
  ZT_ROLE_OWN = 3,      /* the model's too: its code, card, pictures, licence and results */
  ZT_ROLE_TRAINER = 4,  /* a trainer's state */
  ZT_ROLE_WEIGHTS = 5,  /* of another model, or of a further part of this one */
  ZT_ROLE_COPY = 6,     /* the same weights again, or an export of them */
  ZT_ROLE_UNRELATED = 7 /* a log, a cache or the like */
};

/* What is being done to a model. */
typedef struct zt_change {
  size_t size;
  bool merges;       /* it was put together from several inputs */
  bool retypes;      /* tensors are dequantized, cast or quantized */
  zt_str float_type; /* of the last cast or dequantization that met a tensor, or absent */
  zt_str recipe;     /* the one that was applied, or absent */
} zt_change;

/* The outputs of its format that are for a runtime when the user names none. */
typedef uint32_t zt_outputs;
enum { ZT_OUTPUTS_NONE = 0, ZT_OUTPUTS_FOLDERS = 1, ZT_OUTPUTS_ALL = 2 };

typedef struct zt_runtime {
  size_t size;
  void* self;
  const char* name;                /* as in --for NAME */
  const zt_option* const* options; /* set with --for NAME,KEY=VALUE */
  const char* format;              /* the one that it usually reads */

  /* These are for the runtime that the output is for. `prepare` makes a model that it does not
   * claim into its own, before names and types change; `finish` follows those changes. */
  zt_error* (*claims)(void* self, const zt_job* job, const zt_source* source, bool* claimed);
  zt_step prepare;
  zt_step finish;

  /* The rest are asked of every runtime, about any model: leave alone what is not yours. */

  /* Refuses a change that would give a wrong model. `source` is whole, before any is left out. */
  zt_error* (*check_change)(void* self, const zt_job* job, const zt_source* source,
                            const zt_change* change);
  /* Gives the names of the tensors that a cast must leave as they are, as an array. */
  zt_error* (*keep_wide)(void* self, const zt_job* job, const zt_source* source, zt_value** out);
  /* Brings keys and side files in line with new types. The two have the same tensors, in order. */
  zt_error* (*update_types)(void* self, const zt_job* job, const zt_source* before,
                            const zt_source* after, const zt_change* change, zt_edit* edit);

  /* Sets the roles that it knows, of those that are still unknown. `names` is an array of relative
   * paths in `folder`, where a subfolder's ends in '/'. `root` names the model's first file. */
  zt_error* (*classify_files)(void* self, const zt_job* job, const zt_folder* folder, zt_str root,
                              const zt_value* names, zt_file_role* roles);

  /* Gives a map with those that the model states, under the names of docs/command.md. */
  zt_error* (*hyperparameters)(void* self, const zt_job* job, const zt_source* source,
                               zt_value** out);
  /* Gives the array [{layer, block, experts, router, tensors}] of the layers that have experts.
   * Each tensor is {name, role, expert}, or {name, role, before, after} for a stack, whose slice N
   * is named BEFORE.NAFTER. The role of a weight is "gate", "up", "down" or "gate_up"; others have
   * none. */
  zt_error* (*experts)(void* self, const zt_job* job, const zt_source* source, zt_value** out);
  /* Moves into side files the attributes that the user set and that belong there. */
  zt_error* (*update_keys)(void* self, const zt_job* job, const zt_source* before,
                           const zt_source* after, zt_edit* edit);
  /* Gives the array [{name, model_types, architecture, path}] of the families that it converts;
   * or [{path, error}] for a file that keeps it from converting any. */
  zt_error* (*architectures)(void* self, const zt_job* job, zt_value** out);

  /* The last call to the runtime that the output is for. Refuses what the edits since `prepare`
   * have made of a model, if the runtime would not load it. */
  zt_error* (*check_edit)(void* self, const zt_job* job, const zt_source* before,
                          const zt_source* after);
  zt_outputs outputs;

  /* Asked of every runtime just before quantizing, if the user named a file of importance weights.
   * If that file, `matrix`, is of a kind that you know, refuse it or hand out its weights with
   * zt_edit_api.set_importance. They reach every quantizer that takes weights. */
  zt_error* (*read_importance)(void* self, const zt_job* job, const zt_source* source,
                               const zt_source* matrix, zt_edit* edit);
} zt_runtime;

#endif
