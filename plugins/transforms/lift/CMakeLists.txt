if(NOT TARGET zt_common_scaled)
  add_subdirectory(../../common/scaled common)
endif()
find_package(Boost CONFIG REQUIRED)
zt_bundled_plugin(lift zt_common_scaled Boost::headers)

# Boost.Regex is header-only from 1.76. Before that, its static library is not position-independent.
if(Boost_VERSION VERSION_LESS 1.76)
  set(Boost_USE_STATIC_LIBS OFF)
  find_package(Boost CONFIG REQUIRED COMPONENTS regex)
  target_link_libraries(zt_lift_objects PUBLIC Boost::regex)
endif()
