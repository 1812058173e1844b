/* The property of MPI_Pack, MPI_Unpack and their external forms. */
#include "../property/operands.h"

typedef struct {
    bool is_external;
    char* bytes;
    int size;
    union {
        int narrow;
        MPI_Count wide;
    } position; /* its upper half stays zero */
} packed_t;

static int pack(operand_t out, packed_t* to) {
    void* position = &to->position;
    if (to->is_external) {
        return EITHER(MPI_Pack_external, "external32", OPERAND(out), to->bytes, to->size, position);
    }
    return EITHER(MPI_Pack, OPERAND(out), to->bytes, to->size, position, comm.calls);
}

static int unpack(packed_t* from, operand_t in) {
    void* position = &from->position;
    if (from->is_external) {
        return EITHER(MPI_Unpack_external, "external32", from->bytes, from->size, position,
                      OPERAND(in));
    }
    return EITHER(MPI_Unpack, from->bytes, from->size, position, OPERAND(in), comm.calls);
}

static operand_t draw_unpacked(signature_t signature, bool is_external) {
    if (is_external && STOCK_CONVERTS_ONLY_SIMPLE_TYPES) return draw_simple_operand(signature);
    if (is_external) return draw_operand_in_one_area(signature);
    if (!STOCK_PACKS_NO_BOTTOM) return draw_operand(signature);
    shape_t* shape = draw_shape(own, signature);
    return lay_out(shape, shape->count, signature.unit);
}

/* Several buffers go into one, behind bytes that are left alone, and come out in other shapes. */
PROPERTY(random_packing) {
    static const unit_t portable[] = {UNIT(MPI_BYTE, 1, ANY_BYTES), UNIT(MPI_SHORT, 2, ANY_BYTES),
                                      UNIT(MPI_INT, 4, ANY_BYTES),
                                      UNIT(MPI_DOUBLE, 8, FINITE_NUMBERS)};
    enum { MOST = 3 };
    const int count = between(shared, 1, MOST), start = 16 * below(own, 3);
    packed_t packed = {.is_external = one_in(shared, 3), .size = start + below(own, 20)};
    signature_t signatures[MOST];
    describe(packed.is_external ? " external32" : "");
    for (int at = 0; at < count; ++at) {
        signatures[at] = packed.is_external ? draw_signature_of(ONE_OF(shared, portable), 256 * KIB)
                                            : draw_signature(256 * KIB);
        packed.size += size_of(signatures[at]);
    }
    packed.bytes = new_area((size_t)packed.size, 0, 16, FINITE_NUMBERS);

    for (int unpacks = 0; unpacks < 2; ++unpacks) {
        packed.position.wide = start;
        for (int at = 0; at < count; ++at) {
            describe(unpacks ? "\n  Unpack" : "\n  Pack");
            const operand_t operand = draw_unpacked(signatures[at], packed.is_external);
            observe_error(unpacks ? unpack(&packed, operand) : pack(operand, &packed));
            observe("the position", packed.position.wide);
            check_areas(operand.areas);
        }
    }
}

/* The packed buffer is too short. */
PROPERTY(random_overflows) {
    const unit_t unit = UNIT(MPI_INT, 4, ANY_BYTES);
    signature_t signature = draw_signature_of(unit, 256 * KIB);
    packed_t packed = {.size = size_of(signature)};
    packed.bytes = new_area((size_t)packed.size, 0, 16, ANY_BYTES);
    signature.units += between(own, 1, 5);
    const operand_t operand = draw_unpacked(signature, false);
    allow_errors();
    observe_error(one_in(own, 2) ? unpack(&packed, operand) : pack(operand, &packed));
    observe("the position", packed.position.wide);
}
