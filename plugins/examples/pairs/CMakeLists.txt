# There is nothing to build: a descriptor in a plugin folder is a plugin.
cmake_minimum_required(VERSION 3.20)
project(pairs LANGUAGES C)  # so that find_package knows the system's library folders

find_package(zt REQUIRED)

get_target_property(plugin_dir zt::sdk ZT_PLUGIN_INSTALL_DIR)
install(FILES pairs.textproto DESTINATION ${plugin_dir})
