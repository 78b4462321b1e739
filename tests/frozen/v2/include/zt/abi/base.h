/* The plugin interface: conventions, strings, errors and options. C11, no dependency.
 *
 * These rules hold in every header of this folder unless a slot says otherwise.
 *
 * Growth     A struct starts with its `size` and only grows at its end. Whoever declares one zeroes
 *            it and sets `size` to its own sizeof, also when the other side is to fill it. The
 *            other side treats fields past that size as zero, and ignores fields that it lacks.
 * Lists      A list in a descriptor is an array of pointers that ends with NULL; NULL is empty.
 * Ownership  An argument is borrowed for the call. A handle that a call gives out belongs to the
 *            receiver, who passes it to the matching `release`. Descriptors are never freed.
 * Errors     A slot that returns `zt_error*` returns NULL on success. An error belongs to its
 *            receiver, who returns it in turn or releases it. No exception crosses, either way.
 * Threads    Any thread may call any slot, and several may at once. A plugin starts no thread of
 *            its own: it uses `parallel_for`.
 * Bytes      Tensor elements are little-endian and row-major.
 */
#ifndef ZT_ABI_BASE_H
#define ZT_ABI_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that need not end with NUL and may contain it. Absent is {NULL, 0}. */
typedef struct zt_str {
  const char* data;
  size_t size;
} zt_str;

typedef uint32_t zt_error_kind;
enum {
  ZT_ERROR_MALFORMED = 1,      /* the input breaks its format's rules */
  ZT_ERROR_UNSUPPORTED = 2,    /* valid, but beyond what this code can do */
  ZT_ERROR_NOT_FOUND = 3,      /* a file, tensor or profile is missing */
  ZT_ERROR_LIMIT_EXCEEDED = 4, /* made by zt_job_api.check_limit, which names the limit */
  ZT_ERROR_INVALID_INPUT = 5,  /* the request is wrong for these files */
  ZT_ERROR_IO = 6,
  ZT_ERROR_CONFLICT = 7, /* another writer came first */
  ZT_ERROR_CANCELLED = 8,
  ZT_ERROR_PLUGIN = 9 /* a fault in a plugin */
};

typedef struct zt_error zt_error;

typedef struct zt_error_info {
  size_t size;
  zt_error_kind kind;
  zt_str cause;  /* what is wrong and what to do about it; one sentence or two, no full stop */
  zt_str rule;   /* optional: the name of the rule that was broken */
  zt_str path;   /* optional: the host fills in the input or output that it was working on */
  zt_str tensor; /* optional: the host fills it in for a call that is about one tensor */
  bool has_offset;
  uint64_t offset; /* in the file at `path` */
  /* Optional: the option that would lift the refusal, and its value. Each front end spells it in
   * its own way, so name no flag in `cause`. It is a flag's name with '_' ("exclude",
   * "allow_loss"), or "input_options" or "output_options" with the value "NAME=VALUE". */
  zt_str option;
  zt_str value;
} zt_error_info;

typedef struct zt_error_api {
  size_t size;
  /* Copies `info`. Never returns NULL. */
  zt_error* (*make)(const zt_error_info* info);
  /* The strings in `info` live as long as `error`. */
  void (*view)(const zt_error* error, zt_error_info* info);
  void (*release)(zt_error* error);
} zt_error_api;

typedef uint32_t zt_option_type;
enum {
  ZT_OPTION_TEXT = 0,
  ZT_OPTION_BOOL = 1,    /* true or false */
  ZT_OPTION_INTEGER = 2, /* decimal, with an optional sign */
  ZT_OPTION_SIZE = 3,    /* bytes: 40M counts in thousands, 40MiB in 1024s */
  ZT_OPTION_FLOAT = 4,
  ZT_OPTION_INPUT = 5 /* a checkpoint's path or URL, for zt_source_api.open */
};

/* An option that a user may set. The host parses and checks it, and prints its help. */
typedef struct zt_option {
  size_t size;
  const char* name;
  zt_option_type type;
  const char* default_value; /* spelled as a user would; NULL leaves the option absent */
  const char* help;
  const char* const* choices; /* for text: the only values allowed; NULL allows any */
  bool repeats;               /* it may be given many times, and its value is the array of all */
  /* For a number or a size: the least and the greatest value allowed, spelled as a user would. NULL
   * is no bound. A host of release 1.0 ignores them. */
  const char* minimum;
  const char* maximum;
} zt_option;

#endif
