graphtree_device_tests(LABELS meta)
