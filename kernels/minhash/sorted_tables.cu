// Hashing from tables. Since ln_a >= (ln_c - r) - ln(w), a column whose samples are sorted by ln_c - r has all that can
// matter to an entry at its start. So an entry reads a line or two of its column, not all of it.

#include <cfloat>

#include "kernels/common/access.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/minhash/pieces.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {
namespace {

constexpr int line_slots = 8;
constexpr int sample_mask = max_group_samples - 1;

struct alignas(16) Slot {
  Draw draw;
  float floor;  ///< A little below ln_c - r, with the sample in its lowest bits. NaN ends a column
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
    constexpr float of_ln_weight = 1e-3F;  // However large that is
    const float roundings = 0x1p-14F * (fabsf(draw.ln_c) + draw.r * (1 + fabsf(draw.beta))) + of_ln_weight;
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
    if (rank + 1 == blockDim.x) slots[i].floor = __int_as_float(__float_as_int(not_a_number) | threadIdx.x);
    if (i < columns) sorted.line(group, rank / line_slots, first_column + i)[rank % line_slots] = slots[i];
  }
}

/// Teams of eight lanes each read one line. An entry whose line ends within the limit goes back on the stack.
struct SortedSearch {
  static constexpr int max_samples = max_group_samples;  // Every group reads a line for every entry
  static constexpr float first_limit_margin = tuning.table_limit_margin;

  SortedTables tables;

  struct alignas(16) Visit {
    int line;  ///< From the group's first
    int column;
    float ln_weight;
    float limit;
  };

  __device__ static Visit load(const Visit& stored) { return same_bits<Visit>(reinterpret_cast<const uint4&>(stored)); }

  __device__ void run(const Matrix& matrix, const Piece& piece, float limit, Leaders& leaders) const {
    constexpr int loads = tuning.table_loads_in_flight;
    constexpr int teams = warp_lanes / line_slots;
    constexpr int batch = loads * teams;
    // Below the stack lie visits that nothing can come of, so that a batch is always full.
    __shared__ Visit storage[2 * batch + warp_lanes];
    if (threadIdx.x < batch) storage[threadIdx.x] = {0, 0, 1, not_a_number};
    WarpStack<Visit> stack{storage + batch};
    const int team = threadIdx.x / line_slots;
    const int slot = threadIdx.x % line_slots;
    const auto* slots_of_lane = reinterpret_cast<const float4*>(tables.line(piece.group, 0, 0) + slot);

    std::int64_t next = piece.range.begin;
    Entry upcoming = matrix.entry(next + threadIdx.x, piece.range.end);
    for (bool has_more = true; has_more;) {
      stack.push_if(upcoming.weight > 0, {upcoming.column, upcoming.column, logf(upcoming.weight), limit});
      next += warp_lanes;
      has_more = next < piece.range.end;
      upcoming = matrix.entry(next + threadIdx.x, piece.range.end);
      for (const int least = has_more ? batch : 1; stack.size >= least;) {
        const Visit* popped = storage + stack.size;
        stack.pop(batch);
        Visit visits[loads];
        float4 slots[loads];
#pragma unroll
        for (int i = 0; i < loads; ++i) {
          visits[i] = load(popped[team * loads + i]);
          slots[i] = __ldg(stepped(slots_of_lane, visits[i].line, line_slots * sizeof(Slot)));
        }
        Visit further = load(popped[team * loads + slot % loads]);
        further.line += tables.dim;
        __syncwarp();

        unsigned going_on = 0;
        int samples[loads];
        Pick picks[loads];
        bool take_part[loads];
#pragma unroll
        for (int i = 0; i < loads; ++i) {
          const Slot found = same_bits<Slot>(slots[i]);
          if (found.floor - visits[i].ln_weight <= visits[i].limit) going_on |= 1U << i;
          samples[i] = __float_as_int(found.floor) & sample_mask;
          picks[i] = Pick::of(found.draw, visits[i].column, visits[i].ln_weight);
          take_part[i] = picks[i].ln_a <= visits[i].limit;
        }
        // A line's last slot decides, and the team's i-th lane then pushes its i-th visit.
        stack.push_if((__shfl_sync(whole_warp, going_on, line_slots - 1, line_slots) >> slot & 1) != 0, further);
        leaders.offer(samples, picks, take_part);
      }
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
