graphtree_device_tests(LABELS lazy)
