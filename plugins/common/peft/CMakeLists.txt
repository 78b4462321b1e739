# Reads a PEFT adapter. The plugins that use it add this folder.
find_package(Boost CONFIG REQUIRED)
add_library(zt_common_peft STATIC adapter.cpp adapter_config.cpp module_names.cpp tensor_checks.cpp)
target_include_directories(zt_common_peft PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(zt_common_peft PUBLIC zt::sdk PRIVATE Boost::headers)

# Boost.Regex is header-only from 1.76. Before that, its static library is not position-independent.
if(Boost_VERSION VERSION_LESS 1.76)
  set(Boost_USE_STATIC_LIBS OFF)
  find_package(Boost CONFIG REQUIRED COMPONENTS regex)
  target_link_libraries(zt_common_peft PRIVATE Boost::regex)
endif()
