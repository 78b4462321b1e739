zt_bundled_plugin(gguf zt_common_shards absl::strings)
