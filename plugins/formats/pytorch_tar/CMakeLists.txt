# A plugin of its own, so that reading today's files does not load libarchive.
if(NOT TARGET zt_common_pickle OR NOT TARGET zt_common_tar)
  message(FATAL_ERROR
    "The pytorch_tar plugin needs ISA-L, zlib and libarchive; ZT_PLUGIN_PYTORCH_TAR=OFF leaves it out")
endif()
zt_bundled_plugin(pytorch_tar zt_common_pickle zt_common_tar)
