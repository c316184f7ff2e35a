// Tabular HASSLE with ARAVQ and linear subpolicies, in plain scalar C: a yardstick for learning
// curves and for speed on one core. docs/hassle.md explains each choice made here.
//
//   cc -O3 -march=native hassle.c -o hassle-c -lm
//   ./hassle-c MAP paper|fitted SEEDS STEPS        prints one JSON object
//
// The map must be walled all round and at most 256 cells a side. A stretch with no goal counts one.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HLOS = 10, GOAL_HLO = 0, SUBPOLICIES = 8, ACTIONS = 3, SENSORS = 16, BINS = 6, SIDE = 256 };
enum { SUBPOLICY_TIMEOUT = 100, EPISODE_TIMEOUT = 20000, GOAL_RANGE = 8, DELTA = 32, DISTANCE_UNIT = 500 };

typedef struct { float alpha, gamma, kappa, temperature, heat; } Level;  // heat: factor at step 0
typedef struct {
  Level high, low;
  float c_reached, c_missed, c_temperature, initial_high;
  float distance_gain, door_gain, goal_gain, heading_gain, command_gain;
} Preset;
static const float COOLING_STEPS = 5e5f;
static const Preset PAPER = {{.02, .95, .2, .047, 1}, {.002, .95, .2, .019, .76},
                             .002, .00004, .028, 3.3, .48, .55, 3.4, .7, .071};
static const Preset FITTED = {{.025, .97, .235, .035, 1}, {.0017, .95, .15, .021, 1.6},
                             .0054, .000066, .056, 3.7, .83, 1, 3.5, .57, .019};
static Preset p;

// ---- random numbers
static uint64_t rng;
static inline uint64_t bits(void) {
  rng += 0xa0761d6478bd642full;
  __uint128_t t = (__uint128_t)rng * (rng ^ 0xe7037ed1a0b428dbull);
  return (t >> 64) ^ t;
}
static inline float uniform(void) { return (bits() >> 40) * 0x1p-24f; }
static inline int below(int n) { return (bits() >> 32) * n >> 32; }
static float normals[4096];  // a pool of Gaussian draws: sampling it costs one look-up

static inline float best(const float *v, int n, int skip) {
  float m = -INFINITY;
  for (int i = 0; i < n; i++) if (i != skip && v[i] > m) m = v[i];
  return m;
}
static inline int boltzmann(const float *v, int n, int skip, float temperature) {
  float top = best(v, n, skip), weight[HLOS], total = 0;
  for (int i = 0; i < n; i++) total += weight[i] = i == skip ? 0 : expf((v[i] - top) / temperature);
  float u = uniform() * total;
  int choice = 0;
  for (int i = 0; i < n && u >= 0; i++) if (weight[i] > 0) choice = i, u -= weight[i];
  return choice;
}

// ---- the office
typedef struct { int next[4]; float distance[4], door[4], goal[4]; } Cell;  // north, east, south, west
static Cell cells[SIDE * SIDE];
static int n_cells, goal = -1;

static char map[SIDE][SIDE + 2];
static int room[SIDE][SIDE];  // 0 in walls and doors
static const int dy[] = {-1, 0, 1, 0}, dx[] = {0, 1, 0, -1};
#define FLOOR(y, x) (!strchr("#D\r\n", map[y][x]))

static void fill(int y, int x, int number) {
  if (!FLOOR(y, x) || room[y][x]) return;
  room[y][x] = number;
  for (int k = 0; k < 4; k++) fill(y + dy[k], x + dx[k], number);
}

// Whether cell (ty, tx) is in view from (y, x) in direction k: at most `ahead` on, and `aside` to a side.
static int in_view(int y, int x, int k, int ty, int tx, int ahead, int aside) {
  int along = (ty - y) * dy[k] + (tx - x) * dx[k], off = abs((ty - y) * dx[k] + (tx - x) * dy[k]);
  return along > 0 && along <= ahead && off <= aside;
}

