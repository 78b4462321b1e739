# The families' descriptors and the code that follows them. The first runtime adds this folder.
find_package(Protobuf REQUIRED)

set(registry ${PROJECT_SOURCE_DIR}/vocab-registry)
file(GLOB descriptors CONFIGURE_DEPENDS ${registry}/architectures/*.architecture)
add_custom_command(OUTPUT architecture.pb.cc architecture.pb.h schema.bin
  COMMAND protobuf::protoc -I${registry} --cpp_out=. --descriptor_set_out=schema.bin
    architecture.proto
  DEPENDS ${registry}/architecture.proto VERBATIM)
add_custom_command(OUTPUT embedded.inc
  COMMAND ${CMAKE_COMMAND} -DREGISTRY=${registry} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake schema.bin ${descriptors} VERBATIM)
set_source_files_properties(architecture.pb.cc PROPERTIES COMPILE_OPTIONS -w)

if(NOT TARGET zt_common_scaled)
  add_subdirectory(../../../common/scaled scaled)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zt_runtime_architectures STATIC ${sources} architecture.pb.cc embedded.inc)
target_include_directories(zt_runtime_architectures SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(zt_runtime_architectures
  PUBLIC zt_common_runtime zt_common_scaled protobuf::libprotobuf)
