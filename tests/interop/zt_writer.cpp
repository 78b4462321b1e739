// Drives the public Writer for test_zt.py, since the command has no use for one.
#include <zt/writer.hpp>

namespace {

zt::ManifestObject add(zt::Writer& writer, const char* name, std::string_view bytes) {
  return writer.add(name, {bytes.size()}, zt::DType::U8, std::as_bytes(std::span(bytes)));
}

void copy(const char* from, const char* to) {
  const zt::Source source = zt::Source::open(from);
  zt::Writer writer = zt::Writer::create(to);
  writer.set_attributes(source.catalog().attributes);
  for (const zt::Tensor& tensor : source.tensors()) {
    writer.add_streamed(tensor.info(), [&](const zt::PartInfo& part, const zt::Writer::Emit& emit) {
      emit(tensor.part(part.name).bytes().span);
    });
  }
  writer.finish();
}

void append(const char* path, const char* name) {
  zt::Writer writer = zt::Writer::append(path);
  add(writer, name, "appended");
  writer.finish();
}

// The base's tensors, and one more.
void overlay(const char* base, const char* to) {
  const auto file = zt::Store::open(base);
  const zt::Manifest manifest = zt::read_manifest(*file).value();
  zt::Writer writer = zt::Writer::create(to, {.form = zt::WriterForm::Free});
  writer.add_shard(zt::identify_shard("base", *file, zt::DigestAlgorithm::Sha256));
  for (const zt::ManifestObject& object : manifest.objects) {
    writer.link(object, "base");
  }
  add(writer, "delta", "ours");
  writer.finish();
}

}  // namespace

// An exception ends the program with its message, which is what the test wants to see.
int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  if (count != 4) {
    return 2;
  }
  const std::string_view verb = words[1];
  (verb == "copy" ? copy : verb == "append" ? append : overlay)(words[2], words[3]);
}
