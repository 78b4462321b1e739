// usage: ztconvert_describe man|bash|zsh|fish FILE
#include <fstream>
#include <string_view>

#include "manual/manual.hpp"

int main(int argc, char** argv) {
  using namespace zt::cli;
  constexpr std::pair<std::string_view, std::string (*)()> writers[] = {{"man", man_page},
                                                                        {"bash", bash_completion},
                                                                        {"zsh", zsh_completion},
                                                                        {"fish", fish_completion}};
  for (const auto& [kind, write] : writers) {
    if (argc == 3 && kind == argv[1]) {
      return std::ofstream(argv[2]) << write() << std::flush ? 0 : 1;
    }
  }
  return 2;
}
