if(NOT TARGET zt_common_zip)
  message(FATAL_ERROR "The pytorch plugin needs ISA-L and zlib; ZT_PLUGIN_PYTORCH=OFF leaves it out")
endif()
zt_bundled_plugin(pytorch zt_common_pickle zt_common_weight_index)
