# `cargo build --release` alone gives a plugin. This also names it, summarizes it and installs it.
cmake_minimum_required(VERSION 3.20)
project(runs LANGUAGES C)  # so that find_package knows the system's library folders

find_package(zt REQUIRED)
find_program(CARGO cargo)
if(NOT CARGO)
  message(WARNING "Skipping the Rust example: cargo is not installed")
  return()
endif()

set(plugin ${PROJECT_BINARY_DIR}/runs.so)
add_custom_command(OUTPUT ${plugin} ${plugin}.json
  COMMAND ${CARGO} rustc --release --offline --locked --target-dir ${PROJECT_BINARY_DIR}/target
    -- -C link-arg=-Wl,--build-id
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_BINARY_DIR}/target/release/libruns.so ${plugin}
  COMMAND zt::plugin_tool summarize ${plugin}
  DEPENDS Cargo.toml src/abi.rs src/codec.rs src/lib.rs
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
add_custom_target(runs ALL DEPENDS ${plugin})

get_target_property(plugin_dir zt::sdk ZT_PLUGIN_INSTALL_DIR)
install(FILES ${plugin} ${plugin}.json DESTINATION ${plugin_dir})
