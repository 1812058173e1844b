EXTRA_DIST += test/frameworks/frameworks.py
