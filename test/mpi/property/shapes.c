#include "shapes.h"

#include "constructors.h"

static int size_of_unit(unit_t unit) {
    int size = 1 + sizeof(double) + sizeof(int);
    if (unit.type != MPI_DATATYPE_NULL) MPI_Type_size(unit.type, &size);
    return size;
}

bool has_gaps(unit_t unit) {
    return unit.type == MPI_DATATYPE_NULL || extent_of(unit.type) != size_of_unit(unit);
}

int size_of(signature_t signature) { return signature.units * size_of_unit(signature.unit); }

signature_t with_units(signature_t signature, int units) {
    return (signature_t){signature.unit, units};
}

signature_t draw_signature_of(unit_t unit, size_t most) {
    const int size = size_of_unit(unit), turn = 64 * (int)KIB / size;
    const int amounts[] = {1,
                           below(shared, 9),
                           between(shared, 2, 60),
                           12 * between(shared, 1, 30),
                           24 * between(shared, 1, turn / 24),
                           turn + between(shared, -1, 1),
                           24 * between(shared, turn / 24, turn / 12)};
    int units = ONE_OF(shared, amounts);
    if (one_in(shared, 40)) units = (int)most / size / 24 * 24;
    describe(" %d of %s;", units, unit.name);
    return (signature_t){unit, units};
}

signature_t draw_dense_signature(size_t most) {
    static const unit_t dense[] = {
        UNIT(MPI_BYTE, 1, ANY_BYTES),   UNIT(MPI_CHAR, 1, ANY_BYTES),
        UNIT(MPI_SHORT, 2, ANY_BYTES),  UNIT(MPI_INT, 4, ANY_BYTES),
        UNIT(MPI_2INT, 4, ANY_BYTES),   UNIT(MPI_FLOAT_INT, 4, ANY_BYTES),
        UNIT(MPI_DOUBLE, 8, ANY_BYTES), UNIT(MPI_C_DOUBLE_COMPLEX, 16, ANY_BYTES)};
    return draw_signature_of(ONE_OF(shared, dense), most);
}

signature_t draw_signature(size_t most) {
    static const unit_t with_gaps[] = {UNIT(MPI_SHORT_INT, 4, ANY_BYTES),
                                       UNIT(MPI_DOUBLE_INT, 8, ANY_BYTES),
                                       UNIT(MPI_LONG_INT, 8, ANY_BYTES),
                                       {"a struct", MPI_DATATYPE_NULL, 8, ANY_BYTES}};
    if (!one_in(shared, 5)) return draw_dense_signature(most);
    signature_t signature = draw_signature_of(ONE_OF(shared, with_gaps), 128 * KIB);
    if (STOCK_SPLITS_UNITS_BADLY) describe(" cut to %d;", signature.units %= 72);
    return signature;
}

MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lower = 0, extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

span_t span_of(MPI_Datatype type, int count) {
    span_t span = {0, 0};
    int size = 0;
    MPI_Type_size(type, &size);
    if (count == 0 || size == 0) return span;
    const MPI_Aint to_last = (count - 1) * extent_of(type);
    MPI_Type_get_true_extent(type, &span.first, &span.size);
    return (span_t){span.first + (to_last < 0 ? to_last : 0), span.size + labs(to_last)};
}

void free_type(shape_t* shape) {
    if (shape->is_derived) MPI_Type_free(&shape->type);
    shape->is_derived = false;
}

static void free_type_at_end(void* shape) { free_type(shape); }

static MPI_Datatype with_safe_bounds(MPI_Datatype type) {
    const span_t span = span_of(type, 1);
    MPI_Aint lower = 0, extent = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    if (lower != 0 || span.first == 0 || span.size != extent) return type;
    MPI_Datatype moved;
    MPI_Type_create_resized(type, span.first, extent, &moved);
    MPI_Type_free(&type);
    return moved;
}

static shape_t* keep(int count, MPI_Datatype type, bool is_derived) {
    if (STOCK_TRUSTS_A_LOWER_BOUND_OF_0) type = with_safe_bounds(type);
    shape_t* shape = scratch(sizeof *shape);
    *shape = (shape_t){count, type, is_derived};
    if (is_derived) MPI_Type_commit(&shape->type);
    at_end(free_type_at_end, shape);
    return shape;
}

shape_t* shape_of(MPI_Datatype type) { return keep(1, type, true); }

static shape_t* shape_from(recipe_t recipe, int count, int units) {
    MPI_Datatype type = construct(recipe, units);
    return keep(count, type, type != recipe.unit.type);
}

shape_t* plain_shape(signature_t signature) {
    return shape_from((recipe_t){NULL, signature.unit, 0}, signature.units, 1);
}

shape_t* draw_shape(random_t* random, signature_t signature) {
    if (one_in(random, 3)) return plain_shape(signature);
    const recipe_t recipe = {random, signature.unit, between(random, 1, 3)};
    if (signature.units == 0) return shape_from(recipe, 0, 6);
    for (;;) {
        const int count = divisor_of(random, signature.units, 6);
        describe(" %d x", count);
        shape_t* shape = shape_from(recipe, count, signature.units / count);
        const MPI_Aint width = count * extent_of(shape->type);
        if (stock_lacks_kernels() && width == size_of(signature)) {
            describe(" needs a kernel, so");
            return plain_shape(signature);
        }
        if (width <= 5L * size_of(signature) + 4096) return shape;
        describe(" is too wide, so");
        free_type(shape);
    }
}
