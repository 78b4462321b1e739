if(NOT TARGET zt_common_zip)
  message(FATAL_ERROR "The keras plugin needs ISA-L and zlib; ZT_PLUGIN_KERAS=OFF leaves it out")
endif()
zt_bundled_plugin(keras zt_common_zip zt_common_shards)
