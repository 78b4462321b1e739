zt_bundled_plugin(sparse)
# Unoptimized, it is too slow even for tests.
set_source_files_properties(plugin.cpp PROPERTIES COMPILE_OPTIONS -O2)
