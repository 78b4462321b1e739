zt_add_suite()
target_compile_definitions(${suite} PRIVATE ZT_REGISTRY_DIR="${PROJECT_SOURCE_DIR}/vocab-registry")
