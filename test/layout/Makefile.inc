check_PROGRAMS += test/layout/layout_test
test_layout_layout_test_SOURCES = test/layout/layout_test.cpp
test_layout_layout_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_layout_layout_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_layout_layout_test_LDADD = src/layout/liblayout.la $(TEST_LIBS)
