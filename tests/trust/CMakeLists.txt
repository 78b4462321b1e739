zt_add_suite()
add_dependencies(${suite} zt_plugins)

# faults.cpp stands between the library and these calls.
foreach(call pread pwrite fsync fallocate rename renameat2 linkat flock)
  target_link_options(${suite} PRIVATE LINKER:--wrap=${call})
endforeach()
