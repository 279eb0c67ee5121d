graphtree_device_tests(LABELS plan)
