zt_bundled_plugin(sparse)
