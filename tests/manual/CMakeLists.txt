# The examples of docs/library.md, as one program: the first block is its includes, the rest its body.
set(page ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)

set(program "#include <iostream>\n")
set(opening "int main() {\n")
while(text MATCHES "```cpp\n([^`]*)```(.*)")
  string(APPEND program "${CMAKE_MATCH_1}${opening}")
  set(text "${CMAKE_MATCH_2}")
  set(opening "")
endwhile()
file(CONFIGURE OUTPUT library.cpp CONTENT "@program@}\n" @ONLY)

add_executable(test_manual ${CMAKE_CURRENT_BINARY_DIR}/library.cpp)
target_link_libraries(test_manual PRIVATE zt::zt)
add_dependencies(test_manual zt_plugins zt_sample_gguf)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/sample.gguf ${CMAKE_CURRENT_BINARY_DIR}/sample.gguf SYMBOLIC)
add_test(NAME manual COMMAND test_manual)
set_tests_properties(manual PROPERTIES
  PASS_REGULAR_EXPRESSION "llama 2\n.*mapped\n.*sha256:.*LimitExceeded: sample.gguf")