static void read_map(const char *path) {
  static int id[SIDE][SIDE], doors[SIDE * SIDE][2];
  FILE *file = fopen(path, "r");
  if (!file) perror(path), exit(2);
  int rows = 0, gy = 0, gx = 0, n_doors = 0;
  while (rows < SIDE && fgets(map[rows], SIDE + 2, file)) rows++;
  for (int y = 0; y < rows; y++) for (int x = 0; x < SIDE; x++) {
    if (map[y][x] == 'D') doors[n_doors][0] = y, doors[n_doors++][1] = x;
    if (map[y][x] == 'G') goal = n_cells, gy = y, gx = x;
    if (FLOOR(y, x)) id[y][x] = n_cells++, fill(y, x, n_cells);
  }
  for (int y = 0; y < rows; y++) for (int x = 0; x < SIDE; x++) if (FLOOR(y, x))
    for (int k = 0; k < 4; k++) {
      Cell *c = cells + id[y][x];
      int d = 1, stride = map[y + dy[k]][x + dx[k]] == 'D' ? 2 : 1;
      int ny = y + stride * dy[k], nx = x + stride * dx[k];
      while (FLOOR(y + d * dy[k], x + d * dx[k])) d++;
      c->next[k] = FLOOR(ny, nx) ? id[ny][nx] : id[y][x];
      c->distance[k] = d;
      c->goal[k] = room[gy][gx] == room[y][x] && in_view(y, x, k, gy, gx, fmin(d, GOAL_RANGE), GOAL_RANGE);
      for (int i = 0; i < n_doors; i++) for (int side = 0; side < 4; side++)
        if (room[doors[i][0] + dy[side]][doors[i][1] + dx[side]] == room[y][x] &&
            in_view(y, x, k, doors[i][0], doors[i][1], d, SIDE)) c->door[k] = 1;
    }
}

static inline void act(int action, int *cell, int *heading) {
  int slip = uniform() < .01f;
  if (action == 0) *cell = cells[*cell].next[slip ? below(4) : *heading];
  else *heading = (*heading + (slip ? 2 * below(2) : action == 1 ? 3 : 1)) & 3;
}

// Fills the subpolicies' sensor inputs and the compass-ordered distances that ARAVQ reads.
static inline void sense(int cell, int heading, float *x, float *distance) {
  const Cell *c = cells + cell;
  uint64_t noise = bits();
  for (int k = 0; k < 4; k++) distance[k] = c->distance[k] + .05f * normals[noise >> 12 * k & 4095];
  for (int k = 0; k < 4; k++) {
    int compass = (heading + k) & 3;
    x[k] = p.distance_gain / DISTANCE_UNIT * distance[compass];
    x[4 + k] = p.door_gain * c->door[compass];
    x[8 + k] = p.goal_gain * c->goal[compass];
    x[12 + k] = p.heading_gain * (k == heading);
  }
  if (uniform() < .01f) {
    int k = 4 + below(8);
    x[k] = (k < 8 ? p.door_gain : p.goal_gain) - x[k];
  }
}

// ---- the learner
typedef struct { float sensor[ACTIONS][SENSORS], start[HLOS][ACTIONS], subgoal[HLOS][ACTIONS]; } Subpolicy;
static Subpolicy subpolicies[SUBPOLICIES];
static float high[HLOS][HLOS], capability[HLOS][HLOS][SUBPOLICIES], models[HLOS][4];
static int n_hlos;

static inline int aravq(const float *distance) {
  float least = INFINITY;
  int nearest = 0;
  for (int i = 1; i < n_hlos; i++) {
    float e = 0;
    for (int k = 0; k < 4; k++) e += (distance[k] - models[i][k]) * (distance[k] - models[i][k]);
    if (e < least) least = e, nearest = i;
  }
  if (least <= DELTA * DELTA || n_hlos == HLOS) return nearest;
  memcpy(models[n_hlos], distance, sizeof models[0]);
  return n_hlos++;
}

static inline void advantages(const Subpolicy *s, const float *x, int start, int subgoal, float *out) {
  for (int a = 0; a < ACTIONS; a++) {
    float lane[4] = {0};
    for (int j = 0; j < SENSORS; j += 4) for (int k = 0; k < 4; k++) lane[k] += s->sensor[a][j + k] * x[j + k];
    out[a] = lane[0] + lane[1] + lane[2] + lane[3] + s->start[start][a] + s->subgoal[subgoal][a];
  }
}
static inline float advantage_step(Level l, float chosen, float value, float reward, float next_value) {
  return l.alpha * (value + (reward + l.gamma * next_value - value) / l.kappa - chosen);
}
static inline float temperature(Level l, long t) {
  return t < COOLING_STEPS ? l.temperature * powf(l.heat, 1 - t / COOLING_STEPS) : l.temperature;
}

