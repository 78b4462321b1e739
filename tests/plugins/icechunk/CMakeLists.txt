zt_add_suite(zt_icechunk_objects)
add_dependencies(${suite} zt_icechunk)
