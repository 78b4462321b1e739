#include "framework/zt/memory_sink.hpp"
#include "profiles/profile.hpp"
#include "zt/abi/profile.h"
#include "zt/writer.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20;

// Keeps the first half of each frame, after the frame's number.
// It cannot decode, so the stored bytes are all there is to look at.
class Halving {
 public:
  explicit Halving(std::uint64_t frame_length) {
    encoder_.frame_length = frame_length;
    encoder_.encode = [](void*, std::uint64_t frame, zt_str bytes, void* out,
                         std::size_t* written) -> zt_error* {
      const std::string stored = stored_frame(frame, {bytes.data, bytes.size});
      *written = stored.copy(static_cast<char*>(out), stored.size());
      return nullptr;
    };
    encoder_.release = [](void*) {};
    encoding_.begin = [](void* self, const zt_part*, const zt_value*,
                         const zt_encoder** out) -> zt_error* {
      *out = &static_cast<Halving*>(self)->encoder_;
      return nullptr;
    };
    encoding_.open = [](void*, const zt_reader* stored, std::uint64_t, std::uint64_t,
                        const zt_reader** out) -> zt_error* {
      *out = stored;
      return nullptr;
    };
  }

  Context context(unsigned threads) const {
    Vocabulary vocabulary;
    const Entry entry{.file = "half.so",
                      .kind = PluginKind::Encoding,
                      .summary = Value::map({{"descriptor", encoding_.descriptor}}),
                      .slots = [this] { return &encoding_; }};
    add_profiles(vocabulary, {&entry, 1});
    return {.vocabulary = vocabulary, .threads = threads};
  }

  std::string expected(std::string_view bytes) const {
    const std::uint64_t step = encoder_.frame_length != 0 ? encoder_.frame_length : mebibyte;
    std::string stored;
    for (std::uint64_t at = 0; at < bytes.size(); at += step) {
      stored += stored_frame(at / step, bytes.substr(at, step));
    }
    return stored;
  }

 private:
  static std::string stored_frame(std::uint64_t number, std::string_view bytes) {
    return std::to_string(number).append(bytes.substr(0, bytes.size() / 2));
  }

  zt_encoder encoder_{.size = sizeof(zt_encoder),
                      .self = nullptr,
                      .frame_length = 0,
                      .max_encoded_length = mebibyte,
                      .encode = nullptr,
                      .finish = nullptr,
                      .release = nullptr};
  zt_encoding encoding_{.size = sizeof(zt_encoding),
                        .self = this,
                        .id = "test.half/1",
                        .descriptor = "id: 'test.half/1' encoding {}",
                        .options = nullptr,
                        .begin = nullptr,
                        .open = nullptr};
};

void check_stored(const std::string& file, const ManifestPart& part, const Halving& halving,
                  const std::string& bytes) {
  CHECK(part.encoding == "test.half/1");
  CHECK(part.decoded_length == bytes.size());
  CHECK(part.digest == xxh3_of(bytes));
  CHECK((file.substr(part.offset, part.length) == halving.expected(bytes)));
}

TEST_CASE("frames are stored in order, whatever the threads, and duplicates are encoded once") {
  const std::string large = noise((2 * mebibyte) + 5);
  const Model model{.tensors = {bytes_tensor("a", large), bytes_tensor("b", ""),
                                bytes_tensor("c", "small"), bytes_tensor("d", large)}};
  for (const std::uint64_t frame_length : {0, 10000}) {
    const Halving halving(frame_length);
    MemorySink sink;
    sink.ordered = true;
    sink.target.options.encode.name = "test.half/1";
    sink.context = halving.context(1);
    const std::string file = sink.run(model);
    sink.context = halving.context(5);
    CHECK((sink.run(model) == file));

    const Source source = sink.reopen();
    check_stored(file, entry_of(source, "a"), halving, large);
    check_stored(file, entry_of(source, "c"), halving, "small");
    CHECK(entry_of(source, "b").encoding.empty());
    CHECK(entry_of(source, "d") == entry_of(source, "a"));
  }
}

TEST_CASE("the shard table has the sizes and digests of encoded shards") {
  const Halving halving(1000);
  MemorySink sink;
  sink.context = halving.context(3);
  sink.target.options = {.max_shard_size = 1, .encode = {"test.half/1"}};
  sink.run({.tensors = {bytes_tensor("a", noise(9000)), bytes_tensor("b", noise(7000))}});
  const Source source = sink.reopen();
  const std::string& file = sink.files.at(2).bytes;
  check_stored(file, entry_of(source, "b"), halving, noise(7000));
  CHECK(source.manifest()->shards.at(1) == Shard{"00002-of-00002", file.size(), xxh3_of(file)});
}

TEST_CASE("the writer encodes the tensors that it is asked to") {
  const Halving halving(1000);
  const Scratch scratch;
  Writer writer = Writer::create(scratch.path("m.zt"), {.form = WriterForm::Free, .sync = false},
                                 halving.context(2));
  const ManifestObject encoded = writer.add(bytes_tensor("a", noise(9000)), {"test.half/1"});
  const ManifestObject duplicate = writer.add(bytes_tensor("b", noise(9000)), {"test.half/1"});
  const ManifestObject raw = writer.add(bytes_tensor("c", noise(9000)));
  writer.finish();
  check_stored(scratch.read("m.zt"), encoded.parts[0], halving, noise(9000));
  CHECK(duplicate.parts == encoded.parts);
  CHECK(raw.parts[0].length == 9000);
}

}  // namespace
}  // namespace zt::testing
