noinst_LTLIBRARIES += src/base/libbase.la
src_base_libbase_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_base_libbase_la_SOURCES = \
    src/base/assert.cpp src/base/assert.hpp \
    src/base/bounded_wait.hpp \
    src/base/changes.hpp \
    src/base/clock.hpp \
    src/base/descriptor.hpp \
    src/base/digest.hpp \
    src/base/environment.cpp src/base/environment.hpp \
    src/base/escape.hpp \
    src/base/fixed_vector.hpp \
    src/base/function_ref.hpp \
    src/base/harmless_write.cpp src/base/harmless_write.hpp \
    src/base/json.hpp \
    src/base/hash.hpp \
    src/base/handle.hpp \
    src/base/literal.hpp \
    src/base/log.cpp src/base/log.hpp \
    src/base/malloc_ptr.hpp \
    src/base/mutex.cpp src/base/mutex.hpp \
    src/base/names.hpp \
    src/base/os.cpp src/base/os.hpp \
    src/base/own_path.cpp src/base/own_path.hpp \
    src/base/private.hpp \
    src/base/proc_maps.cpp src/base/proc_maps.hpp \
    src/base/range.hpp \
    src/base/shared.hpp \
    src/base/small_vector.hpp \
    src/base/sorted_table.hpp \
    src/base/state_lock.cpp src/base/state_lock.hpp \
    src/base/strings.hpp \
    src/base/text.hpp \
    src/base/thread_id.hpp
