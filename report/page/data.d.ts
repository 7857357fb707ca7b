// The data that report/*.c puts into the page. Unknown values are null.

export type NullableNumber = number | null;

export interface List<Row> {
  rows: Row[];
  left_out: number;
}

export interface Run {
  run: number;
  name: string;
  device: string | null;
  started_at: string | null;
  time_s: NullableNumber;
  measured_energy_j: NullableNumber;
  scope: string | null;
  counter_source: string | null;
}

/** A kernel or a copy. Idle and unattributed time have no name. */
export interface Named {
  kind: string;
  name: string | null;
  brief: string | null;
}

/** The optional keys are present if there is a model. */
export interface Kernel extends Named {
  launches: NullableNumber;
  time_s: NullableNumber;
  quality?: string | null;
  power_w?: NullableNumber;
  power_lo_w?: NullableNumber;
  power_hi_w?: NullableNumber;
  energy_j?: NullableNumber;
  energy_lo_j?: NullableNumber;
  energy_hi_j?: NullableNumber;
  units?: Record<string, number>;
}

export type PowerInterval = [start_s: number, end_s: number, power_w: NullableNumber];

export interface PowerSource {
  source: string | null;
  scope: string | null;
  counters_on: number;
  intervals: PowerInterval[];
}

/** The fraction of each cell's time in which one kernel ran. */
export interface Lane {
  /** An index into Detail.kernels. It is absent in the lane of all other kernels. */
  kernel?: number;
  /** A positive level times `scale` is the next cell's fraction. A negative one skips empty cells. */
  levels: number[];
  scale: number;
  power_w: NullableNumber;
}

export interface Timeline {
  /** The time from 0 to `end_s` has `bin_count` bins. A lane's cell is `stride` bins. */
  end_s: number;
  bin_count: number;
  stride: number;
  is_complete: boolean;
  lanes: Lane[];
  /** The time in which no launch ran. */
  gaps: Lane | null;
  /** For each bin. */
  power_w: NullableNumber[] | null;
}

/** A module's own energy in a range, outside its nested ranges. The path is null outside every range. */
export interface Stack {
  path: string | null;
  /** The PyTorch module and those that contain it, from the root. */
  modules: string[];
  energy_j: number;
  /** A key is an index into Detail.kernels, or the kind of an unnamed row. Small ones may be absent. */
  leaves: [key: number | string, energy_j: number, operator?: string][];
}

export interface Range {
  name: string;
  path: string;
  depth: number;
  count: number;
  instances: [start_s: number, end_s: number][];
}

export type ClockPoint = [
  core_mhz: NullableNumber,
  mem_mhz: NullableNumber,
  time_s: number,
  energy_j: number,
  time_half_width_s: NullableNumber,
  saving_half_width_j: NullableNumber,
  is_on_front: boolean,
];

/** The default answer of kernwatt advise, in fractions. `point` is null if nothing should change. */
export interface Advice {
  max_slowdown: number;
  /** 0 for locked clocks. */
  limit_w: number;
  point: ClockPoint | null;
  saving: number;
  saving_half_width: number;
  slowdown: number;
  slowdown_half_width: number;
}

export interface Curve {
  advice?: Advice;
  name: string;
  scope: string | null;
  device?: string | null;
  now?: ClockPoint;
  points: ClockPoint[];
}

/** One GPU of a run. */
export interface Detail extends Run {
  gpu: string | null;
  command: string | null;
  origin: string;
  complete: number;
  exit_status: NullableNumber;
  card_energy_j: NullableNumber;
  card_scope: string | null;
  launches: NullableNumber;
  problem: string | null;
  model?: { device: string; scope: string; from: string; signals: string; saw_clocks: boolean };
  total?: Kernel;
  idle?: Kernel;
  idle_s: NullableNumber;
  /** The nearest metered run of the same name and device. */
  twin?: Pick<Run, "run" | "time_s" | "measured_energy_j" | "scope"> & { launches: NullableNumber };
  notes: List<{ note: string }>;
  kernels: List<Kernel>;
  power: List<PowerSource>;
  timeline: Timeline | null;
  stacks?: List<Stack>;
  limit_advice?: Advice | null;
  ranges: List<Range>;
  curves: List<Curve>;
}

export interface Model {
  device: string;
  counter_source: string;
  scope: string;
  held_out: number;
  error_percent: NullableNumber;
  /** Means over each workload's rows. `bias_percent` keeps the sign of the errors. */
  worst: List<{
    workload: string;

    error_percent: number;
    bias_percent: number;
    measured_w: number;
    predicted_w: number;
  }>;
  /** x is measured, and y predicted. */
  residuals: List<{ workload: string; mhz: NullableNumber; x: number; y: number }>;
}

export interface Origin {
  device: string | null;
  energy_from: string | null;
  scope: string | null;
}

export interface Benchmark extends Origin {
  time_s: NullableNumber;
  energy_j: NullableNumber;
  throughput: NullableNumber;
  throughput_unit: string | null;
  benchmark: string;
  size: NullableNumber;
  variant: string | null;
  scenario: string | null;
  gflops: NullableNumber;
  gb_per_s: NullableNumber;
  power_w: NullableNumber;
  gflops_per_w: NullableNumber;
  gb_per_j: NullableNumber;
}

/** A value and its 90% interval. */
export type Estimate = [value: NullableNumber, low: NullableNumber, high: NullableNumber];

/** The mean of a job's repeats, as kernwatt compare computes it. */
export interface Case extends Origin {
  is_shared: boolean;
  power_w: NullableNumber;
  time_s: Estimate;
  energy_j: Estimate;
}

export interface Scenario extends Case {
  sweep: number;
  name: string;
  scenario: string;
  benchmark: string | null;
  variant: string | null;
  /** Only scenarios of one job are comparable. `work_ratio` is relative to the job's first. */
  job: number;
  work_ratio: number;
  repeats: number;
  is_best: boolean;
}

export type Sides<Value> = [before: Value, after: Value];

export interface KernelChange extends Named {
  launches: Sides<number>;
  time_s: Sides<NullableNumber>;
  energy_j: Sides<NullableNumber>;
  half_width_j: NullableNumber;
}

export interface Comparison {
  runs: Sides<number>;
  /** For an NVTX range, its path. All values are then per `work_unit`. */
  range: string | null;
  work_unit: "unit" | "instance" | null;
  /** The number of those in the later run. */
  unit_count: number;
  sides: Sides<Case>;
  launches: Sides<number>;
  energy_ratio: Estimate;
  /** Whether the kernels have energies. They are sorted by the size of their change. */
  has_energy: boolean;
  kernels: List<KernelChange>;
}

export interface Report {
  database: string;
  version: string;
  runs: List<Run & { predicted_energy_j: NullableNumber }>;
  details: List<Detail>;
  curves: List<Curve>;
  models: List<Model>;
  benchmarks: List<Benchmark>;
  scenarios: List<Scenario>;
  comparisons: List<Comparison>;
}
