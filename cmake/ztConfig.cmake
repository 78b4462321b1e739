# find_package(zt) gives:
#   zt::zt      the library
#   zt::sdk     the headers that a plugin needs
#   zt_add_plugin() and zt_install_plugin()
include("${CMAKE_CURRENT_LIST_DIR}/ztTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ZtAddPlugin.cmake")
