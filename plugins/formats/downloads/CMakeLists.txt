if(NOT TARGET zt_common_zip OR NOT TARGET zt_common_tar)
  message(FATAL_ERROR
    "The downloads plugin needs ISA-L, zlib and libarchive; ZT_PLUGIN_DOWNLOADS=OFF leaves it out")
endif()
zt_bundled_plugin(downloads zt_common_zip zt_common_tar absl::strings)
