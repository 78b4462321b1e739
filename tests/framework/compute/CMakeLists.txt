zt_add_suite(zt_self_test)
