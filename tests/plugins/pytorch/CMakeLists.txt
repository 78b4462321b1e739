find_package(ZLIB REQUIRED)
zt_add_suite(ZLIB::ZLIB)
add_dependencies(${suite} zt_pytorch)
