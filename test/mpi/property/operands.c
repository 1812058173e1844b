#include "operands.h"

operand_t lay_out(shape_t* shape, int elements, unit_t unit) {
    const span_t span = span_of(shape->type, elements);
    const int area = area_count();
    char* first =
        new_area((size_t)span.size, (size_t)labs(span.first), unit.alignment, unit.contents);
    return (operand_t){first - span.first, shape, {area, area + 1}};
}

operand_t plain_operand(signature_t signature) {
    return lay_out(plain_shape(signature), signature.units, signature.unit);
}

operand_t draw_simple_operand(signature_t signature) {
    const int count = divisor_of(own, signature.units, 300), length = signature.units / count;
    if (count == 1 || one_in(own, 3)) return plain_operand(signature);
    MPI_Datatype vector;
    MPI_Type_vector(count, length, length + between(own, 1, 3), signature.unit.type, &vector);
    describe(" a vector of %d", count);
    return lay_out(shape_of(vector), 1, signature.unit);
}

/* Takes one element from each part, and sets the next `stride` bytes further on. */
static shape_t* join(const operand_t* parts, int count, const char* origin, MPI_Aint stride) {
    int lengths[3];
    MPI_Aint offsets[3];
    MPI_Datatype types[3], joined, spaced;
    for (int at = 0; at < count; ++at) {
        lengths[at] = parts[at].shape->count;
        offsets[at] = (MPI_Aint)((uintptr_t)parts[at].address - (uintptr_t)origin);
        types[at] = parts[at].shape->type;
    }
    describe(" from %s", origin ? "the first" : "MPI_BOTTOM");
    MPI_Type_create_struct(count, lengths, offsets, types, &joined);
    if (stride == 0) return shape_of(joined);
    MPI_Type_create_resized(joined, 0, stride, &spaced);
    MPI_Type_free(&joined);
    return shape_of(spaced);
}

operand_t from_bottom(operand_t operand) {
    return (operand_t){MPI_BOTTOM, join(&operand, 1, MPI_BOTTOM, 0), operand.areas};
}

static bool crashes_at_bottom(signature_t signature) {
    return stock_crashes_at_bottom(size_of(signature)) && !has_memlocus();
}

static operand_t draw_scattered(signature_t signature, int times) {
    const int count = between(own, 1, 3), first_area = area_count();
    operand_t parts[3] = {0};
    MPI_Aint stride = 0;
    for (int at = 0, left = signature.units; at < count; ++at) {
        const int later = count - 1 - at, units = later ? between(own, 1, left - later) : left;
        left -= units;
        shape_t* shape = parts[at].shape = draw_shape(own, with_units(signature, units));
        const MPI_Aint width = shape->count * extent_of(shape->type);
        if (times > 1 && width > stride) stride = width;
    }
    for (int at = 0; at < count; ++at) {
        const span_t span = span_of(parts[at].shape->type, parts[at].shape->count);
        const size_t size = (size_t)(span.size + (times - 1) * stride);
        parts[at].address = new_area(size, (size_t)labs(span.first), signature.unit.alignment,
                                     signature.unit.contents) -
                            span.first;
    }
    char* origin = one_in(own, 3) || crashes_at_bottom(signature) ? parts[0].address : MPI_BOTTOM;
    return (operand_t){origin, join(parts, count, origin, stride), {first_area, area_count()}};
}

operand_t draw_operand_times(signature_t signature, int times) {
    if (signature.units >= 3 && one_in(own, 6)) return draw_scattered(signature, times);
    shape_t* shape = draw_shape(own, signature);
    return lay_out(shape, shape->count * times, signature.unit);
}

operand_t draw_operand_in_one_area(signature_t signature) {
    shape_t* shape = draw_shape(own, signature);
    const operand_t operand = lay_out(shape, shape->count, signature.unit);
    return one_in(own, 6) && signature.units > 0 && !crashes_at_bottom(signature)
               ? from_bottom(operand)
               : operand;
}

operand_t draw_operand(signature_t signature) { return draw_operand_times(signature, 1); }

void maybe_free_type(operand_t operand) {
    if (!one_in(own, 4) || !operand.shape->is_derived) return;
    describe(" (its type is freed)");
    free_type(operand.shape);
}
