zt_bundled_plugin(average)

# The compiler vectorizes the one loop, whose vector and scalar forms must round alike.
target_compile_options(zt_average_objects PRIVATE -ffp-contract=off)
set_source_files_properties(averaged_tensor.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
