// Prints a checkpoint's format and the names of its tensors.
#include <cstdio>
#include <zt/source.hpp>

int main(int count, char** arguments) {
  try {
    const zt::Source source = zt::Source::open(count == 2 ? arguments[1] : "");
    std::puts(source.catalog().format.c_str());
    for (const zt::Tensor& tensor : source.tensors()) {
      std::puts(tensor.name().c_str());
    }
    return 0;
  } catch (const zt::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
