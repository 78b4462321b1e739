# Writes registry.inc in the working folder: one string_view for each entry. The binary form parses
# without reflection, which keeps start-up short, and protoc refuses a misspelt field on the way.
file(GLOB entries ${CMAKE_CURRENT_LIST_DIR}/*/*.textproto)
set(rows "")
foreach(entry IN LISTS entries)
  execute_process(
    COMMAND ${PROTOC} -I${CMAKE_CURRENT_LIST_DIR} --encode=zt.registry.Profile profile.proto
    INPUT_FILE ${entry} OUTPUT_FILE entry.bin ERROR_VARIABLE error RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${entry}: ${error}")
  endif()
  file(SIZE entry.bin size)
  file(READ entry.bin hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "std::string_view(\"${escaped}\", ${size}),\n")
endforeach()
file(REMOVE entry.bin)
file(WRITE registry.inc "${rows}")
