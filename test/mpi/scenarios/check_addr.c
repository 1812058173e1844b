/* Holds the check_addr in Open MPI 5's table to the CUDA component's own. Prints "agreed on WAY".
 */
#include "../harness/job.h"
#include "../harness/ways.h"

typedef int check_addr_t(const void* address, int* device, uint64_t* flags);

typedef struct {
    check_addr_t* function;
    const void* address;
    int result, device;
    uint64_t flags;
    CUcontext context; /* current afterwards */
} question_t;

static check_addr_t *wrapped, *original;

static void* answer(void* argument) {
    question_t* question = argument;
    question->result = question->function(question->address, &question->device, &question->flags);
    CUDA(ENTRY_TAKING(cuCtxGetCurrent, CUcontext*)(&question->context));
    return NULL;
}

static question_t ask(check_addr_t* function, const void* address, bool without_context) {
    question_t question = {function, address, .device = 7, .flags = 7};
    if (without_context) {
        on_a_new_thread(answer, &question);
    } else {
        answer(&question);
    }
    return question;
}

static void compare(const char* name, const void* address) {
    for (int without_context = 0; without_context < 2; ++without_context) {
        const question_t found = ask(wrapped, address, without_context);
        const question_t right = ask(original, address, without_context);
        REQUIRE(found.result == right.result && found.device == right.device &&
                    found.flags == right.flags && found.context == right.context,
                "%s gives %d, device %d, flags %d, context %p; not %d, %d, %d, %p", name,
                found.result, found.device, (int)found.flags, (void*)found.context, right.result,
                right.device, (int)right.flags, (void*)right.context);
    }
    say("agreed on %s", name);
}

/* Returns where the component keeps a stream, once it has finished initialising. */
static const CUstream* find_component(void) {
    enum { MEMCPY = 6 }; /* a slot that is still the component's */
    check_addr_t** table = dlsym(RTLD_DEFAULT, "opal_accelerator");
    Dl_info file;
    REQUIRE(table && dladdr(table[MEMCPY], &file), "there is no accelerator");
    void* component = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    check_addr_t** stock = dlsym(component, "opal_accelerator_cuda_module");
    const CUstream* stream = dlsym(component, "opal_accelerator_cuda_memcpy_stream");
    REQUIRE(stock && stream && *stock != *table, "the CUDA component is not wrapped");
    wrapped = *table;
    original = *stock;
    return stream;
}

BEFORE_MPI(check_addr) { the_ways(); }

SCENARIO(check_addr) {
    /* Not graph memory or variables: there the original is at fault. */
    static const char* const names[] = {"small",      "second-device", "managed", "pinned",
                                        "registered", "async",         "pool",    "pool-host",
                                        "vmm",        "vmm-host"};
    const ways_t* ways = the_ways();
    const CUstream* stream = find_component();
    REQUIRE(!ways->acquire("small"), "there is no small buffer");
    REQUIRE(!*stream, "initialisation is not delayed");
    REQUIRE(ask(wrapped, ways->buffer("small", 0).data, true).context, "a thread got no context");
    REQUIRE(*stream, "the first GPU buffer did not finish initialisation");

    compare("null", NULL);
    compare("host", &stream);
    for (size_t at = 0; at < COUNT_OF(names); ++at) {
        const char* refusal = ways->acquire(names[at]);
        if (refusal) {
            say("unsupported %s: %s", names[at], refusal);
            continue;
        }
        const way_buffer_t buffer = ways->buffer(names[at], 0);
        compare(names[at], buffer.data + buffer.size - 1);
        ways->release(names[at]);
    }
}
