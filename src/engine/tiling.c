#include "engine/tiling.h"

#include <math.h>

#include "base/error.h"

enum {
    GRAIN = 24,              /* A multiple of the BLAS's and our own register blocks. */
    LEAST_STRIP = 4 * GRAIN, /* Below this a swap or solve is mostly set-up. */
    LEAST_AREA = 256 * 256,  /* The BLAS packs both operands anew for each tile. */
    SHORT_AREA = 768 * 768,
    LARGEST_AREA = 6144 * 6144 /* Bounds how long a thread is deaf to urgent work. */
};

void tiling_add(struct tiling *tiling, struct tile tile)
{
    if (range_length(tile.rows) == 0 || range_length(tile.columns) == 0)
        return;
    if (tiling->count == tiling->capacity) {
        tiling->capacity = 2 * tiling->capacity + 8;
        tiling->tiles = reallocate(tiling->tiles, (size_t)tiling->capacity, sizeof tile);
    }
    tiling->tiles[tiling->count++] = tile;
}

static struct tiling cut_strips(const struct op *op, int threads)
{
    struct tiling tiling = {0};
    int64_t width = op_width(op);
    int64_t strips = op->kind == OP_GETRF ? 1 : clamp64(width / LEAST_STRIP, 1, 4 * threads - 3);
    for (int64_t i = 0; i < strips; i++)
        tiling_add(&tiling, (struct tile){.rows = {0, op->c.rows},
                                          .columns = range_part(width, i, strips, GRAIN)});
    return tiling;
}

static struct tiling cut_vector(const struct op *op, int threads)
{
    struct tiling tiling = {0};
    int64_t parts = clamp64(op->c.rows * op_depth(op) / LEAST_AREA, 1, threads);
    for (int64_t i = 0; i < parts; i++)
        tiling_add(&tiling, (struct tile){.rows = range_part(op->c.rows, i, parts, GRAIN),
                                          .columns = {0, 1}});
    return tiling;
}

/* Packing costs a tile its rows plus its columns, so tiles are as square as the shape allows. */
void tiling_add_product(struct tiling *tiling, struct tile whole, int threads,
                        enum tile_style style)
{
    int64_t rows = range_length(whole.rows), columns = range_length(whole.columns);
    for (int64_t first = whole.columns.begin; rows > 0 && first < whole.columns.end;) {
        int64_t left = whole.columns.end - first;
        int64_t area = style != TILES_LARGE && threads > 1 ? rows * left / (2 * threads)
                                                           : rows * columns / threads;
        area = clamp64(area, LEAST_AREA, style == TILES_SHORT ? SHORT_AREA : LARGEST_AREA);
        int64_t width = min64(left, (int64_t)sqrt((double)area));
        int64_t pieces = max64(1, llround((double)(rows * width) / (double)area));
        int64_t strips = max64(1, llround((double)(rows * left) / (double)(pieces * area)));
        width = min64(left, round_up(divide_up(left, strips), GRAIN));
        for (int64_t i = 0; i < pieces; i++) {
            struct range part = range_part(rows, i, pieces, GRAIN);
            struct tile tile = whole;
            tile.rows = (struct range){whole.rows.begin + part.begin, whole.rows.begin + part.end};
            tile.columns = (struct range){first, first + width};
            tiling_add(tiling, tile);
        }
        first += width;
    }
}

struct tiling tiling_for_host(const struct op *op, int threads, bool taper)
{
    if (op->kind != OP_GEMM)
        return op_cuts_by_rows(op->kind) ? cut_vector(op, threads) : cut_strips(op, threads);
    struct tiling tiling = {0};
    /* In a larger team, one large tile too many would run alone while all the others wait. */
    tiling_add_product(&tiling,
                       (struct tile){.rows = {0, op->c.rows}, .columns = {0, op->c.columns}},
                       threads, taper || threads > 2 ? TILES_TAPERED : TILES_LARGE);
    return tiling;
}

struct op tile_op(const struct op *op, struct tile tile)
{
    struct op part = op_columns(op, tile.columns);
    return op_cuts_by_rows(op->kind) ? op_rows(&part, tile.rows) : part;
}
