/* A plugin built from the headers of version 1, with one of each thing that a plugin can offer.
 *
 *   format    "FROZEN01" | length | the attributes as JSON | (name length | name | length |
 * f32s)... layout    frozen.twice/1: pairs of i8, each half of a weight type      frozen.tenths/1:
 * a u8 that counts tenths encoding  frozen.xor/1: each byte with a key store     frozen://NAME: a
 * model of one tensor */
#include <stdlib.h>
#include <string.h>
#include <zt/abi/plugin.h>

#define STR(literal) ((zt_str){literal, sizeof(literal) - 1})
#define TRY(call)              \
  do {                         \
    zt_error* error_ = (call); \
    if (error_)                \
      return error_;           \
  } while (0)

enum { WORD = 8, KEY = 0x5a, FRAME = 16 };

static const zt_host* _Atomic host;

static zt_error* require(bool holds, zt_error_kind kind, zt_str cause) {
  const zt_error_info info = {.size = sizeof info, .kind = kind, .cause = cause};
  return holds ? NULL : host->error->make(&info);
}

/* Reads a length and as many bytes, and moves `at` past both. */
static zt_error* take(const zt_file* file, uint64_t* at, char* buffer, size_t room, zt_str* out) {
  uint64_t length = 0;
  TRY(host->file->read(file, *at, &length, WORD));
  TRY(require(length <= room, ZT_ERROR_MALFORMED, STR("a string is too long")));
  TRY(host->file->read(file, *at + WORD, buffer, length));
  *at += WORD + length;
  *out = (zt_str){buffer, length};
  return NULL;
}

static zt_error* open_model(void* self, const zt_job* job, const zt_input* input,
                            zt_catalog* catalog) {
  (void)self;
  TRY(require(input->file, ZT_ERROR_INVALID_INPUT, STR("it is a folder")));
  zt_file_info info = {.size = sizeof info};
  host->file->info(input->file, &info);

  char buffer[4096];
  uint64_t at = WORD;
  zt_str json = {0};
  zt_value* attributes = NULL;
  TRY(take(input->file, &at, buffer, sizeof buffer, &json));
  TRY(host->job->parse_json(job, json, ZT_JSON_TAGGED, &attributes));
  const zt_checkpoint checkpoint = {.size = sizeof checkpoint, .attributes = attributes};
  zt_error* error = host->catalog->describe(catalog, &checkpoint);
  host->value->release(attributes);
  TRY(error);

  for (uint64_t count = 1; at < info.length; ++count) {
    TRY(host->job->check_limit(job, ZT_LIMIT_TENSORS, count, STR("the file")));
    zt_part part = {.size = sizeof part, .name = STR("data"), .dtype = ZT_DTYPE_F32};
    const zt_part* parts[] = {&part};
    uint64_t elements = 0;
    zt_tensor tensor = {.size = sizeof tensor, .shape = &elements, .rank = 1, .parts = parts};
    tensor.layout = STR("dense");
    tensor.part_count = 1;
    TRY(take(input->file, &at, buffer, sizeof buffer, &tensor.name));
    TRY(host->file->read(input->file, at, &part.length, WORD));
    part.file = input->file;
    part.offset = at + WORD;
    elements = part.length / sizeof(float);
    TRY(require(part.length <= info.length, ZT_ERROR_MALFORMED, STR("a tensor is too long")));
    TRY(host->catalog->add_tensor(catalog, &tensor));
    at = part.offset + part.length;
  }
  return NULL;
}

static zt_error* plan_model(void* self, const zt_job* job, const zt_model* model,
                            const zt_target* target) {
  (void)self;
  (void)job;
  for (size_t t = 0; t < model->tensor_count; ++t) {
    const zt_tensor* tensor = model->tensors[t];
    TRY(require(tensor->rank == 1 && tensor->parts[0]->dtype == ZT_DTYPE_F32, ZT_ERROR_UNSUPPORTED,
                STR("only vectors of f32 fit")));
  }
  size_t file = 0;
  TRY(host->output->add_file(target->output, target->name, WORD, &file));
  return host->output->place_bytes(target->output, file, 0, STR("FROZEN01"));
}

