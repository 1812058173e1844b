noinst_LTLIBRARIES += src/report/libreport.la
src_report_libreport_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_report_libreport_la_SOURCES = \
    src/report/report_data.hpp \
    src/report/render_json.cpp \
    src/report/output.cpp src/report/output.hpp \
    src/report/output_buffer.cpp src/report/output_buffer.hpp \
    src/report/render.hpp \
    src/report/process_info.cpp \
    src/report/collector.cpp src/report/collector.hpp \
    src/report/finding.hpp \
    src/report/site.cpp src/report/site.hpp \
    src/report/render_text.cpp \
    src/report/timeline.cpp src/report/timeline.hpp
