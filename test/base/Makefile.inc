check_PROGRAMS += test/base/config_test
test_base_config_test_SOURCES = test/base/config_test.cpp
test_base_config_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_base_config_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_base_config_test_LDADD = src/config/libconfig.la src/base/libbase.la $(TEST_LIBS)
