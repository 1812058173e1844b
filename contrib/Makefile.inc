EXTRA_DIST += contrib/pack-gpu-tests
