if(NOT TARGET zt_common_tar)
  message(FATAL_ERROR "The nemo plugin needs libarchive; ZT_PLUGIN_NEMO=OFF leaves it out")
endif()
zt_bundled_plugin(nemo zt_common_tar)
