if(NOT TARGET zt_common_zip)
  message(FATAL_ERROR "The npz plugin needs ISA-L and zlib; ZT_PLUGIN_NPZ=OFF leaves it out")
endif()
zt_bundled_plugin(npz zt_common_pickle)
