check_PROGRAMS += test/config/config_test
test_config_config_test_SOURCES = test/config/config_test.cpp
test_config_config_test_CPPFLAGS = $(TEST_CPPFLAGS)
test_config_config_test_LDFLAGS = $(TEST_LINK_FLAGS)
test_config_config_test_LDADD = src/config/libconfig.la src/base/libbase.la $(TEST_LIBS)
