noinst_LTLIBRARIES += src/share/libshare.la
src_share_libshare_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_share_libshare_la_SOURCES = \
    src/share/board.cpp src/share/board.hpp \
    src/share/channel.cpp src/share/channel.hpp \
    src/share/chunks.cpp src/share/chunks.hpp \
    src/share/error.hpp \
    src/share/exports.cpp src/share/exports.hpp \
    src/share/imports.cpp src/share/imports.hpp \
    src/share/lock.cpp src/share/lock.hpp \
    src/share/mapping.cpp src/share/mapping.hpp \
    src/share/message.cpp src/share/message.hpp \
    src/share/openings.cpp src/share/openings.hpp \
    src/share/service.cpp src/share/service.hpp \
    src/share/socket.cpp src/share/socket.hpp \
    src/share/stamp.cpp src/share/stamp.hpp \
    src/share/token.cpp src/share/token.hpp