static zt_error* put_length(zt_output* output, uint64_t length) {
  return host->output->append(output, 0, (zt_str){(const char*)&length, WORD});
}

static zt_error* put(zt_output* output, zt_str bytes) {
  TRY(put_length(output, bytes.size));
  return host->output->append(output, 0, bytes);
}

static zt_error* put_piece(void* output, size_t item, uint64_t offset, zt_str bytes) {
  (void)item;
  (void)offset;
  return host->output->append(output, 0, bytes);
}

static zt_error* write_model(void* self, const zt_job* job, const zt_model* model,
                             const zt_target* target) {
  (void)self;
  (void)job;
  zt_value* json = NULL;
  zt_value_view view = {.size = sizeof view};
  TRY(host->value->to_json(model->attributes, ZT_JSON_TAGGED, &json));
  host->value->view(json, &view);
  zt_error* error = put(target->output, view.bytes);
  host->value->release(json);
  TRY(error);

  for (size_t t = 0; t < model->tensor_count; ++t) {
    const zt_stream_item item = {.size = sizeof item, .tensor = t};
    const zt_stream_item* items[] = {&item};
    TRY(put(target->output, model->tensors[t]->name));
    TRY(put_length(target->output, model->tensors[t]->parts[0]->length));
    TRY(host->output->stream(target->output, items, 1, true, put_piece, target->output));
  }
  return NULL;
}

static zt_error* quantize(void* self, const float* values, size_t blocks, void* const* parts) {
  (void)self;
  for (size_t i = 0; i < 2 * blocks; ++i) {
    ((int8_t*)parts[0])[i] = (int8_t)(values[i] > -64 && values[i] < 64 ? 2 * values[i] : 0);
  }
  return NULL;
}

static zt_error* dequantize(void* self, const void* const* parts, size_t blocks, float* values) {
  (void)self;
  for (size_t i = 0; i < 2 * blocks; ++i) {
    values[i] = (float)((const int8_t*)parts[0])[i] / 2;
  }
  return NULL;
}

static zt_error* from_tenths(void* self, const void* elements, size_t count, float* values) {
  (void)self;
  for (size_t i = 0; i < count; ++i) {
    values[i] = (float)((const uint8_t*)elements)[i] / 10;
  }
  return NULL;
}

static void flip(const char* in, size_t length, char* out) {
  for (size_t i = 0; i < length; ++i) {
    out[i] = (char)(in[i] ^ KEY);
  }
}

static zt_error* encode(void* self, uint64_t frame, zt_str bytes, void* out, size_t* written) {
  (void)self;
  (void)frame;
  flip(bytes.data, bytes.size, out);
  *written = bytes.size;
  return NULL;
}

static void keep(void* self) { (void)self; }

static zt_error* begin_encoding(void* self, const zt_part* part, const zt_value* options,
                                const zt_encoder** out) {
  static const zt_encoder encoder = {.size = sizeof encoder,
                                     .frame_length = FRAME,
                                     .max_encoded_length = FRAME,
                                     .encode = encode,
                                     .release = keep};
  (void)self;
  (void)part;
  (void)options;
  *out = &encoder;
  return NULL;
}

typedef struct {
  zt_reader reader;
  const zt_reader* stored;
} Decoder;

static zt_error* decode(void* self, uint64_t offset, void* buffer, size_t length) {
  const zt_reader* stored = ((const Decoder*)self)->stored;
  TRY(stored->read(stored->self, offset, buffer, length));
  flip(buffer, length, buffer);
  return NULL;
}