static void forget(void) {
  n_hlos = 1;
  memset(capability, 0, sizeof capability);
  for (int i = 0; i < HLOS; i++) for (int j = 0; j < HLOS; j++) high[i][j] = p.initial_high;
  for (Subpolicy *s = subpolicies; s < subpolicies + SUBPOLICIES; s++) for (int a = 0; a < ACTIONS; a++) {
    for (int j = 0; j < SENSORS; j++) s->sensor[a][j] = .02f * uniform() - .01f;
    for (int j = 0; j < HLOS; j++) {
      s->start[j][a] = .02f * uniform() - .01f;
      s->subgoal[j][a] = .02f * uniform() - .01f;
    }
  }
}

// Trains one seed and counts the goals reached in each of BINS equal stretches of steps.
static void train(long steps, long *goals) {
  forget();
  for (long t = 0; t < steps;) {
    float x[SENSORS], next_x[SENSORS], distance[4];
    int cell = (goal + 1 + below(n_cells - 1)) % n_cells, heading = below(4), length = 0, done = 0;
    sense(cell, heading, x, distance);
    int actual = aravq(distance), start = actual;
    while (!done) {
      int subgoal = boltzmann(high[start], n_hlos, start, temperature(p.high, t));
      int chosen = boltzmann(capability[start][subgoal], SUBPOLICIES, -1, p.c_temperature);
      Subpolicy *s = subpolicies + chosen;
      float heat = temperature(p.low, t), now[ACTIONS], next[ACTIONS];
      int seen = start, duration = 0;
      while (seen == start && duration < SUBPOLICY_TIMEOUT && !done) {
        advantages(s, x, start, subgoal, now);
        int action = boltzmann(now, ACTIONS, -1, heat), before = actual;
        act(action, &cell, &heading);
        sense(cell, heading, next_x, distance);
        t++, length++, duration++;
        seen = actual = cell == goal ? GOAL_HLO : aravq(distance);
        if (cell != goal && actual != before && uniform() < .05f) seen = 1 + below(n_hlos - 1);
        done = cell == goal || length == EPISODE_TIMEOUT || t == steps;
        advantages(s, next_x, start, subgoal, next);
        float e = advantage_step(p.low, now[action], best(now, ACTIONS, -1), seen == subgoal,
                                 seen == start ? best(next, ACTIONS, -1) : 0);  // eq. 5
        for (int j = 0; j < SENSORS; j++) s->sensor[action][j] += e * x[j];
        s->start[start][action] += e * p.command_gain * p.command_gain;
        s->subgoal[subgoal][action] += e * p.command_gain * p.command_gain;
        memcpy(x, next_x, sizeof x);
      }
      if (seen != start) {
        float *c = &capability[start][seen][chosen];
        high[start][seen] += advantage_step(p.high, high[start][seen], best(high[start], n_hlos, start),
                                            4 * (cell == goal),
                                            cell == goal ? 0 : best(high[seen], n_hlos, seen));  // eq. 1
        *c += p.c_reached * (powf(.99f, duration) - *c);                                         // eq. 3
      }
      if (seen != subgoal) {
        high[start][subgoal] *= 1 - p.high.alpha;              // eq. 2
        capability[start][subgoal][chosen] *= 1 - p.c_missed;  // eq. 4
      }
      start = seen;
    }
    goals[(t - 1) * BINS / steps] += cell == goal;
  }
}

int main(int argc, char **argv) {
  if (argc != 5 || (strcmp(argv[2], "paper") && strcmp(argv[2], "fitted")))
    return fprintf(stderr, "usage: %s MAP paper|fitted SEEDS STEPS\n", argv[0]), 2;
  read_map(argv[1]);
  if (goal < 0) return fprintf(stderr, "%s has no goal\n", argv[1]), 2;
  p = strcmp(argv[2], "fitted") ? PAPER : FITTED;
  long seeds = atol(argv[3]), steps = atol(argv[4]);
  for (int i = 0; i < 4096; i += 2) {
    float radius = sqrtf(-2 * logf(1 - uniform()));
    normals[i + 1] = -(normals[i] = radius * cosf(6.2831853f * uniform()));
  }
  clock_t began = clock();
  printf("{\"states\": %d, \"steps_per_goal\": [", 4 * (n_cells - 1) + 1);
  for (long seed = 0; seed < seeds; seed++) {
    long goals[BINS] = {0};
    rng = (seed + 1) * 0x9e3779b97f4a7c15ull;
    train(steps, goals);
    for (int b = 0; b < BINS; b++)
      printf("%s%.1f", b ? ", " : seed ? "],\n [" : "\n [", (double)steps / BINS / fmax(goals[b], 1));
  }
  printf("]],\n\"steps_per_second\": %.0f}\n", seeds * steps * (double)CLOCKS_PER_SEC / (clock() - began));
}
