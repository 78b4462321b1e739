zt_add_suite()