static zt_error* open_encoded(void* self, const zt_reader* stored, uint64_t stored_length,
                              uint64_t length, const zt_reader** out) {
  (void)self;
  TRY(require(stored_length == length, ZT_ERROR_MALFORMED, STR("its length is wrong")));
  Decoder* decoder = malloc(sizeof *decoder);
  if (!decoder) {
    return require(false, ZT_ERROR_LIMIT_EXCEEDED, STR("out of memory"));
  }
  decoder->reader =
      (zt_reader){.size = sizeof(zt_reader), .self = decoder, .read = decode, .release = free};
  decoder->stored = stored;
  *out = &decoder->reader;
  return NULL;
}

/* The tensor "w" is [1, 2]. */
static const char remote[] =
    "FROZEN01\2\0\0\0\0\0\0\0{}\1\0\0\0\0\0\0\0w\10\0\0\0\0\0\0\0\0\0\200\77\0\0\0\100";

static zt_error* read_remote(void* self, uint64_t offset, void* buffer, size_t length) {
  (void)self;
  memcpy(buffer, remote + offset, length);
  return NULL;
}

static zt_error* open_remote(void* self, const zt_job* job, zt_str url, void* head,
                             size_t head_length, const zt_object** out) {
  static const zt_object object = {
      .size = sizeof object, .length = sizeof remote - 1, .read = read_remote, .release = keep};
  (void)job;
  TRY(require(url.size > 4 && memcmp(url.data + url.size - 4, ".fzn", 4) == 0, ZT_ERROR_NOT_FOUND,
              STR("there is no such file")));
  *out = &object;
  return read_remote(self, 0, head, head_length < object.length ? head_length : object.length);
}

static const char* const extensions[] = {".fzn", NULL};
static const zt_magic magic = {.size = sizeof magic, .bytes = {"FROZEN01", WORD}};

static const zt_provider provider = {
    .size = sizeof provider,
    .name = "frozen",
    .extensions = extensions,
    .magics = (const zt_magic* const[]){&magic, NULL},
    .open = open_model,
};

static const zt_sink sink = {
    .size = sizeof sink,
    .name = "frozen",
    .extensions = extensions,
    .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER,
    .plan = plan_model,
    .write = write_model,
};

static const zt_layout layout = {
    .size = sizeof layout,
    .descriptor =
        "id: 'frozen.twice/1' "
        "layout { block_elements: 2 parts { name: 'data' dtype: 'i8' block_bytes: 2 } } "
        "vectors { shape: [1, 2] inputs: [0.5, -1] values: [0.5, -1] "
        "          parts { name: 'data' hex: '01fe' } }",
    .quantize_blocks = quantize,
    .dequantize_blocks = dequantize,
};

static const zt_logical_type type = {
    .size = sizeof type,
    .descriptor =
        "id: 'frozen.tenths/1' type { dtype: 'u8' bits: 8 } "
        "vectors { hex: '050a' values: [0.5, 1] }",
    .to_f32 = from_tenths,
};

static const zt_encoding encoding = {
    .size = sizeof encoding,
    .descriptor = "id: 'frozen.xor/1' encoding {} vectors { hex: '005a' encoded_hex: '5a00' }",
    .begin = begin_encoding,
    .open = open_encoded,
};

static const zt_store store = {.size = sizeof store, .scheme = "frozen", .open = open_remote};

static const zt_plugin plugin = {
    .size = sizeof plugin,
    .abi_major = ZT_ABI_MAJOR,
    .name = "frozen",
    .version = "1.0",
    .providers = (const zt_provider* const[]){&provider, NULL},
    .sinks = (const zt_sink* const[]){&sink, NULL},
    .layouts = (const zt_layout* const[]){&layout, NULL},
    .types = (const zt_logical_type* const[]){&type, NULL},
    .encodings = (const zt_encoding* const[]){&encoding, NULL},
    .stores = (const zt_store* const[]){&store, NULL},
};

const zt_plugin* zt_plugin_entry(const zt_host* services) {
  host = services;
  return &plugin;
}
