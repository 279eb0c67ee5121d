graphtree_device_tests(LABELS tree)
