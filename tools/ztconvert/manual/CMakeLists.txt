# The man page and shell completion, written under share/ as they are installed.
add_executable(ztconvert_describe main.cpp man_page.cpp completion.cpp)
target_link_libraries(ztconvert_describe PRIVATE ztconvert_syntax)
set_target_properties(ztconvert_describe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(kinds man bash zsh fish)
set(files man/man1/ztconvert.1 bash-completion/completions/ztconvert
  zsh/site-functions/_ztconvert fish/vendor_completions.d/ztconvert.fish)
list(TRANSFORM files PREPEND ${PROJECT_BINARY_DIR}/share/)
foreach(kind file IN ZIP_LISTS kinds files)
  cmake_path(GET file PARENT_PATH folder)
  add_custom_command(OUTPUT ${file}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ztconvert_describe ${kind} ${file}
    DEPENDS ztconvert_describe VERBATIM)
endforeach()
add_custom_target(ztconvert_manual ALL DEPENDS ${files})
