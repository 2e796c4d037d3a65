#include "op/op.h"

int64_t op_width(const struct op *op)
{
    return op->kind == OP_GATHER ? op->a.columns : op->c.columns;
}

int64_t op_depth(const struct op *op)
{
    switch (op->kind) {
    case OP_GEMM:
    case OP_GEMV:
    case OP_ABS_SUM:
        return op->flags & OP_TRANSPOSE_A ? op->a.rows : op->a.columns;
    case OP_TRSM:
    case OP_TRSV:
        return op->c.rows;
    default:
        return op->index.rows;
    }
}

double op_flops(const struct op *op)
{
    double m = (double)op->c.rows, n = (double)op->c.columns, k = (double)op_depth(op);
    switch (op->kind) {
    case OP_GEMM:
    case OP_GEMV:
        return 2 * m * n * k;
    case OP_TRSM:
    case OP_TRSV:
        return m * m * n;
    case OP_GETRF:
        return (m - n / 3) * n * n;
    default:
        return 0;
    }
}

bool op_is_empty(const struct op *op)
{
    bool adds_products = op->kind == OP_GEMV || (op->kind == OP_GEMM && op->beta == 1);
    bool moves_rows = op->kind == OP_LASWP || op->kind == OP_SCATTER;
    return view_is_empty(op->c) || ((adds_products || moves_rows) && op_depth(op) == 0);
}

/* Some columns of an operand, which may be stored transposed. */
static struct view columns_of(struct view view, struct range columns, bool transposed)
{
    return transposed ? view_rows(view, columns.begin, columns.end)
                      : view_columns(view, columns.begin, columns.end);
}

struct op op_columns(const struct op *op, struct range columns)
{
    struct op part = *op;
    part.c = columns_of(op->c, columns, op->kind == OP_GATHER);
    part.coming = view_columns(op->coming, columns.begin, min64(columns.end, op->coming.columns));
    if (op->kind == OP_GEMM || op->kind == OP_RANDOM)
        part.b = columns_of(op->b, columns, op->flags & OP_TRANSPOSE_B);
    if (op->kind == OP_GATHER || op->kind == OP_SCATTER || op->kind == OP_COPY ||
        op->kind == OP_MERGE)
        part.a = columns_of(op->a, columns, op->kind == OP_SCATTER);
    return part;
}

bool op_cuts_by_rows(enum op_kind kind)
{
    return kind == OP_GEMM || kind == OP_GEMV || kind == OP_ABS_SUM;
}

struct op op_rows(const struct op *op, struct range rows)
{
    struct op part = *op;
    part.c = view_rows(op->c, rows.begin, rows.end);
    part.a = columns_of(op->a, rows, !(op->flags & OP_TRANSPOSE_A));
    return part;
}

struct op op_terms(const struct op *op, struct range terms)
{
    struct op part = *op;
    part.a = columns_of(op->a, terms, op->flags & OP_TRANSPOSE_A);
    part.b = columns_of(op->b, terms, !(op->flags & OP_TRANSPOSE_B));
    part.beta = terms.begin == 0 ? op->beta : 1;
    return part;
}

bool op_touches(const struct op *op, struct view view)
{
    return view_overlaps(op->c, view) || view_overlaps(op->a, view) || view_overlaps(op->b, view) ||
           view_overlaps(op->index, view);
}

static bool touches_output(const struct op *op, const struct op *writer)
{
    return op_touches(op, writer->c) || (writer->kind == OP_GETRF && op_touches(op, writer->index));
}

bool op_conflicts(const struct op *first, const struct op *second)
{
    return touches_output(first, second) || touches_output(second, first);
}
