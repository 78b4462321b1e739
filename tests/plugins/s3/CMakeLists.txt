zt_add_suite(zt_s3_objects)
