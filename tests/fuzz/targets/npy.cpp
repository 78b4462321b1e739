// NumPy's arrays, and zip archives of them.
#include "fuzz/targets/harness.hpp"
#include "fuzz/targets/models.hpp"
#include "plugins/npz/craft.hpp"
#include "plugins/zip_craft.hpp"

namespace zt::fuzz {
namespace {

using testing::npy_file;
using testing::zip_archive;

// A whole file; or each array's header and elements. Several arrays make an archive.
void parse_npy(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  Files arrays;
  for (std::size_t i = 0; i + 1 < pieces.size(); i += 2) {
    arrays.emplace_back(std::to_string(i) + ".npy", npy_file(pieces[i], pieces[i + 1]));
  }
  const std::string file = arrays.empty()       ? pieces[0]
                           : arrays.size() == 1 ? arrays[0].second
                                                : zip_archive(arrays, input.size() % 2 == 0);
  // With no format named, so that the probe runs.
  exercise(open_bytes(file, ""), input.size());
}

Seeds npy_seeds() {
  const std::string matrix = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3L, 1), }\n";
  const std::string scalar = R"({"shape":(),"fortran_order":False,"descr":"<c8"})";
  const std::string records =
      R"({'descr': [('a\'', '<f4', [2])], 'fortran_order': False, 'shape': (1,)})";
  const std::string elements = "AaBbCcDdEeFf";
  const Files members = {{"w.npy", npy_file(matrix, elements)}, {"note", "no array"}};
  return {joined({matrix, elements}),
          joined({records, "12345678"}),
          joined({matrix, elements, scalar, "12345678"}),
          npy_file(scalar, "12345678", 3),
          joined({"{'descr': '|O', 'fortran_order': False, 'shape': ()}", "}U\1kK\7s."}),
          written(source_of(dense_model()), "m.npz").at(0).second,
          zip_archive(members, false),
          zip_archive(members, true, true)};
}

}  // namespace

const Target npy_target{"npy",
                        "plugins/formats/npz/ plugins/common/zip plugins/common/stored_array",
                        parse_npy, npy_seeds};

}  // namespace zt::fuzz
