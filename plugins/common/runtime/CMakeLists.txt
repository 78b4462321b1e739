# What the runtimes share. The first of them adds this folder.
add_library(zt_common_runtime STATIC experts.cpp hyperparameters.cpp names.cpp)
target_include_directories(zt_common_runtime PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(zt_common_runtime PUBLIC zt::sdk zt_common_shards absl::strings)
