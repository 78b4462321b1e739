# zt_add_plugin(TARGET [NO_SUMMARY] [SOURCE...])
#
# Builds TARGET.so, which exports its entry and nothing else. The target TARGET_summary writes
# TARGET.so.json beside it, from which a host learns what the plugin offers without loading it.
function(zt_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_SUMMARY "" "")
  add_library(${target} MODULE ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE zt::sdk)
  set_target_properties(${target} PROPERTIES PREFIX ""
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:--build-id=sha1)

  if(arg_NO_SUMMARY OR CMAKE_CROSSCOMPILING)
    add_custom_target(${target}_summary)
    return()
  endif()
  # A plugin works without its summary, so one that cannot be loaded here is only a warning.
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}-$<CONFIG>.summarized")
  add_custom_command(OUTPUT "${stamp}"
    COMMAND zt::plugin_tool summarize "$<TARGET_FILE:${target}>"
      || "${CMAKE_COMMAND}" -E echo "warning: ${target} has no summary, so every command loads it"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${target} zt::plugin_tool
    COMMENT "Summarizing ${target}"
    VERBATIM)
  add_custom_target(${target}_summary ALL DEPENDS "${stamp}")
endfunction()

# zt_install_plugin(TARGET [DESTINATION FOLDER])
#
# Installs a plugin with its summary: by default where a ztconvert under the same prefix looks.
function(zt_install_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESTINATION "")
  if(NOT arg_DESTINATION)
    get_target_property(arg_DESTINATION zt::sdk ZT_PLUGIN_INSTALL_DIR)
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION "${arg_DESTINATION}")
  install(FILES "$<TARGET_FILE:${target}>.json" DESTINATION "${arg_DESTINATION}" OPTIONAL)
endfunction()
