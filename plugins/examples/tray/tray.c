/* A container format, read and written, in plain C.
 *
 *   file    "TRAY0001" | index length | index | the tensors' bytes, each on a multiple of 64
 *   index   key count | (key, value)... | tensor count | tensor...
 *   tensor  name | logical type | dtype | rank | dimension... | offset in the file | length
 *
 * A number is a little-endian u64. A string is its length, then its bytes.
 *
 * The plugin handles only the index. The host checks each tensor's bounds, overlap and size, moves
 * the bytes on all threads, publishes the file whole, and carries the metadata that is not text. */
#include <stdlib.h>
#include <string.h>
#include <zt/abi/plugin.h>

#define MAGIC "TRAY0001"
#define STR(literal) ((zt_str){literal, sizeof(literal) - 1})
/* Returns an error to the host, which then owns it. */
#define TRY(call)              \
  do {                         \
    zt_error* error_ = (call); \
    if (error_)                \
      return error_;           \
  } while (0)

enum { MAGIC_LENGTH = 8, HEADER_LENGTH = 16, ALIGNMENT = 64, MOST_DIMENSIONS = 8 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

static const zt_host* _Atomic host;

/* The host adds the file's name to the message. */
static zt_error* require(bool holds, zt_error_kind kind, const char* cause, zt_str tensor) {
  const zt_error_info info = {
      .size = sizeof info, .kind = kind, .cause = {cause, strlen(cause)}, .tensor = tensor};
  return holds ? NULL : host->error->make(&info);
}

static zt_error* expect(bool holds, const char* cause) {
  return require(holds, ZT_ERROR_MALFORMED, cause, STR(""));
}

static zt_error* allocated(const void* memory) {
  return require(memory != NULL, ZT_ERROR_LIMIT_EXCEEDED, "out of memory", STR(""));
}

/* Reading. Each `take` moves `rest` past what it took. */

static zt_error* take(zt_str* rest, uint64_t length, zt_str* bytes) {
  TRY(expect(length <= rest->size, "the index ends in the middle of an entry"));
  *bytes = (zt_str){rest->data, length};
  *rest = (zt_str){rest->data + length, rest->size - length};
  return NULL;
}

static zt_error* take_number(zt_str* rest, uint64_t* number) {
  zt_str bytes = {0};
  TRY(take(rest, sizeof *number, &bytes));
  memcpy(number, bytes.data, bytes.size);
  return NULL;
}

static zt_error* take_string(zt_str* rest, zt_str* string) {
  uint64_t length = 0;
  TRY(take_number(rest, &length));
  return take(rest, length, string);
}

static zt_error* take_text(zt_str* rest, const zt_value** value) {
  zt_value_view view = {.size = sizeof view, .kind = ZT_KIND_TEXT};
  TRY(take_string(rest, &view.bytes));
  return host->value->make(&view, (zt_value**)value);
}

/* `texts` has room for `count` keys and then `count` values. */
static zt_error* take_map(zt_str* rest, const zt_value** texts, size_t count, zt_value** map) {
  for (size_t i = 0; i < count; ++i) {
    TRY(take_text(rest, &texts[i]));
    TRY(take_text(rest, &texts[count + i]));
  }
  return host->value->make_map(texts, texts + count, count, map);
}

static zt_error* take_attributes(const zt_job* job, zt_str* rest, zt_catalog* catalog) {
  uint64_t count = 0;
  TRY(take_number(rest, &count));
  TRY(expect(count <= rest->size, "the index is too short for its count of keys"));
  TRY(host->job->check_limit(job, ZT_LIMIT_KEYS, count, STR("the index")));
  const zt_value** texts = (const zt_value**)calloc((2 * count) + 1, sizeof(void*));
  TRY(allocated((const void*)texts));

  zt_value* map = NULL;
  zt_error* error = take_map(rest, texts, count, &map);
  if (!error) {
    const zt_checkpoint checkpoint = {.size = sizeof checkpoint, .attributes = map};
    error = host->catalog->describe(catalog, &checkpoint);
    host->value->release(map);
  }
  for (size_t i = 0; i < 2 * count; ++i) {
    host->value->release((zt_value*)texts[i]);
  }
  free((void*)texts);
  return error;
}

static zt_error* take_tensor(zt_str* rest, const zt_file* file, zt_catalog* catalog) {
  uint64_t shape[MOST_DIMENSIONS];
  uint64_t dtype = 0;
  uint64_t rank = 0;
  zt_part part = {.size = sizeof part, .name = STR("data"), .file = file};
  const zt_part* parts[] = {&part};
  zt_tensor tensor = {.size = sizeof tensor, .shape = shape, .parts = parts, .part_count = 1};
  tensor.layout = STR("dense");

  TRY(take_string(rest, &tensor.name));
  TRY(take_string(rest, &part.type));
  TRY(take_number(rest, &dtype));
  TRY(take_number(rest, &rank));
  TRY(require(dtype <= ZT_DTYPE_F64 && rank <= MOST_DIMENSIONS, ZT_ERROR_MALFORMED,
              "its dtype or its rank is out of range", tensor.name));
  part.dtype = (zt_dtype)dtype;
  tensor.rank = rank;
  for (size_t i = 0; i < rank; ++i) {
    TRY(take_number(rest, &shape[i]));
  }
  TRY(take_number(rest, &part.offset));
  TRY(take_number(rest, &part.length));
  return host->catalog->add_tensor(catalog, &tensor);
}

static zt_error* take_index(const zt_job* job, zt_str rest, const zt_file* file,
                            zt_catalog* catalog) {
  uint64_t count = 0;
  TRY(take_attributes(job, &rest, catalog));
  TRY(take_number(&rest, &count));
  TRY(host->job->check_limit(job, ZT_LIMIT_TENSORS, count, STR("the index")));
  for (uint64_t i = 0; i < count; ++i) {
    TRY(take_tensor(&rest, file, catalog));
  }
  return NULL;
}

static zt_error* open_tray(void* self, const zt_job* job, const zt_input* input,
                           zt_catalog* catalog) {
  (void)self;
  TRY(require(input->file, ZT_ERROR_NOT_FOUND, "the folder has no .tray file", STR("")));
  char header[HEADER_LENGTH];
  TRY(host->file->read(input->file, 0, header, sizeof header));
  TRY(expect(memcmp(header, MAGIC, MAGIC_LENGTH) == 0, "it does not start with " MAGIC));

  uint64_t length = 0;
  TRY(take_number(&(zt_str){header + MAGIC_LENGTH, sizeof length}, &length));
  TRY(host->job->check_limit(job, ZT_LIMIT_METADATA_BYTES, length, STR("the index")));
  zt_file_info info = {.size = sizeof info};
  host->file->info(input->file, &info);
  TRY(expect(length <= info.length, "the index is longer than the file"));

  char* index = malloc(length + 1);
  TRY(allocated(index));
  zt_error* error = host->file->read(input->file, HEADER_LENGTH, index, length);
  error = error ? error : take_index(job, (zt_str){index, length}, input->file, catalog);
  free(index);
  return error;
}

/* Writing. A pen without `data` only measures. */

typedef struct {
  char* data;
  size_t size;
} Pen;

static void put(Pen* pen, const void* bytes, size_t length) {
  if (pen->data && length) {
    memcpy(pen->data + pen->size, bytes, length);
  }
  pen->size += length;
}

static void put_number(Pen* pen, uint64_t number) { put(pen, &number, sizeof number); }

static void put_string(Pen* pen, zt_str string) {
  put_number(pen, string.size);
  put(pen, string.data, string.size);
}

/* Releases `text`. */
static void put_text(Pen* pen, zt_value* text) {
  zt_value_view view = {.size = sizeof view};
  host->value->view(text, &view);
  put_string(pen, view.bytes);
  host->value->release(text);
}

static uint64_t aligned(uint64_t offset) {
  return (offset + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* The tensors' bytes follow `end`. Returns where the last of them ends. */
static uint64_t put_index(Pen* pen, const zt_model* model, uint64_t end) {
  zt_value_view attributes = {.size = sizeof attributes};
  host->value->view(model->attributes, &attributes);
  put_number(pen, attributes.count);
  for (size_t i = 0; i < attributes.count; ++i) {
    put_text(pen, host->value->key(model->attributes, i));
    put_text(pen, host->value->item(model->attributes, i));
  }
  put_number(pen, model->tensor_count);
  for (size_t t = 0; t < model->tensor_count; ++t) {
    const zt_tensor* tensor = model->tensors[t];
    put_string(pen, tensor->name);
    put_string(pen, tensor->parts[0]->type);
    put_number(pen, tensor->parts[0]->dtype);
    put_number(pen, tensor->rank);
    put(pen, tensor->shape, tensor->rank * sizeof(uint64_t));
    put_number(pen, aligned(end));
    put_number(pen, tensor->parts[0]->length);
    end = aligned(end) + tensor->parts[0]->length;
  }
  return end;
}

static zt_error* check_fits(const zt_tensor* tensor) {
  const bool dense = tensor->layout.size == 5 && memcmp(tensor->layout.data, "dense", 5) == 0;
  return require(dense && tensor->rank <= MOST_DIMENSIONS, ZT_ERROR_UNSUPPORTED,
                 "a tray holds only dense tensors of at most 8 dimensions", tensor->name);
}

static zt_error* place(const zt_model* model, const zt_target* target, zt_str head, uint64_t size) {
  size_t file = 0;
  const zt_str name = target->name.size ? target->name : STR("model.tray");
  TRY(host->output->add_file(target->output, name, size, &file));
  TRY(host->output->place_bytes(target->output, file, 0, head));
  uint64_t end = head.size;
  for (size_t t = 0; t < model->tensor_count; ++t) {
    TRY(host->output->place_part(target->output, file, aligned(end), t, 0));
    end = aligned(end) + model->tensors[t]->parts[0]->length;
  }
  return NULL;
}

static zt_error* plan_tray(void* self, const zt_job* job, const zt_model* model,
                           const zt_target* target) {
  (void)self;
  (void)job;
  for (size_t t = 0; t < model->tensor_count; ++t) {
    TRY(check_fits(model->tensors[t]));
  }
  Pen index = {0};
  put_index(&index, model, 0);

  Pen head = {malloc(HEADER_LENGTH + index.size), 0};
  TRY(allocated(head.data));
  put(&head, MAGIC, MAGIC_LENGTH);
  put_number(&head, index.size);
  const uint64_t size = put_index(&head, model, HEADER_LENGTH + index.size);
  zt_error* error = place(model, target, (zt_str){head.data, head.size}, size);
  free(head.data);
  return error;
}

/* What the plugin offers. */

static const char* const extensions[] = {".tray", NULL};
static const zt_magic magic = {.size = sizeof magic, .bytes = {MAGIC, MAGIC_LENGTH}};

static const zt_provider provider = {
    .size = sizeof provider,
    .name = "tray",
    .extensions = extensions,
    .magics = (const zt_magic* const[]){&magic, NULL},
    .open = open_tray,
};

static const zt_sink sink = {
    .size = sizeof sink,
    .name = "tray",
    .extensions = extensions,
    .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER,
    .plan = plan_tray,
};

static const zt_plugin plugin = {
    .size = sizeof plugin,
    .abi_major = ZT_ABI_MAJOR,
    .name = "tray",
    .version = "1.0",
    .providers = (const zt_provider* const[]){&provider, NULL},
    .sinks = (const zt_sink* const[]){&sink, NULL},
};

const zt_plugin* zt_plugin_entry(const zt_host* services) {
  host = services;
  return &plugin;
}
