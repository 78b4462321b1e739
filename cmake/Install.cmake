# What `cmake --install` gives, but for the plugins, which install themselves. Every path in the
# installed tree is relative to another, so the tree can be moved.
include(CMakePackageConfigHelpers)

function(zt_relative_path result from to)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}")
  set(${result} "${to}" PARENT_SCOPE)
endfunction()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/zt)

# The library, the SDK, and their CMake package.
target_include_directories(zt INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(zt_sdk INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(zt_sdk PROPERTIES EXPORT_NAME sdk EXPORT_PROPERTIES ZT_PLUGIN_INSTALL_DIR)
set_target_properties(zt_plugin_tool PROPERTIES EXPORT_NAME plugin_tool)
install(TARGETS zt zt_sdk EXPORT ztTargets)
install(TARGETS zt_plugin_tool EXPORT ztTargets DESTINATION ${CMAKE_INSTALL_LIBDIR}/ztconvert)
install(DIRECTORY framework/include/zt TYPE INCLUDE)
install(EXPORT ztTargets NAMESPACE zt:: DESTINATION ${package_dir})
# A plugin that asks for an older release builds with this one too.
write_basic_package_version_file(ztConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ztConfig.cmake cmake/ZtAddPlugin.cmake cmake/plugin.map
  ${PROJECT_BINARY_DIR}/ztConfigVersion.cmake DESTINATION ${package_dir})

zt_relative_path(pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
zt_relative_path(pkgconfig_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name zt zt-sdk)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# The command.
zt_relative_path(bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ztconvert APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS ztconvert)
set(generated ${PROJECT_BINARY_DIR}/share)
install(DIRECTORY ${generated}/man/ TYPE MAN OPTIONAL)
install(DIRECTORY ${generated}/bash-completion ${generated}/zsh ${generated}/fish TYPE DATA OPTIONAL)

# What a vendor reads and copies.
install(FILES LICENSE TYPE DOC)
install(DIRECTORY vocab-registry DESTINATION ${CMAKE_INSTALL_DATADIR}/ztconvert
  PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY plugins/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/ztconvert
  PATTERN target EXCLUDE PATTERN build EXCLUDE)
install(DIRECTORY docs/ TYPE DOC)
install(CODE "
  set(zt_sources [[${PROJECT_SOURCE_DIR}]])
  set(zt_places docs [[${CMAKE_INSTALL_DOCDIR}]] framework/include [[${CMAKE_INSTALL_INCLUDEDIR}]]
    vocab-registry [[${CMAKE_INSTALL_DATADIR}/ztconvert/vocab-registry]]
    plugins/examples [[${CMAKE_INSTALL_DATADIR}/ztconvert/examples]])")
install(SCRIPT cmake/InstallManual.cmake)
