// Hashing from tables. Since ln_a >= (ln_c - r) - ln(w), a column whose samples are sorted by ln_c - r has all that can
// matter to an entry at its start. So an entry reads a line or two of its column, not all of it.

#include <cfloat>

#include "kernels/minhash/pieces.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {
namespace {

constexpr int line_slots = 8;
constexpr int sample_mask = max_group_samples - 1;

struct alignas(16) Slot {
  Draw draw;
  float floor;  ///< A little below ln_c - r, with the sample in its lowest bits
};

/// [group][line][column][slot]: the first lines of all columns, which are read the most, lie together.
struct SortedTables {
  Slot* slots;
  int dim, lines;

  __device__ Slot* line(int group, int index, int column) const {
    return slots + (std::int64_t{group * lines + index} * dim + column) * line_slots;
  }
};

constexpr int block_columns = 8;  ///< One sector of each table's row

__global__ void sort_kernel(PlainTables tables, int samples, SortedTables sorted) {
  __shared__ alignas(16) int keys[block_columns][max_group_samples];
  grid_dependency_sync();
  const int group = blockIdx.x / ceil_div(std::int64_t{tables.dim}, block_columns);
  const int first_column = blockIdx.x % ceil_div(std::int64_t{tables.dim}, block_columns) * block_columns;
  const int columns = min(block_columns, tables.dim - first_column);
  const int sample = group * blockDim.x + threadIdx.x;
  Slot slots[block_columns];
#pragma unroll
  for (int i = 0; i < block_columns; ++i) {
    const bool real = sample < samples && i < columns;
    const Draw draw = real ? tables.draw(sample, first_column + i) : Draw{1, infinity, 0};
    const float roundings = 0x1p-14F * (fabsf(draw.ln_c) + draw.r * (1 + fabsf(draw.beta)));
    const float floor = real ? draw.ln_c - draw.r - roundings : FLT_MAX;
    slots[i] = {draw, __uint_as_float((__float_as_uint(floor) & ~sample_mask) | threadIdx.x)};
    keys[i][threadIdx.x] = ordered(slots[i].floor);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < block_columns; ++i) {
    const int key = ordered(slots[i].floor);
    int rank = 0;
    for (unsigned other = 0; other < blockDim.x; other += 4) {
      const int4 four = *reinterpret_cast<const int4*>(&keys[i][other]);
      rank += (four.x < key) + (four.y < key) + (four.z < key) + (four.w < key);
    }
    if (i < columns) sorted.line(group, rank / line_slots, first_column + i)[rank % line_slots] = slots[i];
  }
}

/// Teams of eight lanes each read one line. An entry whose line ends within the limit goes back on the stack.
struct SortedSearch {
  static constexpr int max_samples = max_group_samples;  // Every group reads a line for every entry

  SortedTables tables;

  struct alignas(16) Visit {
    const Slot* line;
    int column;
    float ln_weight;
  };

  __device__ void run(const Matrix& matrix, const Piece& piece, float limit, Leaders& leaders) const {
    constexpr int loads = tuning.table_loads_in_flight;
    constexpr int teams = warp_lanes / line_slots;
    constexpr int batch = loads * teams;
    constexpr float roundings = 1e-3F;  // Of terms as large as ln(w) can be
    __shared__ Visit storage[batch + warp_lanes];
    WarpStack<Visit> stack{storage};
    const int team = threadIdx.x / line_slots;
    const int slot = threadIdx.x % line_slots;

    const Slot* first_lines = tables.line(piece.group, 0, 0);
    const Slot* last_lines = tables.line(piece.group, tables.lines - 1, 0);
    const float reach = slot == line_slots - 1 ? limit + roundings : not_a_number;  // Only a line's last slot decides

    std::int64_t next = piece.range.begin;
    Entry upcoming = matrix.entry(next + threadIdx.x, piece.range.end);
    while (stack.size > 0 || next < piece.range.end) {
      if (stack.size < batch && next < piece.range.end) {
        stack.push_if(upcoming.weight > 0, {first_lines + std::int64_t{upcoming.column} * line_slots, upcoming.column,
                                            logf(upcoming.weight)});
        next += warp_lanes;
        upcoming = matrix.entry(next + threadIdx.x, piece.range.end);
        continue;
      }
      const int count = stack.pop(batch);
      Visit visits[loads];
      Slot slots[loads];
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        visits[i] = storage[stack.size + min(i * teams + team, count - 1)];
        const float4 four = __ldg(reinterpret_cast<const float4*>(visits[i].line + slot));
        slots[i] = {{four.x, four.y, four.z}, four.w};
        if (i * teams + team >= count) slots[i].draw.ln_c = not_a_number;  // An idle team's picks lose
      }
      __syncwarp();

      int samples[loads];
      Pick picks[loads];
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        const Visit visit = visits[i];
        stack.push_if(
            (i * teams + team < count) & (slots[i].floor - visit.ln_weight <= reach) & (visit.line < last_lines),
            {visit.line + std::int64_t{tables.dim} * line_slots, visit.column, visit.ln_weight});
        picks[i] = Pick::of(slots[i].draw, visit.column, visit.ln_weight);
        samples[i] = __float_as_int(slots[i].floor) & sample_mask;
      }
      leaders.offer(samples, picks, limit);
    }
  }
};

Groups groups_of(const MinHashArgs& args) { return {static_cast<int>(args.samples), SortedSearch::max_samples}; }

SortedTables sorted_of(const MinHashArgs& args) {
  return {static_cast<Slot*>(args.prepared.data), static_cast<int>(args.dim), groups_of(args).width / line_slots};
}

}  // namespace

std::size_t sorted_tables_bytes(const MinHashArgs& args) {
  const Groups groups = groups_of(args);
  return sizeof(Slot) * groups.count * groups.width * args.dim;
}

void sort_tables(const MinHashArgs& args, Launcher& launcher) {
  const Groups groups = groups_of(args);
  launcher.launch(sort_kernel, groups.count * ceil_div(args.dim, block_columns), groups.width,
                  PlainTables{args.r, args.ln_c, args.beta, static_cast<int>(args.dim)}, static_cast<int>(args.samples),
                  sorted_of(args));
}

void hash_from_sorted_tables(const MinHashArgs& args, Pick* partial_picks, Launcher& launcher) {
  hash_pieces(Matrix::of(args), SortedSearch{sorted_of(args)}, partial_picks, launcher);
}

}  // namespace assay::kernels::minhash
