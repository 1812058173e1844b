noinst_LTLIBRARIES += src/report/libreport.la
src_report_libreport_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_report_libreport_la_SOURCES = \
    src/report/facts.hpp \
    src/report/json.cpp \
    src/report/output.cpp src/report/output.hpp \
    src/report/page.cpp src/report/page.hpp \
    src/report/render.hpp \
    src/report/subject.cpp \
    src/report/tally.cpp src/report/tally.hpp \
    src/report/text.cpp \
    src/report/timeline.cpp src/report/timeline.hpp
