zt_bundled_plugin(gguf zt_common_gguf_keys zt_common_shards absl::strings)
