zt_add_suite(zt_self_test)
add_dependencies(${suite} zt_plugins)
target_compile_definitions(${suite} PRIVATE ZT_REGISTRY_DIR="${PROJECT_SOURCE_DIR}/vocab-registry")
