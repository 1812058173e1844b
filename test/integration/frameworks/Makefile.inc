EXTRA_DIST += test/integration/frameworks/frameworks.py
