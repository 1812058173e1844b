include_HEADERS = src/include/memlocus.h src/include/memlocus.hpp
