find_package(Protobuf REQUIRED)
zt_bundled_plugin(onnx zt_common_stored_array protobuf::libprotobuf-lite)
