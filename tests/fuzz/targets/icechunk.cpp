// Icechunk's files of metadata. The seeds store them uncompressed, which the format allows.
#include <filesystem>

#include "fuzz/targets/job.hpp"
#include "fuzz/targets/models.hpp"
#include "icechunk/format/envelope.hpp"
#include "icechunk/format/flexbuffer.hpp"
#include "icechunk/format/transaction_log.hpp"
#include "support/testing.hpp"

namespace zt::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t type_at = 37;

// Each file's name and content.
void parse_repository(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  Files files;
  for (std::size_t i = 0; i + 1 < pieces.size(); i += 2) {
    files.emplace_back(pieces[i], pieces[i + 1]);
    // The plugin reads these only when two commits race.
    if (pieces[i].starts_with("transactions/")) {
      refusal_of([&] { icechunk::decode_transaction_log(job(), pieces[i + 1]); });
    }
  }
  const std::string folder = lay_out(files);
  const OpenOptions options{.format = "icechunk"};
  refusal_of([&] { history(folder, options, context()); });
  const Source source = Source::open(folder, options, context());
  // A commit reads more: all of the repository's file, its configuration and the old chunks.
  if (input.size() % 4 == 0) {
    const ConvertOptions commit{.format = "icechunk", .options = {{"keep", "true"}}, .sync = false};
    refusal_of([&] { convert(source_of(dense_model()), folder, commit); });
  }
  exercise(source, input.size());
}

std::string seed_of(const Files& files) {
  std::vector<std::string> pieces;
  for (auto [name, bytes] : files) {
    if (bytes.starts_with(icechunk::magic)) {
      const icechunk::Payload payload =
          icechunk::unwrap(job(), bytes, static_cast<icechunk::FileType>(bytes[type_at]));
      bytes = bytes.substr(0, type_at + 1) + '\0' + std::string(payload.begin(), payload.end());
    }
    if (!name.starts_with("overwritten/")) {
      pieces.insert(pieces.end(), {name, bytes});
    }
  }
  return joined(pieces);
}

// Two commits. The first has virtual chunks, and so gives the repository a configuration.
Files configured_repository() {
  const std::string file = lay_out(written(source_of(block_model()), "m.zt")) + "m.zt";
  // A commit waits for a file that is new.
  std::filesystem::last_write_time(file, std::filesystem::last_write_time(file) - 1h);
  const std::string folder =
      lay_out(written(Source::open(file, {}, context()), "",
                      {.format = "icechunk", .options = {{"virtual", "true"}}}));
  convert(source_of(dense_model()), folder, {.format = "icechunk", .sync = false});
  return files_in(folder);
}

Seeds repository_seeds() {
  const auto seed = [](const Catalog& model, const Options& options) {
    return seed_of(written(source_of(model), "", {.format = "icechunk", .options = options}));
  };
  // Too long for its chunks to go in the manifest.
  const Catalog native{
      .tensors = {testing::dense("w", {2, 300}, DType::F16, std::string(1200, 'n'))}};
  return {seed(dense_model(), {{"tag", "v1"}}), seed(block_model(), {{"codec", "zstd"}}),
          seed(layout_model(), {}), seed(native, {{"chunk-size", "600"}}),
          seed_of(configured_repository())};
}

void parse_flexbuffer(std::string_view input) {
  const sdk::Value value = icechunk::decode_flexbuffer(job(), {input.begin(), input.end()});
  const std::string cause = refusal_of([&] {
    const sdk::Value again = icechunk::decode_flexbuffer(job(), icechunk::encode_flexbuffer(value));
    expect(bridge::value_of(again.get()).equivalent(bridge::value_of(value.get())),
           "a configuration is kept");
  });
  expect(cause.empty(), "what was written can be read: " + cause);
}

Seeds flexbuffer_seeds() {
  Seeds seeds;
  for (const char* json : {R"({"a":{"b":null,"c":"text"},"d":[true,-300,0.1,70000,[]]})", "1.5"}) {
    const icechunk::Payload stored = icechunk::encode_flexbuffer(job().parse_json(json));
    seeds.emplace_back(stored.begin(), stored.end());
  }
  return seeds;
}

}  // namespace

const Target flexbuffer_target{"flexbuffer", "plugins/formats/icechunk/format/flexbuffer",
                               parse_flexbuffer, flexbuffer_seeds};
const Target icechunk_target{
    "icechunk",
    "plugins/formats/icechunk/format/ plugins/formats/icechunk/repository/ "
    "plugins/formats/icechunk/mapping/",
    parse_repository, repository_seeds};

}  // namespace zt::fuzz
